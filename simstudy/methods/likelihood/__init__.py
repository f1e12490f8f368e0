"""Maximum likelihood for independent rows, with its least-squares, quasi and Firth variants."""
