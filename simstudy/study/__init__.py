"""Reading and validating a study, and turning it into a plan of scenarios."""
