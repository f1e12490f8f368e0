"""Analyses of several steps: fits and columns that are made before the method itself."""
