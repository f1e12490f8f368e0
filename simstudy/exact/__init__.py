"""Answers without Monte Carlo error: enumeration, stated theory, and the Cramér-Rao bound."""

from simstudy.exact.write import write_exact

__all__ = ["write_exact"]
