"""Making vectors and picking from them: lists, indexing, `rep` and `seq`."""

import math

import numpy as np

from simstudy import limits
from simstudy.arrays import Array, tidied
from simstudy.errors import InputError
from simstudy.expressions.values import ROUNDING, Value, any_missing, number, with_missing


def _plain(*values: Value) -> None:
    if not all(isinstance(value.array, np.ndarray) for value in values):
        raise InputError("something fitted cannot be part of a vector, or an index")


def _check_length(length: float, copies: int = 1) -> None:
    if length > limits.ROWS or length * copies > limits.DATA_VALUES:
        raise InputError(f"a vector may have at most {limits.ROWS:,} values")
    if length < 1:
        raise InputError("the vector would be empty")


def make_list(*items: Value) -> Value:
    """`[a, b]`. With a column among the items, each row has a vector of its own."""
    _plain(*items)
    if len({(item.array.shape[2:], item.is_text) for item in items}) > 1 or items[0].rank > 1:
        raise InputError("a list holds numbers, texts, or lists of one length, and not a mixture")
    arrays = np.broadcast_arrays(*(item.array for item in items))
    _check_length(len(items) * arrays[0][0, 0].size, arrays[0].shape[1])
    return Value(np.stack(arrays, axis=2), any(item.column for item in items), any_missing(items))


def joined(*items: Value) -> Value:
    """R's `c(0, rep(1, 2))` is 0 1 1."""
    _plain(*items)
    if any(item.column for item in items):
        raise InputError(
            "c() joins numbers and vectors, but a column or a draw has a value for every row already. "
            "Make a column of groups, and let the draw depend on it, as in normal(mean=[0, 2][group], sd=1)"
        )
    if len({item.is_text for item in items}) > 1 or any(i.rank > 1 or i.missing is not None for i in items):
        raise InputError("c() joins numbers or texts, with no matrix and nothing missing")
    arrays = [item.array if item.rank else item.array[..., None] for item in items]
    copies = max(map(len, arrays))
    _check_length(sum(each.shape[2] for each in arrays), copies)
    return Value(np.concatenate([np.broadcast_to(each, (copies, *each.shape[1:])) for each in arrays], 2))


def index(owner: Value, position: Value) -> Value:
    """`beta[0]` and `effects[group]` pick from a vector; `y[0]` picks a row of a column."""
    _plain(owner, position)
    if position.is_text or position.rank:
        raise InputError("an index is a number or a column of numbers")
    if not owner.rank and not owner.column:
        raise InputError("only a vector or a column can be indexed, and this is one number")
    length = owner.array.shape[2 if owner.rank else 1]
    at = position.array if position.missing is None else np.where(position.missing, 0, position.array)
    at, given = np.rint(at), at
    wrong = ~((at >= 0) & (at < length) & (np.abs(given - at) <= ROUNDING * length))
    if wrong.any():
        raise InputError(
            f"indices count from 0, so this one must be a whole number from 0 to {length - 1}, "
            f"but is {given[wrong][0]:g}"
        )
    at = at.astype(np.intp)
    if owner.rank:
        picked = np.take_along_axis(owner.array, at[(..., *[None] * owner.rank)], axis=2)[:, :, 0]
        return with_missing(picked, owner.column or position.column, any_missing([owner, position]))
    lacking = None
    if owner.missing is not None:
        lacking = np.take_along_axis(np.broadcast_to(owner.missing, owner.array.shape), at, axis=1)
    rows = Value(np.take_along_axis(owner.array, at, axis=1), position.column, lacking)
    return with_missing(rows.array, rows.column, any_missing([rows, position]))


def _counts(value: Value, what: str) -> Array:
    _plain(value)
    if value.is_text or value.column or value.rank > 1 or len(value.array) > 1:
        raise InputError(f"{what} must be a number or a vector, and not drawn")
    given = value.array.ravel()
    counts: Array = np.rint(given)
    wrong = ~(np.isclose(given, counts, rtol=1e-12, atol=0) & (counts >= 0))
    if wrong.any():
        raise InputError(f"{what} must be a whole number, 0 or more, but is {given[wrong][0]:g}")
    _check_length(counts.sum())
    return counts.astype(np.intp)


def count_of(value: Value, what: str) -> int:
    number(value, what)
    return int(_counts(value, what)[0])


def rep(
    values: Value, times: Value | None = None, each: Value | None = None, length: Value | None = None
) -> Value:
    """`rep([0, 1], 2)` is 0 1 0 1; `rep([0, 1], [1, 3])` is 0 1 1 1; `rep([0, 1], each=2)` is 0 0 1 1.

    With `length`, the values go round until there are that many.
    """
    _plain(values)
    if values.column or values.rank > 1 or values.missing is not None:
        raise InputError("rep repeats a number or a vector, with nothing missing")
    array = values.array if values.rank else values.array[..., None]
    if each is not None:
        count = count_of(each, "each")
        _check_length(array.shape[2] * count, len(array))
        array = np.repeat(array, count, axis=2)
    if length is not None:
        if times is not None:
            raise InputError("give rep either times or length, not both")
        count = count_of(length, "length")
        _check_length(count, len(array))
        return Value(array[:, :, np.arange(count) % array.shape[2]])
    if times is None:
        return Value(array)
    counts = _counts(times, "times")
    if len(counts) == 1:
        _check_length(array.shape[2] * counts[0], len(array))
        return Value(np.tile(array, counts[0]))
    if len(counts) != array.shape[2]:
        raise InputError(f"rep has {array.shape[2]} values but {len(counts)} counts")
    return Value(np.repeat(array, counts, axis=2))


def seq(start: Value, to: Value | None = None, by: Value | None = None, length: Value | None = None) -> Value:
    """`seq(3)` is 1 2 3; `seq(0, 1, 0.5)` and `seq(0, 1, length=3)` are 0 0.5 1."""
    first = number(start, "the start of seq")
    step = None if by is None else number(by, "by")
    if length is not None:
        count = count_of(length, "length")
        if to is None:
            return _steps(first + (1 if step is None else step) * np.arange(count))
        if step is not None:
            raise InputError("give seq either by or length, not both")
        return _steps(np.linspace(first, number(to, "to"), count))
    first, last = (1.0, first) if to is None else (first, number(to, "to"))
    step = math.copysign(1, last - first) if step is None else step
    if step == 0 or (last - first) * step < 0:
        raise InputError(f"seq cannot go from {first:g} to {last:g} by {step:g}")
    steps = (last - first) / step + 1e-10
    _check_length(steps + 1)
    return _steps(first + step * np.arange(math.floor(steps) + 1))


def _steps(values: Array) -> Value:
    """So that seq(-0.3, 0.3, 0.1) passes through 0, and not through 6e-17."""
    return Value(tidied(values, 1e-15 * np.abs(values).max())[None, None])
