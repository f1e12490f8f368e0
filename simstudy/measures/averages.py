"""A measure's value with its Monte Carlo SE, and the running totals from which means come."""

import math
from typing import NamedTuple

import numpy as np

from simstudy.arrays import Array

FINITE_ONLY = "finite estimates only"
DOMINATED = "a few replicates dominate"
_NOTES = ("", FINITE_ONLY, DOMINATED, f"{FINITE_ONLY}; {DOMINATED}")


class Measured(NamedTuple):
    """`used` counts the replicates behind the value. `note` holds any warnings, such as DOMINATED."""

    value: float
    mcse: float
    used: int
    note: str = ""


NOTHING = Measured(math.nan, math.nan, 0)


class Values(NamedTuple):
    """A measure in several cells at once, each array (G, 1). The last two are FINITE_ONLY and DOMINATED."""

    value: Array
    mcse: Array
    used: Array
    partial: Array | bool = False
    dominated: Array | bool = False

    def times(self, factor: Array) -> "Values":
        return Values(self.value * factor, self.mcse * abs(factor), *self[2:])

    def root(self) -> "Values":
        value = np.sqrt(self.value)
        return Values(value, self.mcse / np.where(value, 2 * value, 1), *self[2:])

    def beyond(self, noise: Array) -> "Values":
        """With 0 for a value, or an SE, that is no larger than rounding error could make it."""
        value, mcse = (np.where(abs(each) <= noise, 0.0, each) for each in (self.value, self.mcse))
        return Values(value, mcse, *self[2:])

    def where(self, given: Array) -> "Values":
        """Blank in the other cells."""
        value, mcse = (np.where(given, each, np.nan) for each in (self.value, self.mcse))
        return Values(value, mcse, np.where(given, self.used, 0), *self[3:])

    def noted(self, partial: Array | bool, dominated: Array | bool = False) -> "Values":
        return Values(*self[:3], partial, dominated)

    def each(self) -> list[Measured]:
        notes = (self.partial + 2 * self.dominated) * (self.used > 0)
        columns = (array.ravel().tolist() for array in (self.value, self.mcse, self.used, notes))
        return [
            Measured(value, mcse, used, _NOTES[note])
            for value, mcse, used, note in zip(*columns, strict=True)
        ]


def rounding(size: Array, spread: Array | float) -> Array:
    """How far arithmetic alone can move a difference of estimates that have this size and spread."""
    return np.asarray(1e-14 * np.abs(size) + 1e-12 * spread)


def only(mask: Array, values: Array) -> Array:
    """The values, with NaN for the replicates that are left out."""
    return values if mask.all() else np.where(mask, values, np.nan)


def count(mask: Array) -> Array:
    """How many replicates of each cell hold true. Eight at a time is several times as fast as a sum."""
    return np.asarray(np.bitwise_count(np.packbits(mask, axis=-1)).sum(axis=-1, dtype=int, keepdims=True))


class Total:
    """The sum, over the chunks, of what each gives."""

    def __init__(self) -> None:
        self.total: Array = np.array(0)

    def add(self, values: Array) -> None:
        self.total = self.total + values


class Count(Total):
    """The number of replicates that hold true."""

    def add(self, values: Array) -> None:
        super().add(count(values))


class Extent:
    """The least and the greatest value."""

    def __init__(self) -> None:
        self.low = self.high = np.array(np.nan)

    def add(self, values: Array) -> None:
        self.low = np.fmin(self.low, np.fmin.reduce(values, axis=-1, keepdims=True))
        self.high = np.fmax(self.high, np.fmax.reduce(values, axis=-1, keepdims=True))

    @property
    def unit(self) -> Array:
        """One in which fourth powers neither overflow nor vanish: a power of 2, so that dividing is exact."""
        size = np.maximum(self.high, -self.low)
        extreme = (size >= 1e30) | ((size <= 1e-30) & (size > 0))
        return np.where(extreme, np.ldexp(1.0, np.frexp(size)[1] - 1), 1.0)


class Mean:
    """The mean of the values that are not NaN. Chunks are merged as in Chan, Golub and LeVeque (1979)."""

    def __init__(self) -> None:
        self.used, self.mean, self.squares = np.array(0), np.array(0.0), np.array(0.0)

    def add(self, values: Array) -> None:
        absent = np.isnan(values)
        size, gaps = values.shape[-1] - count(absent), absent.any()
        # From the first value, so that a constant has exactly its own mean and no spread.
        origin = values[..., :1]
        if gaps:
            origin = np.where(size, np.take_along_axis(values, absent.argmin(-1, keepdims=True), -1), 0)
        centred = np.where(absent, 0, values - origin) if gaps else values - origin
        shift = np.add.reduce(centred, axis=-1, keepdims=True) / np.maximum(size, 1)
        centred -= shift
        if gaps:
            centred *= ~absent
        # Not BLAS, whose last bits depend on its number of threads.
        squares = np.add.reduce(np.square(centred, out=centred), axis=-1, keepdims=True)
        step, weight = origin + shift - self.mean, size / np.maximum(self.used + size, 1)
        self.squares = self.squares + squares + step * step * (self.used * weight)
        self.used, self.mean = self.used + size, self.mean + step * weight

    @property
    def values(self) -> Values:
        """With the SE s/√R."""
        mcse = np.sqrt(self.squares / self.used / (self.used - 1))
        return Values(np.where(self.used, self.mean, np.nan), mcse, self.used)
