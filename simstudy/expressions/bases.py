"""Recoding a column as R does: into intervals, orthogonal polynomials or natural splines.

A basis is settled by the `observed` column, so that a prediction at another x uses the same one.
"""

import numpy as np

from simstudy import limits
from simstudy.arrays import Array
from simstudy.errors import InputError
from simstudy.expressions.statistics import Sample, quantiles
from simstudy.expressions.values import Categories, Value, numbers_only, switch, with_missing
from simstudy.expressions.vectors import count_of

_MOST_COLUMNS = 50


def cut(x: Value, breaks: Value, labels: Value | None, lowest: Value | None, right: Value | None) -> Value:
    """The interval (a, b] that holds x, numbered from 0 or labelled. Outside them all it is missing."""
    _check("cut", x)
    if breaks.rank != 1 or breaks.array.shape[2] < 2:
        raise InputError("cut takes a vector of breaks, as in cut(x, [-inf, 0, 1, inf])")
    ends = _points("cut", breaks)[:, None]
    count, closed_right = ends.shape[2] - 1, switch(right, "right", True)
    passed = np.greater if closed_right else np.greater_equal
    codes = sum((passed(x.array, ends[..., k]) for k in range(count + 1)), start=np.full((1, 1), -1))
    if switch(lowest, "include.lowest", False):
        codes = np.where(
            (x.array == ends[..., 0]) | (x.array == ends[..., -1]), codes.clip(0, count - 1), codes
        )
    levels = np.arange(count) if labels is None else labels.array[0, 0]
    if labels and (labels.array.shape != (1, 1, count) or len(set(levels)) < count):
        raise InputError(f"cut makes {count} intervals here, so it takes {count} different labels")
    failed = np.isnan(x.array) | np.isnan(ends[..., -1])
    outside = ((codes < 0) | (codes == count)) & ~failed | (x.missing is not None and x.missing)
    array = levels[codes.clip(0, count - 1)]
    if not (labels and labels.is_text):
        array = np.where(failed, np.nan, array)
    elif (failed & ~outside).any():
        raise InputError("cut is given NaN (not a number)")
    value = with_missing(array, x.column, outside if outside.any() else None)
    return Value(value.array, value.column, value.missing, Categories(tuple(levels.tolist())))


def poly(x: Value, degree: Value, raw: Value | None, observed: Sample) -> Value:
    """Polynomials that are orthonormal over the observed rows, by Forsythe's (1957) recurrence."""
    count = _width("poly", x, count_of(degree, "degree"))
    if switch(raw, "raw", False):
        return with_missing(x.array[..., None] ** np.arange(1, count + 1), x.column, x.missing)
    seen, rows = observed.columns[0], observed.weights.shape[1]
    both = np.concatenate(
        [np.broadcast_to(each, (max(len(seen), len(x.array)), each.shape[1])) for each in (seen, x.array)],
        axis=1,
    )
    both = both - observed.total(seen) / observed.count
    before, columns, norm = np.zeros(1), [np.ones_like(both) / np.sqrt(observed.count)], np.zeros(1)
    for _ in range(count):
        raised = both * columns[-1]
        column = raised - observed.total((raised * columns[-1])[:, :rows]) * columns[-1] - norm * before
        before, norm = columns[-1], np.sqrt(observed.total(column[:, :rows] ** 2))
        # With too few distinct values only rounding is left. A column of 0 then makes the fit singular.
        exists = norm > 1e-7 * np.sqrt(observed.total(raised[:, :rows] ** 2))
        columns.append(column / np.where(exists, norm, np.inf))
    return with_missing(np.stack(columns[1:], axis=2)[:, rows:], x.column, x.missing)


