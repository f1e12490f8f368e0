"""Looking for a higher maximum, where a likelihood is known to have more than one."""
