"""Orthogonal designs, in which neither the scale of a covariate nor its origin matters to the search."""

import math
from dataclasses import dataclass

import numpy as np

from simstudy.arrays import Array
from simstudy.numerics.compiled import kernel
from simstudy.numerics.linear_algebra import ALIASED, diagonal_of
from simstudy.numerics.normal_equations import own, packed


@dataclass(frozen=True)
class Coordinates:
    """The new columns are basis′·old, and old = factor′·new, with the root weights in both.

    Each has a mean square of 1 over the rows in use, or is 0 if it is aliased.
    """

    basis: Array
    factor: Array

    @property
    def aliased(self) -> Array:
        return np.asarray(diagonal_of(self.factor) == 0)


def orthogonal(x: Array, weights: Array | None, response: Array | None = None) -> tuple[Array, Coordinates]:
    """The new (B|1, k, n) columns. Any response is one more, which becomes its residuals."""
    given = as_packed(x, weights, response)
    size, width = max(map(len, given)), x.shape[1] + (response is not None)
    new, (basis, factor) = np.empty((size, width, x.shape[2])), np.zeros((2, size, width, width))
    _orthogonalise_each(*given, new, basis, factor)
    return new, Coordinates(basis, factor)


def as_packed(x: Array, weights: Array | None, response: Array | None) -> tuple[Array, Array, Array]:
    """The design, the response and the root weights, as `orthogonalise` takes each data set's."""
    rows, roots = x.shape[2], 1.0 if weights is None else np.sqrt(weights)
    return packed(x, rows), packed(0.0 if response is None else response, rows), packed(roots, rows)


@kernel
def _orthogonalise_each(x: Array, y: Array, roots: Array, new: Array, basis: Array, factor: Array) -> None:
    for b in range(len(new)):
        orthogonalise(own(x, b), own(y, b), own(roots, b), new[b], basis[b], factor[b])


@kernel(reorder=True)
def orthogonalise(design: Array, last: Array, root: Array, new: Array, basis: Array, factor: Array) -> None:
    """Modified Gram-Schmidt."""
    (width, rows), count = new.shape, 0.0
    for i in range(rows):
        count += root[i] > 0
    for j in range(width):
        old, column = design[j] if j < len(design) else last, new[j]
        basis[j, j], before = 1.0, 0.0
        for i in range(rows):
            column[i] = old[i] * root[i]
            before += column[i] * column[i]
        after = before
        for _ in range(2 if j else 0):
            for c in range(j):
                overlap = 0.0
                for i in range(rows):
                    overlap += new[c, i] * column[i]
                overlap, after = overlap / count, 0.0
                for i in range(rows):
                    column[i] -= overlap * new[c, i]
                    after += column[i] * column[i]
                factor[c, j] += overlap
                for d in range(c + 1):
                    basis[d, j] -= overlap * basis[d, c]
            if after > 1e-4 * before:  # little cancelled, so once is enough
                break
        kept = after > ALIASED**2 * before
        length = math.sqrt((after if kept else before) / count) if before > 0 else 1.0
        factor[j, j], shrink = length * kept, kept / length
        for i in range(rows):
            column[i] *= shrink
        for d in range(j + 1):
            basis[d, j] /= length
