"""Times to an event, with no model of the baseline hazard: Cox, Kaplan-Meier and the log-rank test."""
