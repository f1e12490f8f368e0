"""The sums by group on which a linear mixed model's likelihood depends. Nothing after this reads the rows.

A leading group's q effects have the design Z = QR. The w other columns are the dense effects, then X and y.
"""

import math
from dataclasses import dataclass

import numpy as np

from simstudy.arrays import Array, Index, pick
from simstudy.methods.mixed.data import MixedData
from simstudy.methods.mixed.linear.arrangement import Arrangement
from simstudy.methods.mixed.solution import pattern_of
from simstudy.numerics.columns import blocks_of, stack
from simstudy.numerics.compiled import kernel
from simstudy.numerics.gram_schmidt import Coordinates, orthogonalise
from simstudy.numerics.lanes import ONE_LANE, in_lanes
from simstudy.numerics.normal_equations import own, packed, plus

_SAME = 1e-11  # a relative pivot at which an effect's covariate is, within a group, one of those before it


@dataclass(frozen=True)
class Sums:
    """`between` (B, blocks, q + w, q, groups) is Q′ times each column, Z's first.

    `within` (B, blocks, w, w) are the products of what is left of the other columns. `leads` and `spans` are
    as in an Arrangement. `fixed` are the coordinates of [X y], and `random` those of the effects:
    in both, each column has a mean square of 1 over the rows in use.
    """

    between: Array
    within: Array
    leads: Array
    spans: dict[int, slice]
    fixed: Coordinates
    random: Coordinates


def sums_by_group(data: MixedData, order: Arrangement, part: Index) -> Sums:
    """Z′ times each column, and the other columns' products, for `data` that are a `part` of the batch."""
    size, k, rows, q = data.size, data.x.shape[1] + 1, data.rows, int(order.leads.sum())
    width = order.dense + k
    between = np.zeros((size, order.blocks, q + width, q, order.groups))
    within = np.zeros((size, order.blocks, width, width))
    # Only the total over the blocks matters for X and y. An aliased column becomes an idle one.
    np.einsum("bii->bi", within[:, 0, -k:, -k:])[:] = data.count[:, None]
    where = tuple(
        packed(pick(each, part), rows, np.uint32) for each in (order.block, order.group, order.places)
    )
    roots, z = packed(1.0 if data.weights is None else np.sqrt(data.weights), rows), data.z
    fixed = Coordinates(*np.zeros((2, size, k, k)))
    random = Coordinates(*np.zeros((2, max(z.shape[0], len(roots)), z.shape[1], z.shape[1])))
    shared = max(data.x.shape[0], len(roots)) == 1
    _add_up(
        (blocks_of(data.x, rows), shared, np.zeros(k, np.intp), fixed.basis, fixed.factor),
        (blocks_of(z, rows), pattern_of(data).firsts, random.basis, random.factor),
        (packed(data.less_offset, rows), roots, data.count),
        (np.flatnonzero(order.leads), np.flatnonzero(~order.leads), *where),
        between,
        within,
    )
    for each in (fixed.basis, fixed.factor) if shared else ():
        each[1:, :, :-1] = each[0, :, :-1]
    return Sums(between, within, order.leads, order.spans, fixed, random)


def factorise(sums: Sums, count: Array) -> None:
    """Turn what `sums_by_group` gives into what Sums describes, in place."""
    _factorise(sums.between, sums.within, count)


