"""Functions that work on each element alone."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from scipy import special

from simstudy.errors import InputError
from simstudy.expressions.values import NA, Value, align, any_missing, with_missing


def elementwise(operation: Callable[..., Any], *, texts: bool = False) -> Callable[..., Value]:
    def apply(*values: Value) -> Value:
        kinds = {value.is_text for value in values}
        if True in kinds and (not texts or len(kinds) > 1):
            text = next(value for value in values if value.is_text).array.flat[0]
            raise InputError(f'"{text}" is text, not a number. Text can only be compared with text')
        arrays = align(values)
        array = _fold(operation, arrays)
        if array.dtype == bool:
            array = array.astype(float)
            # A comparison would otherwise turn a failed computation into an innocent 0.
            for side in arrays:
                if isinstance(side, np.ndarray) and side.dtype.kind == "f" and np.isnan(side).any():
                    array = np.where(np.isnan(side), np.nan, array)
        return with_missing(array, any(value.column for value in values), any_missing(values))

    return apply


def connective(operation: Callable[..., Any], decisive: bool) -> Callable[..., Value]:
    """`and` or `or`. As in R and SQL, one side that is `decisive` settles it, though another is missing."""

    def apply(*values: Value) -> Value:
        plain = elementwise(operation)(*values)
        if plain.missing is None or plain.rank or not isinstance(plain.array, np.ndarray):
            return plain
        sides = (each.array for each in values)
        settled = reduce(np.logical_or, (((side != 0) == decisive) & ~np.isnan(side) for side in sides))
        return Value(np.where(settled, float(decisive), plain.array), plain.column, plain.missing & ~settled)

    return apply


def _fold(operation: Callable[..., Any], arrays: list[Any]) -> Any:
    """Apply an operation from left to right. A chain reuses its first result's memory."""
    result = operation(*arrays[:2])
    for other in arrays[2:]:
        plain = isinstance(result, np.ndarray) and isinstance(other, np.ndarray)
        in_place = plain and result.shape == other.shape
        result = operation(result, other, out=result) if in_place else operation(result, other)
    return result


def expit(x: Any) -> Any:
    # NumPy's exp is vectorised, and several times as fast as SciPy's expit.
    if not isinstance(x, np.ndarray):
        return special.expit(x)
    total = np.negative(x)
    np.exp(total, out=total)
    total += 1
    return np.divide(1, total, out=total)


def power(base: Any, exponent: Any) -> Any:
    result = base**exponent
    if isinstance(result, np.ndarray) and result.size == 1 and np.isinf(result).all():
        low, high = base.item(), exponent.item()
        if low != 0 and np.isfinite([low, high]).all():
            raise InputError(f"{low:g}^{high:g} is too large: a number may be at most 1e308")
    return result


def where(condition: Value, yes: Value, no: Value) -> Value:
    if condition.is_text:
        raise InputError('the condition of where is text. Compare it, as in group == "a"')
    if yes.is_text != no.is_text:
        yes, no = (Value(np.array([[""]]), False, v.missing) if v is NA else v for v in (yes, no))
        if yes.is_text != no.is_text:
            raise InputError("where cannot choose between text and a number")
    test, first, second = align([condition, yes, no])
    array = np.where(test != 0, first, second)
    if not yes.is_text and np.isnan(test).any():
        array = array + np.where(np.isnan(test), np.nan, 0)
    missing = condition.missing
    if yes.missing is not None or no.missing is not None:
        if condition.rank:
            raise InputError("a vector cannot have missing elements. Assign it to a column first")
        chosen = np.where(
            condition.array != 0, *(False if v.missing is None else v.missing for v in (yes, no))
        )
        missing = chosen if missing is None else missing | chosen
    return with_missing(array, condition.column or yes.column or no.column, missing)


def is_missing(value: Value) -> Value:
    mask = False if value.missing is None else value.missing
    return Value(np.broadcast_to(mask, value.array.shape[:2]).astype(float), value.column)
