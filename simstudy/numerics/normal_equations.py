"""XᵀWX and Xᵀv for a batch of designs, which is where a regression spends its time."""

import numpy as np
from numpy.typing import DTypeLike

from simstudy.arrays import Array
from simstudy.numerics.compiled import is_long_run, kernel
from simstudy.numerics.linear_algebra import column_sums, cross_products

WIDEST = 48  # columns, past which BLAS is as quick

Four = tuple[float, float, float, float]


def normal_equations(x: Array, weights: Array | None, values: Array) -> tuple[Array, Array]:
    """Σ weight·x·xᵀ (B|1, k, k) and Σ value·x (B|1, k), of (B|1, k, n) designs and (B|1, n|1) rows."""
    size, width, rows = x.shape
    is_shared = size < max(len(values), 1 if weights is None else len(weights))  # then one product serves all
    if is_shared or width > WIDEST or not is_long_run():
        return cross_products(x, x, weights), column_sums(x, values)
    if weights is not None and weights.shape[1] == 1:
        products, sums = normal_equations(x, None, values)
        return products * weights[:, :, None], sums
    products, sums = np.empty((size, width, width), x.dtype), np.empty((size, width), x.dtype)
    x, weights, values = (packed(a, rows, x.dtype) for a in (x, 1 if weights is None else weights, values))
    _add_up_each(x, weights, values, products, sums)
    return products, sums


def packed(values: Array | float, rows: int, kind: DTypeLike = float) -> Array:
    """A (B|1, ..., n) array of the one type that these kernels are compiled for: contiguous and read-only."""
    array = np.atleast_2d(values)
    view = np.ascontiguousarray(
        array if array.shape[-1] == rows else array.repeat(rows, axis=-1), kind
    ).view()
    view.flags.writeable = False
    return view


@kernel(inline=True)
def own(array: Array, replicate: int) -> Array:
    """A replicate's part of an array that may be shared by all."""
    part: Array = array[min(replicate, len(array) - 1)]
    return part


@kernel(inline=True)
def scratch(count: int, rows: int) -> Array:
    """An empty (count, rows) array that starts on a cache line, so that no vector lies across two."""
    room = np.empty(count * rows + 8)
    first = -np.int64(room.ctypes.data) % 64 // 8
    return room[first : first + count * rows].reshape(count, rows)


@kernel(inline=True, reorder=True)
def plus(sums: Four, factor: float, terms: Four) -> Four:
    return (
        sums[0] + factor * terms[0],
        sums[1] + factor * terms[1],
        sums[2] + factor * terms[2],
        sums[3] + factor * terms[3],
    )


@kernel(inline=True, reorder=True, borrows=True)
def add_up(x: Array, weights: Array, values: Array, products: Array, sums: Array) -> None:
    """For one design: two columns against four, so that ten sums stay in registers. The last pads a block."""
    width, rows = x.shape
    zero, last = x.dtype.type(0), width - 1
    for p in range(0, width, 2):
        q = min(p + 1, last)
        for first in range(p, width, 4):
            block = first, min(first + 1, last), min(first + 2, last), min(first + 3, last)
            with_p = with_q = zero, zero, zero, zero
            sum_p = sum_q = zero
            for i in range(rows):
                terms = x[block[0], i], x[block[1], i], x[block[2], i], x[block[3], i]
                with_p = plus(with_p, x[p, i] * weights[i], terms)
                with_q = plus(with_q, x[q, i] * weights[i], terms)
                sum_p += x[p, i] * values[i]
                sum_q += x[q, i] * values[i]
            for place, j in enumerate(block):
                products[p, j] = products[j, p] = with_p[place]
                products[q, j] = products[j, q] = with_q[place]
            sums[p], sums[q] = sum_p, sum_q


@kernel(inline=True, borrows=True)
def solve(matrix: Array, vector: Array, factors: Array) -> float:
    """Put M⁻¹v in the vector, by Gaussian elimination. Gives vᵀM⁻¹v, or NaN unless M is positive definite."""
    size, form = len(vector), 0.0
    for j in range(size):
        for k in range(j, size):
            factors[j, k] = matrix[j, k]
    for j in range(size):
        factors[j, j] = 1 / factors[j, j] if factors[j, j] > 0 else np.nan
        form += vector[j] * vector[j] * factors[j, j]
        for i in range(j + 1, size):
            multiple = factors[j, i] * factors[j, j]
            vector[i] -= multiple * vector[j]
            for k in range(i, size):
                factors[i, k] -= multiple * factors[j, k]
    for j in range(size - 1, -1, -1):
        for k in range(j + 1, size):
            vector[j] -= factors[j, k] * vector[k]
        vector[j] *= factors[j, j]
    return form


@kernel(reorder=True)
def _add_up_each(x: Array, weights: Array, values: Array, products: Array, sums: Array) -> None:
    for b in range(len(x)):
        add_up(x[b], own(weights, b), own(values, b), products[b], sums[b])
