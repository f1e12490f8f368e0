"""Fitting a method to a batch of data sets: one Newton solver, and the inference drawn from it."""
