"""Orthogonal designs, in which neither the scale of a covariate nor its origin matters to a search.

This is `linear_algebra.orthonormalise` at a quarter of the cost, for methods that are compiled anyway.
"""

import math
from dataclasses import dataclass

import numpy as np

from simstudy.arrays import Array
from simstudy.numerics.compiled import kernel
from simstudy.numerics.linear_algebra import ALIASED, diagonal_of
from simstudy.numerics.normal_equations import packed


@dataclass(frozen=True)
class Coordinates:
    """The new columns are basis′·old, and old = factor′·new, with the root weights in both.

    An aliased column becomes 0.
    """

    basis: Array
    factor: Array

    @property
    def aliased(self) -> Array:
        return np.asarray(diagonal_of(self.factor) == 0)


def orthogonal(x: Array, weights: Array | None, squares: Array, firsts: Array) -> tuple[Array, Coordinates]:
    """`orthogonalise` for (B|1, k, n) designs, with (B|1,) sums of `squares`. It may overwrite x."""
    roots = packed(1.0 if weights is None else np.sqrt(weights), x.shape[2])
    size, width = max(len(x), len(roots)), x.shape[1]
    new = np.ascontiguousarray(x) if len(x) == size else x.repeat(size, axis=0)
    found = Coordinates(*np.zeros((2, size, width, width)))
    _orthogonalise_each(new, roots, np.resize(squares, size), firsts, found.basis, found.factor)
    return new, found


def orthonormalise_in_place(x: Array, used: Array | None) -> tuple[Array, Array]:
    """The new design and the basis. The new design is 0 in the rows that are not `used`."""
    new, found = orthogonal(x, used, np.ones(1), np.zeros(x.shape[1], np.intp))
    return new, found.basis


@kernel(borrows=True)
def _orthogonalise_each(
    x: Array, roots: Array, squares: Array, firsts: Array, basis: Array, factor: Array
) -> None:
    for b in range(len(x)):
        orthogonalise(x[b], roots[min(b, len(roots) - 1)], squares[b], firsts, basis[b], factor[b])


@kernel(reorder=True, borrows=True)
def orthogonalise(x: Array, root: Array, square: float, firsts: Array, basis: Array, factor: Array) -> None:
    """Modified Gram-Schmidt, in place, for as many of one design's last columns as there are `firsts`.

    Each is multiplied by the `root` weights, made orthogonal to those before it from its own one of the
    `firsts` on, and scaled to a sum of squares of `square`.
    """
    width, rows = x.shape
    for j in range(width - len(firsts), width):
        column, before = x[j], 0.0
        basis[j, j] = 1.0
        for i in range(rows):
            column[i] *= root[i]
            before += column[i] * column[i]
        after = before
        for _ in range(2):
            for c in range(firsts[j - width], j):
                earlier, overlap = x[c], 0.0
                for i in range(rows):
                    overlap += earlier[i] * column[i]
                overlap, after = overlap * (1 / square), 0.0
                for i in range(rows):
                    column[i] -= overlap * earlier[i]
                    after += column[i] * column[i]
                factor[c, j] += overlap
                for d in range(c + 1):
                    basis[d, j] -= overlap * basis[d, c]
            if after > 1e-4 * before:  # little cancelled, so once is enough
                break
        kept = after > ALIASED**2 * before
        shrink = math.sqrt(square / (after if kept else before)) if before > 0 else 1.0
        factor[j, j] = kept / shrink
        for i in range(rows):
            column[i] *= shrink * kept
        for d in range(j + 1):
            basis[d, j] *= shrink