@kernel
def _add_up(
    fixed: tuple[tuple[Array, ...], bool, Array, Array, Array],
    random: tuple[tuple[Array, ...], Array, Array, Array],
    given: tuple[Array, ...],
    order: tuple[Array, ...],
    between: Array,
    within: Array,
) -> None:
    """One data set at a time, so that it stays in cache. A design that they share is made orthogonal once."""
    (x_blocks, shared, x_firsts, x_basis, x_factor), (z_blocks, z_firsts, z_basis, z_factor) = fixed, random
    (responses, roots, counts), (leading, others, blocks, groups, places) = given, order
    k, rows, q, r = len(x_firsts), groups.shape[1], len(leading), len(others)
    x, z, dense = in_lanes((k, rows), ONE_LANE), in_lanes((q + r, rows), ONE_LANE), within.shape[2] - k
    runs, starts = 0, np.zeros(rows + 1, np.uint64)
    for b in range(len(between)):
        y, root, done = own(responses, b), own(roots, b), (k - 1) * (shared and b > 0)
        stack(x_blocks, b, x[: k - 1 - done])
        for i in range(rows):
            x[k - 1, i] = y[i]
        orthogonalise(x, root, counts[b], x_firsts[done:], x_basis[b], x_factor[b])
        if b < len(z_basis):
            stack(z_blocks, b, z)
            orthogonalise(z, root, counts[b], z_firsts, z_basis[b], z_factor[b])
        block, group, place, sums, products = (
            own(blocks, b),
            own(groups, b),
            own(places, b),
            between[b],
            within[b],
        )
        if b < max(len(blocks), len(groups)):  # rows of a group mostly lie together
            runs = 0
            for i in range(1, rows + 1):
                if i == rows or group[i] != group[i - 1] or block[i] != block[i - 1]:
                    runs += 1
                    starts[runs] = i
        for a in range(q):
            for first in range(0, k, 4):  # four columns at a time, of which some may repeat
                mine, width = z[leading[a]], min(4, k - first)
                x0, x1, x2, x3 = x[first], x[first + 1 % width], x[first + 2 % width], x[first + 3 % width]
                for run in range(runs):
                    totals, square, start = (0.0, 0.0, 0.0, 0.0), 0.0, starts[run]
                    for row in range(start, starts[run + 1]):
                        totals = plus(totals, mine[row], (x0[row], x1[row], x2[row], x3[row]))
                        square += mine[row] * mine[row]
                    at, g = block[start], group[start]
                    sums[at, a, a, g] += 0.0 if first else square
                    for j in range(4):
                        if j < width:
                            sums[at, q + dense + first + j, a, g] += totals[j]
            for c in range(a):
                for run in range(runs):
                    total, start = 0.0, starts[run]
                    for row in range(start, starts[run + 1]):
                        total += z[leading[a], row] * z[leading[c], row]
                    sums[block[start], a, c, group[start]] += total
        for i in range(rows if r else 0):
            for c in range(r):
                other = z[others[c], i]
                for a in range(q):
                    sums[block[i], q + place[c, i], a, group[i]] += z[leading[a], i] * other
                for d in range(c + 1):
                    products[block[i], place[c, i], place[d, i]] += other * z[others[d], i]
                for j in range(k):
                    products[block[i], dense + j, place[c, i]] += other * x[j, i]


@kernel(reorder=True)
def _factorise(between: Array, within: Array, count: Array) -> None:
    """The first q steps of Cholesky's method in every group. Only lower triangles are read."""
    size, blocks, columns, q, groups = between.shape
    inverse = in_lanes((groups,), ONE_LANE)
    for b in range(size):
        rank = 0
        for block in range(blocks):
            sums = between[b, block]
            for a in range(q):
                for g in range(groups):
                    pivot = sums[a, a, g]
                    for c in range(a):
                        pivot -= sums[a, c, g] ** 2
                    inverse[g] = 1 / math.sqrt(pivot) if pivot > _SAME * sums[a, a, g] else 0.0
                    rank += inverse[g] > 0
                for j in range(a, columns):
                    for c in range(a):
                        for g in range(groups):
                            sums[j, a, g] -= sums[a, c, g] * sums[j, c, g]
                for j in range(a, columns):
                    for g in range(groups):
                        sums[j, a, g] *= inverse[g]
        for block in range(blocks):
            flat, products = between[b, block].reshape(columns, q * groups), within[b, block]
            for j in range(columns - q):
                for c in range(j + 1):
                    left = products[j, c]
                    for g in range(q * groups):
                        left -= flat[q + j, g] * flat[q + c, g]
                    products[j, c] = products[c, j] = left if rank < count[b] else 0.0  # not rounding error
