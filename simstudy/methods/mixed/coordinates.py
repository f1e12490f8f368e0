"""Orthogonal designs, in which neither the scale of a covariate nor its origin matters to the search."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simstudy.arrays import Array
from simstudy.methods.mixed.data import MixedData
from simstudy.numerics.columns import Columns, blocks_of, stack
from simstudy.numerics.compiled import kernel
from simstudy.numerics.linear_algebra import ALIASED, diagonal_of
from simstudy.numerics.normal_equations import packed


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


class Originals(NamedTuple):
    """Designs side by side, any response after them, and the root weights, as `orthogonalise` takes them.

    `firsts` has, for each column of a design, the place of that design's first.
    """

    blocks: tuple[Array, ...]
    response: Array
    roots: Array
    firsts: Array


def originals(
    designs: Sequence[Columns], data: MixedData, response: Array | None = None
) -> tuple[Originals, Coordinates]:
    """With the coordinates to fill in. Each design is made orthogonal by itself, and a response to all."""
    parts, rows = tuple(part for each in designs for part in each.parts), data.rows
    widths = np.array([each.shape[1] for each in designs], np.intp)
    blocks = blocks_of(Columns(parts, (max(map(len, parts), default=1), len(parts), rows)), rows)
    last = packed(0.0 if response is None else response, rows)
    roots = packed(1.0 if data.weights is None else np.sqrt(data.weights), rows)
    size, width = max(map(len, (*blocks, last, roots))), len(parts) + (response is not None)
    given = Originals(blocks, last, roots, (np.cumsum(widths) - widths).repeat(widths))
    return given, Coordinates(*np.zeros((2, size, width, width)))


def orthogonal(designs: Sequence[Columns], data: MixedData) -> tuple[Array, Coordinates]:
    """The new (B|1, k, n) columns."""
    given, found = originals(designs, data)
    new = np.empty((*found.basis.shape[:2], data.rows))
    _orthogonalise_each(given, new, found.basis, found.factor)
    return new, found


@kernel(borrows=True)
def _orthogonalise_each(given: Originals, new: Array, basis: Array, factor: Array) -> None:
    for b in range(len(new)):
        orthogonalise(given, b, new[b], basis[b], factor[b])


@kernel(reorder=True, borrows=True)
def orthogonalise(given: Originals, b: int, new: Array, basis: Array, factor: Array) -> None:
    """Modified Gram-Schmidt, for one data set."""
    (width, rows), count, p = new.shape, 0.0, len(given.firsts)
    last, root = given.response[min(b, len(given.response) - 1)], given.roots[min(b, len(given.roots) - 1)]
    stack(given.blocks, b, new[:p])
    for i in range(rows):
        count += root[i] > 0
    for i in range(rows if p < width else 0):
        new[p, i] = last[i]
    for j in range(width):
        column, first = new[j], given.firsts[j] if j < p else 0
        basis[j, j], before = 1.0, 0.0
        for i in range(rows):
            column[i] *= root[i]
            before += column[i] * column[i]
        after = before
        for _ in range(2):
            for c in range(first, j):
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
