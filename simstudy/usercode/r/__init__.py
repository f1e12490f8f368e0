"""Functions in R: a lasting R process for each script, and the values that cross to it and back."""
