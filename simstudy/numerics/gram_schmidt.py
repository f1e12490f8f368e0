"""`linear_algebra.orthonormalise` at a quarter of the cost, for methods that are compiled anyway."""

import math

import numpy as np

from simstudy.arrays import Array
from simstudy.numerics.compiled import kernel
from simstudy.numerics.linear_algebra import ALIASED


def orthonormalise_in_place(x: Array, used: Array | None) -> tuple[Array, Array]:
    """The new design and the basis. The new design is 0 in the rows that are not `used`."""
    x = np.ascontiguousarray(x if used is None else x * used[:, None])
    basis = np.tile(np.eye(x.shape[1]), (len(x), 1, 1))
    _orthonormalise(x, basis)
    return x, basis


@kernel(inline=True, reorder=True)
def _product(x: Array, b: int, j: int, k: int) -> float:
    total = 0.0
    for i in range(x.shape[2]):
        total += x[b, j, i] * x[b, k, i]
    return total


@kernel(reorder=True)
def _orthonormalise(x: Array, basis: Array) -> None:
    size, width, rows = x.shape
    for b in range(size):
        for j in range(width):
            before, column = math.sqrt(_product(x, b, j, j)), x[b, j]
            for twice in range(2 * j):
                k = twice % j
                overlap, earlier = _product(x, b, j, k), x[b, k]
                for i in range(rows):
                    column[i] -= overlap * earlier[i]
                for i in range(j):
                    basis[b, i, j] -= overlap * basis[b, i, k]
            after = math.sqrt(_product(x, b, j, j))
            factor = 1 / after if after > ALIASED * before else 0.0
            for i in range(rows):
                column[i] *= factor
            for i in range(j + 1):
                basis[b, i, j] *= factor or (1 / before if before > 0 else 1.0)
