"""Generalised estimating equations (Liang and Zeger 1986)."""
