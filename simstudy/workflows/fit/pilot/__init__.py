"""`fit --write-study`: from a pilot's fit to a study that finds the sample size."""
