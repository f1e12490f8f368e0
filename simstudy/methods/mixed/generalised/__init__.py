"""Generalised linear mixed models, by Laplace's approximation and adaptive quadrature."""
