"""A results folder through a run: holding it, filling it, recording what made it, and finishing it."""
