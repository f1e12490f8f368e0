"""The operators, functions and names that every expression may use."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from simstudy.arrays import Array
from simstudy.errors import InputError
from simstudy.expressions import groups, vectors
from simstudy.expressions.values import Value, align, any_missing, constant, with_missing


@dataclass(frozen=True)
class Function:
    """`parameters` may be given by position or by name, and the first `required` must be.

    With no parameters listed, it takes any number of arguments by position. A function that `reduces`
    over the rows is also handed their frequency weights.
    """

    apply: Callable[..., Value]
    parameters: tuple[str, ...] = ()
    required: int = 1
    reduces: bool = False


def _elementwise(operation: Callable[..., Any], *, texts: bool = False) -> Callable[..., Value]:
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


def _unary(operation: Callable[..., Any]) -> Function:
    return Function(_elementwise(operation), ("x",))


def _fold(operation: Callable[..., Any], arrays: list[Any]) -> Any:
    """Apply an operation from left to right. A chain reuses its first result's memory."""
    result = operation(*arrays[:2])
    for other in arrays[2:]:
        plain = isinstance(result, np.ndarray) and isinstance(other, np.ndarray)
        in_place = plain and result.shape == other.shape
        result = operation(result, other, out=result) if in_place else operation(result, other)
    return result


def _expit(x: Any) -> Any:
    # NumPy's exp is vectorised, and several times as fast as SciPy's expit.
    if not isinstance(x, np.ndarray):
        return special.expit(x)
    total = np.exp(-x)
    total += 1
    return np.divide(1, total, out=total)


def _power(base: Any, exponent: Any) -> Any:
    result = base**exponent
    if isinstance(result, np.ndarray) and result.size == 1 and np.isinf(result).all():
        low, high = base.item(), exponent.item()
        if low != 0 and np.isfinite([low, high]).all():
            raise InputError(f"{low:g}^{high:g} is too large: a number may be at most 1e308")
    return result


def _where(condition: Value, yes: Value, no: Value) -> Value:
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


def _is_missing(value: Value) -> Value:
    mask = False if value.missing is None else value.missing
    return Value(np.broadcast_to(mask, value.array.shape[:2]).astype(float), value.column)


def _totals(value: Value, weights: Array | None) -> tuple[Any, Any]:
    """The sum and the count: over the rows of a column that are not missing, or over a vector."""
    if value.is_text:
        raise InputError("text has no sum, mean or sd")
    if not value.column and value.rank:
        return value.array.sum(axis=2), value.array.shape[2]
    if not value.column:
        return value.array, 1
    if value.missing is not None:
        weights = ~value.missing * (1.0 if weights is None else weights)
    if not isinstance(value.array, np.ndarray):
        total, count = value.array.totals(weights)
        return total, count
    if weights is None:
        return value.array.sum(axis=1, keepdims=True), value.array.shape[1]
    weights = np.broadcast_to(weights, (len(weights), value.array.shape[1]))[(..., *[None] * value.rank)]
    kept = np.where(weights > 0, value.array, 0.0) * weights
    return kept.sum(axis=1, keepdims=True), weights.sum(axis=1, keepdims=True)


def _sum(value: Value, weights: Array | None) -> Value:
    return Value(_totals(value, weights)[0])


def _mean(value: Value, weights: Array | None) -> Value:
    total, count = _totals(value, weights)
    return Value(total / count)


def _sd(value: Value, weights: Array | None) -> Value:
    centre = _mean(value, weights).array
    gap = value.array - (centre if value.column or not value.rank else centre[:, :, None])
    total, count = _totals(Value(gap * gap, value.column, value.missing), weights)
    return Value(np.sqrt(total / (count - 1)))


def _chained(*values: Value) -> Value:
    """`a < b <= c`, given as its sides and then its signs, so that what is in the middle is drawn once."""
    sides, signs = values[: len(values) // 2 + 1], values[len(values) // 2 + 1 :]
    pairs = (OPERATORS[sign.array.item()].apply(*sides[i : i + 2]) for i, sign in enumerate(signs))
    return OPERATORS["and"].apply(*pairs)


NA = Value(np.array([[np.nan]]), missing=np.array([[True]]))

BUILT_IN_NAMES: dict[str, Value] = {
    "NA": NA,
    "pi": constant(np.pi),
    **dict.fromkeys(("inf", "Inf"), constant(np.inf)),
    **dict.fromkeys(("true", "True", "TRUE"), constant(1)),
    **dict.fromkeys(("false", "False", "FALSE"), constant(0)),
}

OPERATORS: dict[str, Function] = {
    "+": Function(_elementwise(np.add)),
    "-": Function(_elementwise(np.negative)),
    "*": Function(_elementwise(np.multiply)),
    "/": Function(_elementwise(np.true_divide)),
    "^": Function(_elementwise(_power)),
    "%": Function(_elementwise(np.remainder)),
    "//": Function(_elementwise(np.floor_divide)),
    "<": Function(_elementwise(np.less)),
    "<=": Function(_elementwise(np.less_equal)),
    ">": Function(_elementwise(np.greater)),
    ">=": Function(_elementwise(np.greater_equal)),
    "==": Function(_elementwise(np.equal, texts=True)),
    "!=": Function(_elementwise(np.not_equal, texts=True)),
    "<<": Function(_chained),
    "and": Function(_elementwise(np.logical_and)),
    "or": Function(_elementwise(np.logical_or)),
    "not": Function(_elementwise(np.logical_not)),
    "[,]": Function(vectors.make_list),
    "[]": Function(vectors.index),
}

CONDITIONS = ("<", "<=", ">", ">=", "==", "!=", "<<", "and", "or", "not", "is_missing")  # each 0 or 1

FUNCTIONS: dict[str, Function] = {
    "exp": _unary(np.exp),
    "log": _unary(np.log),
    "sqrt": _unary(np.sqrt),
    "abs": _unary(np.absolute),
    "floor": _unary(np.floor),
    "ceiling": _unary(np.ceil),
    "round": _unary(np.rint),
    "sin": _unary(np.sin),
    "cos": _unary(np.cos),
    "lgamma": _unary(special.gammaln),
    "expit": _unary(_expit),
    "logit": _unary(special.logit),
    "pnorm": _unary(special.ndtr),
    "qnorm": _unary(special.ndtri),
    "minimum": Function(_elementwise(np.minimum), required=2),
    "maximum": Function(_elementwise(np.maximum), required=2),
    "where": Function(_where, ("condition", "yes", "no"), 3),
    "is_missing": Function(_is_missing, ("x",)),
    "interaction": Function(groups.interaction, required=2),
    "rep": Function(vectors.rep, ("values", "times", "each", "length")),
    "seq": Function(vectors.seq, ("from", "to", "by", "length")),
    "mean": Function(_mean, ("x",), reduces=True),
    "sum": Function(_sum, ("x",), reduces=True),
    "sd": Function(_sd, ("x",), reduces=True),
}
