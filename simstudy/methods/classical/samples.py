"""A formula's response, split into samples by its right-hand side."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simstudy.arrays import Array
from simstudy.design.formula import Formula
from simstudy.design.frame import ModelFrame, model_frame
from simstudy.design.groups import formula_groups
from simstudy.design.matrix import levels_of
from simstudy.draw.batch import Batch
from simstudy.errors import InputError
from simstudy.expressions import Expression, Literal, Value
from simstudy.methods.capabilities import ByTotal
from simstudy.methods.protocol import Procedure

ONE_GROUP = "there is only one group"
_FEW_GROUPS = 4  # for which a pass over the rows each is quicker than sorting the rows into them


def sample_frame(
    batch: Batch, formula: Formula, *, two_groups: bool = False, text: bool = False, ranked: bool = False
) -> ModelFrame:
    """The response may be `text`, or an ordered factor if it is only `ranked`.

    With `two_groups`, a third value on the right-hand side is a fault.
    """
    frame = model_frame(batch, {"y": formula}, any_response=text, ordered=ranked)
    response = frame.response
    if any(value.rank for value in (response, *frame.variables["y"].values())):
        raise InputError(
            f"{formula.place}: each side of this formula takes single columns, with a row a case"
        )
    if not response.is_text and not response.surely_finite:
        frame = frame.refusing((~np.isfinite(response.array), "the response must be a finite number"))
    for variable, value in frame.variables["y"].items() if two_groups else ():
        frame = frame.refusing(
            (is_third(frame, variable.expression, value), f"{variable.label} must have two values")
        )
    return frame


def ordered_codes(frame: ModelFrame, expression: Expression, value: Value) -> Array:
    """(B|1, n) numbers in the order of a column's levels, with a complete row's in the other rows."""
    array = frame.filled(value.array)
    if value.is_categorical and len(levels := levels_of(expression, value, frame.batch)):
        by_size = np.argsort(levels)
        array = by_size.take(np.searchsorted(levels, array, sorter=by_size), mode="clip")
    return np.broadcast_to(np.zeros(1) if array.dtype.kind == "U" else array, (len(array), frame.batch.rows))


def is_third(frame: ModelFrame, expression: Expression, value: Value) -> Array:
    """The rows that have neither the first level that occurs, nor the last."""
    codes = ordered_codes(frame, expression, value)
    return np.asarray((codes > codes.min(axis=1, keepdims=True)) & (codes < codes.max(axis=1, keepdims=True)))


@dataclass(frozen=True)
class Samples:
    """`y` and `used`, which is 1 in the complete rows, are (B, n). `groups` (B|1, n) count from 0."""

    y: Array
    used: Array
    groups: Array

    @cached_property
    def width(self) -> int:
        """K, the most groups that a data set has."""
        return int(self.groups.max()) + 1

    @cached_property
    def counts(self) -> Array:
        return self.totals(self.used)

    def member(self, k: int) -> Array:
        """(B, n): 1 in the complete rows of a group."""
        if self.width == 1:
            return self.used
        return self._members[k] if self.width <= _FEW_GROUPS else np.asarray(self.used * (self.groups == k))

    @cached_property
    def _members(self) -> list[Array]:
        return [self.used * (self.groups == k) for k in range(self.width)]

    @cached_property
    def _cells(self) -> Array:
        """Each row's place in a (B, K) array."""
        return self.groups + self.width * np.arange(len(self.y))[:, None]

    def totals(self, values: Array) -> Array:
        """(B, K) sums in each group."""
        if self.width <= _FEW_GROUPS:
            return np.column_stack([np.vecdot(self.member(k), values) for k in range(self.width)])
        terms = (self.used * values).ravel()
        return np.bincount(self._cells.ravel(), terms, len(self.y) * self.width).reshape(-1, self.width)

    def by_row(self, values: Array) -> Array:
        """Each row's own of the groups' (B, K) values."""
        return values if self.width == 1 else values.take(self._cells)

    def centred(self, values: Array) -> tuple[Array, Array]:
        """The (B, K) means, and the rows' gaps from them, which are exactly 0 in a group that is constant."""
        if self.width <= _FEW_GROUPS:  # in either case, a row that is left out copies a complete one
            examples = (self.groups[:, None] == np.arange(self.width)[:, None]).argmax(axis=2)
            anchors = np.take_along_axis(values, examples, axis=1)
        else:
            anchors = np.zeros((len(values), self.width))
            anchors.put(self._cells, values)
        gaps = values - self.by_row(anchors)
        shifts = self.totals(gaps) / np.maximum(self.counts, 1)
        gaps -= self.by_row(shifts)
        gaps *= self.used
        return anchors + shifts, gaps


def samples_of(frame: ModelFrame, *, two_groups: bool = False, grouped: bool = True) -> Samples:
    """With `two_groups`, group 1 is the later level."""
    shape, variables = (frame.batch.size, frame.batch.rows), frame.variables["y"]
    if not (variables and grouped):
        groups = np.zeros((1, shape[1]), np.intp)
    elif two_groups:
        ((variable, value),) = variables.items()
        codes = ordered_codes(frame, variable.expression, value)
        groups = (codes > codes.min(axis=1, keepdims=True)).astype(np.intp)
    else:
        groups = formula_groups(frame)
    used = np.ones(shape) if frame.used is None else frame.used
    return Samples(np.broadcast_to(frame.filled(frame.response.array), shape), used, groups)


def of_zeros_and_ones(procedure: Procedure, formula: Formula) -> ByTotal | None:
    """One sample of them is known from its total, but for the order."""
    if formula.variables or formula.response is None:
        return None
    return ByTotal(procedure, formula.response, Literal(1.0))
