"""Answers without Monte Carlo error: enumeration, stated theory, and the Cramér-Rao bound."""
