"""Generalised least squares: a linear model whose errors are normal, and correlated within groups."""
