"""The values that a parameter or a response may take."""

from dataclasses import dataclass

import numpy as np

from simstudy.arrays import Array, surely_finite
from simstudy.errors import InputError


@dataclass(frozen=True)
class Domain:
    """An interval, open unless said otherwise. `words` complete "p must be ..."."""

    words: str
    lower: float = -np.inf
    upper: float = np.inf
    closed_below: bool = False
    closed_above: bool = False
    whole: bool = False

    def _between(self, values: Array) -> Array:
        above = values >= self.lower if self.closed_below else values > self.lower
        inside: Array = above & (values <= self.upper if self.closed_above else values < self.upper)
        return inside

    def contains(self, values: Array) -> Array:
        inside = self._between(values)
        return inside & (values == np.rint(values)) if self.whole else inside

    def contains_all(self, values: Array) -> bool:
        if self.lower == -np.inf and self.upper == np.inf and not self.whole and surely_finite(values):
            return True
        ends = self._between(np.array([values.min(), values.max()])).all()
        return bool(ends and (not self.whole or np.array_equal(values, np.rint(values))))

    def faults(self, name: str, values: Array) -> list[tuple[Array, str]]:
        """The mask of any values outside, with what must hold instead."""
        return [] if self.contains_all(values) else [(~self.contains(values), f"{name} must be {self.words}")]

    def require(self, name: str, values: Array) -> None:
        if values.size and not self.contains_all(values):
            raise InputError(f"{name} must be {self.words}, but is {values[~self.contains(values)][0]:.10g}")


REAL = Domain("a finite number")
EXTENDED_REAL = Domain("a number", closed_below=True, closed_above=True)
POSITIVE = Domain("above 0", 0)
NON_NEGATIVE = Domain("0 or more", 0, closed_below=True)
PROBABILITY = Domain("between 0 and 1", 0, 1, closed_below=True, closed_above=True)
COUNT = Domain("a whole number, 0 or more", 0, 2.0**53, closed_below=True, whole=True)
BINARY = Domain("0 or 1", 0, 1, closed_below=True, closed_above=True, whole=True)
