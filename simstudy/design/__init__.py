"""Formulas, and their design matrices."""
