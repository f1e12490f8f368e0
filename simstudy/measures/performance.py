"""Names that have moved."""

from simstudy.measures.registry import RATES
from simstudy.measures.summary import measure
from simstudy.measures.terms import diverged, misses, succeeded

__all__ = ["RATES", "diverged", "measure", "misses", "succeeded"]
