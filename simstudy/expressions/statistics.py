"""Statistics of one data set's rows, or of a vector, for every replicate at once.

`weights` (B|1, n) are the rows' frequencies, so 0 is a row that is not there. Missing rows are skipped. A NaN
from failed arithmetic is not: it makes the result NaN.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from simstudy.arrays import Array, any_in_row, surely_finite
from simstudy.errors import InputError
from simstudy.expressions.values import Value, any_missing, numbers_only, with_missing

_LONG = 1500  # rows, past which selecting in each data set is quicker than sorting them all


@dataclass(frozen=True)
class Sample:
    """Some (B, n) `columns`, which hold 0 where their `weights` are 0."""

    columns: list[Array]
    weights: Array

    @cached_property
    def count(self) -> Array:
        return np.asarray(np.einsum("bn->b", self.weights)[:, None])

    def total(self, values: Array) -> Array:
        total: Array = (values * self.weights).sum(axis=1, keepdims=True)
        return total

    def centred(self, values: Array) -> Array:
        """Less the mean. A constant column becomes exactly 0."""
        shifted = values - np.take_along_axis(values, self.weights.argmax(axis=1)[:, None], axis=1)
        gaps: Array = shifted - self.total(shifted) / self.count
        return gaps

    def result(self, array: Array) -> Array:
        """NaN for the data sets that have no rows, or a NaN in one."""
        void = self.count == 0
        for column in self.columns:
            void = void if surely_finite(column) else void | any_in_row(np.isnan(column))[:, None]
        return np.where(void, np.nan, array)


def sample(what: str, weights: Array | None, *values: Value) -> Sample:
    """The rows in which all these columns have a value, or else the elements of these vectors."""
    numbers_only(what, *values)
    if all(value.rank == 1 and not value.column for value in values):
        if len({value.array.shape[2] for value in values}) > 1:
            raise InputError(f"the vectors given to {what} differ in size")
        columns = np.broadcast_arrays(*(value.array[:, 0] for value in values))
        return Sample(list(columns), np.broadcast_to(1.0, columns[0].shape))
    if any(value.rank for value in values):
        raise InputError(f"{what} takes columns of numbers, or vectors. Pick an element, as in X[0]")
    if (missing := any_missing(values)) is not None:
        weights = ~missing * (1.0 if weights is None else weights)
    *arrays, used = np.broadcast_arrays(*(v.array for v in values), 1.0 if weights is None else weights)
    return Sample(arrays if weights is None else [np.where(used > 0, each, 0.0) for each in arrays], used)


def _totals(value: Value, weights: Array | None) -> tuple[Any, Any]:
    """The sum and the count: over the rows of a column that are not missing, or over a vector."""
    if value.is_text:
        raise InputError("text has no sum, mean or variance")
    if not value.column and value.rank:
        return value.array.sum(axis=2), value.array.shape[2]
    if not value.column:
        return value.array, 1
    if value.missing is not None:
        weights = ~value.missing * (1.0 if weights is None else weights)
    if not isinstance(value.array, np.ndarray):
        sums, count = value.array.totals(weights)
        return sums, count
    if weights is None:
        return value.array.sum(axis=1, keepdims=True), value.array.shape[1]
    weights = np.broadcast_to(weights, (len(weights), value.array.shape[1]))[(..., *[None] * value.rank)]
    kept = np.where(weights > 0, value.array, 0.0) * weights
    return kept.sum(axis=1, keepdims=True), weights.sum(axis=1, keepdims=True)


def total(value: Value, weights: Array | None) -> Value:
    return Value(_totals(value, weights)[0])


def mean(value: Value, weights: Array | None) -> Value:
    sums, count = _totals(value, weights)
    return Value(sums / count)


def var(value: Value, weights: Array | None) -> Value:
    centre = mean(value, weights).array
    gap = value.array - (centre if value.column or not value.rank else centre[:, :, None])
    sums, count = _totals(Value(gap * gap, value.column, value.missing), weights)
    return Value(sums / np.maximum(count - 1, 0))


def sd(value: Value, weights: Array | None) -> Value:
    return Value(np.sqrt(var(value, weights).array))


def smallest(value: Value, weights: Array | None) -> Value:
    rows = sample("min", weights, value)
    return Value(rows.result(rows.columns[0].min(1, keepdims=True, initial=np.inf, where=rows.weights > 0)))


def largest(value: Value, weights: Array | None) -> Value:
    rows = sample("max", weights, value)
    return Value(rows.result(rows.columns[0].max(1, keepdims=True, initial=-np.inf, where=rows.weights > 0)))


def median(value: Value, weights: Array | None) -> Value:
    return Value(quantiles(sample("median", weights, value), np.full((1, 1), 0.5)))


def quantile(value: Value, probs: Value, weights: Array | None) -> Value:
    numbers_only("quantile", probs)
    if probs.column or probs.rank > 1 or not (np.abs(probs.array - 0.5) <= 0.5 + 1e-14).all():
        raise InputError("quantile takes a probability from 0 to 1, or a vector of them")
    found = quantiles(
        sample("quantile", weights, value), probs.array.reshape(len(probs.array), -1).clip(0, 1)
    )
    return Value(found[:, None] if probs.rank else found)


def absent_last(values: Array, weights: Array) -> Array:
    """A copy with infinity where the weight is 0. Unlike np.where, this is as quick for any pattern."""
    bound: Array = 0.5 - (weights > 0)
    bound *= np.inf
    return np.asarray(np.maximum(values, bound))


def quantiles(rows: Sample, probs: Array) -> Array:
    """(B, K) quantiles at (B|1, K) probabilities: R's default, type 7 of Hyndman and Fan (1996)."""
    weights = rows.weights[:, :1] if rows.weights.strides[1] == 0 else rows.weights
    values = absent_last(rows.columns[0], weights)
    position = 1 + np.maximum(rows.count - 1, 0) * probs
    ends = np.floor(position), np.ceil(position)
    if ((weights == 0) | (weights == 1)).all():
        ordered, places = values, [end.astype(np.intp) - 1 for end in ends]
        if values.shape[1] < _LONG or probs.shape[1] > 1:
            ordered.sort(axis=1)
        else:
            for row, place in zip(ordered, places[0][:, 0].tolist(), strict=True):
                row.partition(place)
                row[place + 1 : place + 2] = row[place + 1 :].min(initial=np.inf)
    else:
        order = np.argsort(values, axis=1)
        ordered = np.take_along_axis(values, order, axis=1)
        reached = np.take_along_axis(rows.weights, order, axis=1).cumsum(axis=1)
        places = [(reached[:, None, :-1] < end[..., None]).sum(axis=2) for end in ends]
    low, high = (np.take_along_axis(ordered, place, axis=1) for place in places)
    share = position - ends[0]
    return rows.result(np.where(low == high, low, (1 - share) * low + share * high))


