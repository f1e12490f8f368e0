"""Making matrices, and multiplying by them."""

import numpy as np

from simstudy import limits
from simstudy.arrays import Array
from simstudy.errors import InputError
from simstudy.expressions.values import ROUNDING, Value, any_missing, numbers_only, with_missing
from simstudy.expressions.vectors import count_of


def product(left: Value, right: Value) -> Value:
    """`X @ beta`. A column of vectors is multiplied row by row, so this is R's `X %*% beta`."""
    numbers_only("@", left, right)
    if not (left.rank and right.rank):
        raise InputError("@ multiplies vectors and matrices, as in X @ beta. For a number, write *")
    if left.array.shape[-1] != right.array.shape[2]:
        sizes = ("x".join(map(str, each.array.shape[2:])) for each in (left, right))
        raise InputError(f"@ cannot multiply the sizes {' and '.join(sizes)}")
    rows, columns = "i" * (left.rank - 1), "k" * (right.rank - 1)
    array = np.einsum(f"...{rows}j,...j{columns}->...{rows}{columns}", left.array, right.array)
    return with_missing(array, left.column or right.column, any_missing([left, right]))


def diag(value: Value) -> Value:
    """The identity of that size, the matrix with that vector on its diagonal, or that matrix's diagonal."""
    numbers_only("diag", value)
    if value.rank == 2:
        return Value(np.diagonal(value.array, axis1=2, axis2=3), value.column, value.missing)
    if value.rank == 1:
        on_diagonal = _lags(value.array.shape[2], value) == 0
        return with_missing(np.where(on_diagonal, value.array[..., None], 0.0), value.column, value.missing)
    return Value(1.0 * (_lags(count_of(value, "the size of diag"), value) == 0)[None, None])


def exchangeable(size: Value, rho: Value) -> Value:
    """The correlation matrix in which every pair has the correlation rho."""
    lags = _lags(count_of(size, "size"), rho)
    return _correlations(lags.clip(max=1), rho, -1 / max(len(lags) - 1, 1))


def ar1(size: Value, rho: Value) -> Value:
    """The correlation matrix in which elements k apart have the correlation rho^k."""
    return _correlations(_lags(count_of(size, "size"), rho), rho, -1)


def _lags(size: int, source: Value) -> Array:
    """|i − j|, for a matrix to be made for each of the source's replicates and rows."""
    if size > limits.COEFFICIENTS or size**2 * np.prod(source.array.shape[:2]) > limits.DATA_VALUES:
        raise InputError(
            f"a matrix may have at most {limits.COEFFICIENTS:,} rows, or fewer if each row has its own"
        )
    lags: Array = np.abs(np.arange(size)[:, None] - np.arange(size))
    return lags


def _correlations(powers: Array, rho: Value, lowest: float) -> Value:
    numbers_only("a correlation matrix", rho)
    if rho.rank:
        raise InputError("rho must be a number or a column, but is a vector")
    if (wrong := (rho.array < lowest - ROUNDING) | (rho.array > 1 + ROUNDING)).any():
        raise InputError(f"rho must be between {lowest:.4g} and 1 here, but is {rho.array[wrong][0]:.10g}")
    return with_missing(rho.array[..., None, None] ** powers, rho.column, rho.missing)
