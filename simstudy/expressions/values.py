"""What an expression evaluates to."""

import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from simstudy import limits
from simstudy.arrays import Array, Index, pick, surely_finite
from simstudy.errors import InputError
from simstudy.keys import Identity

ROUNDING = 1e-13  # the most that a few hundred operations on numbers of about 1 can be off


@dataclass(frozen=True)
class Categories:
    """The levels that a user declared for a column, all text or all numbers, in their order."""

    levels: tuple[Any, ...]
    ordered: bool = False

    @property
    def identity(self) -> Identity:
        return Identity("Categories", levels=self.levels, ordered=self.ordered)


Kind = Categories | type[bool] | None

_SIGNS = "\t\n _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$"  # in Unicode's default order (UTS 10), before digits


def alphabetical(text: str) -> tuple[object, ...]:
    """A key that sorts as R does in English: by letter, then by accent, then lower case first."""
    accented = unicodedata.normalize("NFKD", text.casefold())
    plain = (each for each in accented if not unicodedata.combining(each))
    letters = [(2, each) if each.isalnum() else (each not in _SIGNS, _SIGNS.find(each)) for each in plain]
    return letters, accented, text.swapcase()


@dataclass(frozen=True)
class Value:
    """Numbers (float64) or text, for a batch of replicates.

    `array` is (B|1, n|1, ...). Further axes make it a vector or a matrix. `column` says that it has a
    value for each row: that is its type, whatever its length. `missing`, shaped (B|1, n|1), marks rows
    that are missing on purpose; they hold NaN, or "" in text. `kind` says that a column holds declared
    categories, or true and false as 1 and 0. What is computed from it has no kind.
    """

    array: Any
    column: bool = False
    missing: Array | None = None
    kind: Kind = None

    @property
    def rank(self) -> int:
        """0 for a number, 1 for a vector, 2 for a matrix."""
        return int(self.array.ndim) - 2

    @property
    def is_text(self) -> bool:
        return bool(self.array.dtype.kind == "U")

    @cached_property
    def surely_finite(self) -> bool:
        """For numbers. One pass over a column serves its drawing and every method."""
        return surely_finite(self.array)

    def vouch_finite(self) -> None:
        """Spare that pass. Nothing made from this value inherits the promise."""
        vars(self)["surely_finite"] = True

    @property
    def is_categorical(self) -> bool:
        return self.is_text or isinstance(self.kind, Categories)

    def levels(self) -> Array:
        """The distinct values that occur: in their declared order, or else sorted."""
        found: Array = np.unique(self.array)
        if self.is_text:
            found = np.array(sorted(found.tolist(), key=alphabetical), found.dtype)
        if isinstance(self.kind, Categories):
            present = set(found.tolist())
            found = np.array([level for level in self.kind.levels if level in present], found.dtype)
        return np.extract(found != "" if self.is_text else np.isfinite(found), found)

    def take(self, index: Index) -> "Value":
        """The same value for some of the replicates."""
        missing = None if self.missing is None else pick(self.missing, index)
        return Value(pick(self.array, index), self.column, missing, self.kind)


NA = Value(np.array([[np.nan]]), missing=np.array([[True]]))


def constant(item: object) -> Value:
    """A factor's or a constant's value: a number, a text, or nested lists of them."""
    array = np.asarray(item)
    return Value((array if array.dtype.kind == "U" else array.astype(float))[None, None])


def any_missing(values: Sequence[Value]) -> Array | None:
    """The rows in which any of the values is missing."""
    mask = None
    for value in values:
        if value.missing is not None:
            mask = value.missing if mask is None else mask | value.missing
    return mask


def with_missing(array: Any, column: bool, missing: Array | None) -> Value:
    """A value whose missing rows are blanked."""
    if missing is not None and isinstance(array, np.ndarray):
        blank = "" if array.dtype.kind == "U" else np.nan
        array = np.where(missing.reshape(missing.shape + (1,) * (array.ndim - 2)), blank, array)
    return Value(array, column, missing)


def numbers_only(what: str, *values: Value) -> None:
    """Refuse text, and what is fitted: only some functions can carry a gradient."""
    for value in values:
        if value.is_text:
            raise InputError(f"{what} needs numbers, but is given text")
        if not isinstance(value.array, np.ndarray):
            raise InputError(f"{what} cannot be applied to something fitted")


def switch(value: Value | None, what: str, default: bool) -> bool:
    """An argument that is true or false."""
    return default if value is None else number(value, what) != 0


def align(values: Sequence[Value]) -> list[Any]:
    """The arrays, made ready to combine element by element."""
    vectors = [value for value in values if value.rank]
    if not vectors:
        return [value.array for value in values]
    if any(value.column for value in values) and not any(value.column for value in vectors):
        raise InputError(
            "a vector cannot be combined with a column. Assign the vector to a column of its own first, "
            "or pick an element, as in beta[0]"
        )
    shapes = sorted({value.array.shape[2:] for value in vectors})
    if len(shapes) > 1:
        raise InputError(f"vectors differ in size: {' and '.join('x'.join(map(str, s)) for s in shapes)}")
    if not all(isinstance(value.array, np.ndarray) for value in values):
        raise InputError("something fitted cannot be combined with a vector. Pick an element, as in beta[0]")
    replicates, rows = np.broadcast_shapes(*(value.array.shape[:2] for value in values))
    if math.prod(shapes[0]) > (most := 2 * limits.DATA_VALUES // (replicates * rows)):
        raise InputError(f"a vector that is drawn may have at most {most:,} values here")
    return [value.array[(..., *[None] * (len(shapes[0]) - value.rank))] for value in values]


def number(value: Value, what: str) -> float:
    """The one number that a value holds, the same in every replicate."""
    if value.is_text or value.rank or value.column or value.array.size != 1:
        raise InputError(f"{what} must be one number that is not drawn")
    if not isinstance(value.array, np.ndarray) or not np.isfinite(value.array[0, 0]):
        raise InputError(f"{what} must be a finite number")
    return float(value.array[0, 0])