def cor(x: Value, y: Value, weights: Array | None) -> Value:
    """Pearson's, on the rows that have both."""
    rows = sample("cor", weights, x, y)
    a, b = map(rows.centred, rows.columns)
    return Value((rows.total(a * b) / np.sqrt(rows.total(a * a)) / np.sqrt(rows.total(b * b))).clip(-1, 1))


def rank(value: Value, weights: Array | None) -> Value:
    rows = sample("rank", weights, value)
    return _shaped_like(value, rows.result(ranks(rows.columns[0], rows.weights)), value.missing)


def ranks(values: Array, weights: Array) -> Array:
    """(B, n) ranks from 1. Ties share their average."""
    order = np.argsort(values, axis=1) + values.shape[1] * np.arange(len(values))[:, None]
    ordered, counts = values.take(order), np.broadcast_to(weights, values.shape).take(order)
    through = counts.cumsum(axis=1)
    below = through - counts
    first = np.ones(values.shape, bool)  # of a run of ties
    first[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    if not first.all():
        last = np.roll(first, -1, axis=1)
        below = np.maximum.accumulate(np.where(first, below, 0), axis=1)
        through = np.minimum.accumulate(np.where(last, through, np.inf)[:, ::-1], axis=1)[:, ::-1]
    found = np.empty(values.size)
    found[order] = (below + 1 + through) / 2
    return found.reshape(values.shape)


def cumsum(value: Value, weights: Array | None) -> Value:
    """As in R, it is missing from the first missing row on."""
    rows, missing = sample("cumsum", weights, value), value.missing
    if missing is not None:
        missing = missing | np.logical_or.accumulate(missing & (weights is None or weights > 0), axis=1)
    return _shaped_like(value, (rows.columns[0] * rows.weights).cumsum(axis=1), missing)


def _shaped_like(value: Value, array: Array, missing: Array | None) -> Value:
    return with_missing(array[:, None] if value.rank else array, value.column, missing)
