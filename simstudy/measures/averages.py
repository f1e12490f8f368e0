"""Means with their Monte Carlo SEs, at any scale and at the speed of the cache.

A measure that is a smooth function of means has the SE of the mean of its influence values. That needs no
assumption of normality, so it stays right for skewed estimates.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, SupportsInt

import numpy as np

from simstudy.arrays import Array

# Fixed, and counted from the first replicate, so that the last bits never depend on how a run was cut up.
_CHUNK = 32_768

FINITE_ONLY = "finite estimates only"
DOMINATED = "a few replicates dominate"


class Measured(NamedTuple):
    """`used` counts the replicates behind the value. `note` holds any warnings, such as DOMINATED."""

    value: float
    mcse: float
    used: int
    note: str = ""

    def times(self, factor: float) -> "Measured":
        return Measured(self.value * factor, self.mcse * abs(factor), self.used, self.note)

    def root(self) -> "Measured":
        value = math.sqrt(self.value)
        return Measured(value, self.mcse / (2 * value) if value else self.mcse, self.used, self.note)

    def beyond(self, noise: float) -> "Measured":
        """With 0 for a value, or an SE, that is no larger than rounding error could make it."""
        value, mcse = (0.0 if abs(each) <= noise else each for each in (self.value, self.mcse))
        return Measured(value, mcse, self.used, self.note)

    def noted(self, partial: bool, dominated: bool = False) -> "Measured":
        if not (self.used and (partial or dominated)):
            return self
        return self._replace(note="; ".join([FINITE_ONLY] * partial + [DOMINATED] * dominated))


NOTHING = Measured(math.nan, math.nan, 0)


def rounding(size: Array, spread: Array | float) -> Array:
    """How far arithmetic alone can move a difference of estimates that have this size and spread."""
    return np.asarray(1e-14 * np.abs(size) + 1e-12 * spread)


def kept(mask: Array, *arrays: Array) -> tuple[Array, ...]:
    return arrays if np.count_nonzero(mask) == len(mask) else tuple(array[mask] for array in arrays)


def chunks(*arrays: Array) -> Iterator[list[Array]]:
    for start in range(0, len(arrays[0]), _CHUNK):
        yield [array[start : start + _CHUNK] for array in arrays]


def rescaled(values: Array) -> tuple[Array, float]:
    """Finite values in a unit in which their fourth powers neither overflow nor vanish, and that unit."""
    size = max(values.max(), -values.min()) if len(values) else 0
    if size == 0 or 1e-30 < size < 1e30:
        return values, 1.0
    unit = math.ldexp(1, math.frexp(size)[1] - 1)  # a power of 2, so that dividing is exact
    return values / unit, unit


def average(function: Callable[..., Array], *arrays: Array) -> Measured:
    """The mean of function(*arrays), which works replicate by replicate, with the SE s/√R."""
    count, mean, squares = 0, 0.0, 0.0
    for parts in chunks(*arrays):
        values = function(*parts)
        # From the first value, so that a constant has exactly its own mean and no spread.
        centred = values - values[0]
        size, total = len(values), count + len(values)
        shift = float(np.add.reduce(centred)) / size
        centred -= shift
        step = float(values[0]) + shift - mean
        # Not BLAS, whose last bits depend on its number of threads.
        squares += float(np.einsum("i,i->", centred, centred)) + step * step * (count * size / total)
        count, mean = total, mean + step * (size / total)
    if not count:
        return NOTHING
    return Measured(mean, math.sqrt(squares / (count * (count - 1))) if count > 1 else math.nan, count)


def mean_of(values: Array) -> Measured:
    values, unit = rescaled(values)
    return average(np.asarray, values).times(unit)


def count_where(test: Callable[..., Array], *arrays: Array) -> int:
    return sum(int(np.count_nonzero(test(*parts))) for parts in chunks(*arrays))


def rate(count: SupportsInt, used: int) -> Measured:
    """A share, with the SE √(p(1 − p)/R)."""
    if not used:
        return NOTHING
    share = int(count) / used
    return Measured(share, math.sqrt(share * (1 - share) / used), int(used))


def is_dominated(values: Array, centre: float, mean_square: float) -> bool:
    """Whether `mean_square`, the mean of (values − centre)², may not exist.

    Either one term is most of it, or the five largest are much of it and Hill's estimate α of the tail's
    index is near or below 2. Only moments of order below α exist.
    """
    count, total = len(values), len(values) * mean_square
    if count < 20 or not max(values.max() - centre, centre - values.min()) ** 2 > 0.016 * total:
        return False
    # About the median, because one huge value drags the mean away from all the others.
    ordered = np.sort(values)
    squares = np.sort((ordered - ordered[count // 2]) ** 2)
    total = max(total, float(squares.sum()))
    # Where most values are tied, as on a boundary, the rest are a smaller sample, not a heavy tail.
    sample = 2 * (count - int(np.searchsorted(squares, squares[(count - 1) // 2], "right")))
    if sample and squares[-1] > (0.5 + 8 / sample) * total:
        return True
    if sample < 100 or squares[-5:].sum() < (0.08 + 7 / math.sqrt(sample)) * total:
        return False
    tail = squares[-math.isqrt(sample) - 1 :]
    return bool(np.log(tail[1:] / tail[0]).mean() > 2 / 2.1)