def natural_spline(
    x: Value, df: Value | None, knots: Value | None, boundary: Value | None, observed: Sample
) -> Value:
    """Cubic B-splines, less the first, turned so that they are straight beyond the boundary knots."""
    ends = quantiles(observed, np.array([[0.0, 1.0]])) if boundary is None else _points("ns", boundary)
    if ends.shape[1] != 2:
        raise InputError("Boundary.knots are two numbers")
    if df and not knots:
        inner = _knots_at_quantiles(observed, ends, _width("ns", x, count_of(df, "df")))
    elif knots and not df:
        inner = _points("ns", knots)
        _width("ns", x, inner.shape[1] + 1)
    else:
        raise InputError("ns takes either df or knots, as in ns(x, 3) or ns(x, knots=[40, 60])")
    size = max(len(ends), len(inner))
    ends, inner = (np.broadcast_to(each, (size, each.shape[1])) for each in (ends, inner))
    sequence = np.sort(np.concatenate([np.tile(ends, 4), inner], axis=1), axis=1)[:, None]
    held = x.array.clip(ends[:, :1], ends[:, 1:])
    splines = _b_splines(held, sequence, 0) + (x.array - held)[..., None] * _b_splines(held, sequence, 1)
    free = _null_space(_b_splines(ends, sequence, 2)[..., 1:])
    return with_missing(splines[..., 1:] @ free, x.column, x.missing)


def _knots_at_quantiles(observed: Sample, ends: Array, df: int) -> Array:
    """As in R, a knot that falls on a boundary moves an eighth of the way to the next one."""
    seen = observed.columns[0]
    inside = observed.weights * ((seen >= ends[:, :1]) & (seen <= ends[:, 1:]))
    knots = quantiles(
        Sample([np.broadcast_to(seen, inside.shape)], inside), np.arange(1, df)[None] * (1 / df)
    )
    for end, sign in ((ends[:, :1], 1), (ends[:, 1:], -1)):
        gaps = sign * (knots - end)
        nearest = gaps.min(axis=1, keepdims=True, initial=np.inf, where=gaps > 0)
        nearest = np.minimum(nearest, ends[:, 1:] - ends[:, :1])
        knots = np.where(gaps == 0, end + sign * nearest / 8, knots)
    return knots


def _b_splines(x: Array, knots: Array, derivative: int) -> Array:
    """Cubic B-splines or a derivative, (B, n, K − 4), on (B, 1, K) knots, by de Boor's (1972) recurrence."""
    at, starts, stops = x[..., None], knots[..., :-1], knots[..., 1:]
    closes = (stops == knots[..., -1:]) & (starts < stops)
    splines: Array = 1.0 * ((starts <= at) & ((at < stops) | closes))
    for degree in (1, 2, 3):
        starts, stops = knots[..., :-degree], knots[..., degree:]
        scaled = splines / np.where(stops > starts, stops - starts, np.inf)
        if degree > 3 - derivative:
            splines = degree * (scaled[..., :-1] - scaled[..., 1:])
        else:
            splines = ((at - starts) * scaled)[..., :-1] + ((stops - at) * scaled)[..., 1:]
    return splines


def _null_space(constraints: Array) -> Array:
    """A (B, K, K − 2) basis of what (B, 2, K) constraints allow. R's is that of Householder's QR."""
    columns = np.nan_to_num(constraints.swapaxes(1, 2)) + 0.0  # the sign of a zero would pick a reflection
    basis: Array = np.linalg.qr(columns, mode="complete")[0][..., 2:]
    return basis


def _check(what: str, x: Value) -> None:
    numbers_only(what, x)
    if x.rank:
        raise InputError(
            f"{what} takes a column of numbers. Assign the vector to a column, or pick an element"
        )


def _width(what: str, x: Value, columns: int) -> int:
    _check(what, x)
    if columns > _MOST_COLUMNS or columns * x.array.shape[1] > limits.DATA_VALUES:
        raise InputError(
            f"{what} may have at most {_MOST_COLUMNS} columns, and {limits.DATA_VALUES:,} values"
        )
    return columns


def _points(what: str, value: Value) -> Array:
    """Breaks or knots in order, (B|1, K)."""
    numbers_only(what, value)
    if value.column or value.rank > 1:
        raise InputError(f"the points at which {what} divides its column are a vector")
    return np.sort(value.array.reshape(len(value.array), -1), axis=1)
