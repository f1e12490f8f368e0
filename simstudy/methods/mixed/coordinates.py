"""Orthogonal designs, in which neither the scale of a covariate nor its origin matters to the search."""

import math
from dataclasses import dataclass

import numpy as np

from simstudy.arrays import Array
from simstudy.numerics.compiled import kernel
from simstudy.numerics.linear_algebra import diagonal_of
from simstudy.numerics.normal_equations import own, packed

_ALIASED = 1e-10  # of a column's length, as in `linear_algebra.orthonormalise`


@dataclass(frozen=True)
class Coordinates:
    """The new (B|1, k, n) `columns` are basis′·old, and old = factor′·new, with the root weights in both.

    Each has a mean square of 1 over the rows in use, or is 0 if it is aliased.
    """

    columns: Array
    basis: Array
    factor: Array

    @property
    def aliased(self) -> Array:
        return np.asarray(diagonal_of(self.factor) == 0)


def orthogonal(x: Array, weights: Array | None, response: Array | None = None) -> Coordinates:
    """Any response is one more column, which becomes its residuals."""
    rows = x.shape[2]
    roots = packed(1.0 if weights is None else np.sqrt(weights), rows)
    last = packed(0.0 if response is None else response, rows)
    size, width = max(len(x), len(roots), len(last)), x.shape[1] + (response is not None)
    new, (basis, factor) = np.empty((size, width, rows)), np.zeros((2, size, width, width))
    _gram_schmidt(packed(x, rows), last, roots, new, basis, factor)
    return Coordinates(new, basis, factor)


@kernel(reorder=True)
def _gram_schmidt(designs: Array, last: Array, roots: Array, new: Array, basis: Array, factor: Array) -> None:
    size, width, rows = new.shape
    for b in range(size):
        root, count = own(roots, b), 0.0
        for i in range(rows):
            count += root[i] > 0
        for j in range(width):
            old, column = own(designs, b)[j] if j < designs.shape[1] else own(last, b), new[b, j]
            basis[b, j, j], before = 1.0, 0.0
            for i in range(rows):
                column[i] = old[i] * root[i]
                before += column[i] * column[i]
            after = before
            for _ in range(2 if j else 0):
                for c in range(j):
                    overlap = 0.0
                    for i in range(rows):
                        overlap += new[b, c, i] * column[i]
                    overlap, after = overlap / count, 0.0
                    for i in range(rows):
                        column[i] -= overlap * new[b, c, i]
                        after += column[i] * column[i]
                    factor[b, c, j] += overlap
                    for d in range(c + 1):
                        basis[b, d, j] -= overlap * basis[b, d, c]
                if after > 1e-4 * before:  # little cancelled, so once is enough
                    break
            kept = after > _ALIASED**2 * before
            length = math.sqrt((after if kept else before) / count) if before > 0 else 1.0
            factor[b, j, j], shrink = length * kept, kept / length
            for i in range(rows):
                column[i] *= shrink
            for d in range(j + 1):
                basis[b, d, j] /= length
