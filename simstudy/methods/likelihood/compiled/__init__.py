"""Logistic, Poisson and negative binomial regression in kernels, for long runs.

In NumPy each step of a likelihood is a pass over a whole batch. Here a data set stays in the processor's
cache until it is fitted, which is three to five times as fast. These restate their families for ordinary
data alone, and tests hold the two equal.
"""
