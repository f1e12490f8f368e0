"""Linear mixed models, by REML and maximum likelihood."""
