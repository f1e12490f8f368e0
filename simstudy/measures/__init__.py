"""Each performance measure beside its Monte Carlo standard error."""
