"""A sparse symmetric matrix over the random effects, stored along its elimination tree (Liu 1990).

Column j holds the diagonal, then the entries of j's parent, of that one's parent, and so on up to a root.
Cholesky's factor needs no others. With inner groups first, nested designs take linear time and memory.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simstudy.arrays import Array
from simstudy.methods.mixed.data import Effects
from simstudy.numerics.compiled import kernel


@dataclass(frozen=True)
class Tree:
    """`columns` (B|1, Q, n) are those of each row's effects, and `slots` (B|1, Q, Q, n) their pairs' entries.

    `parents` is (B|1, N), with N for a root. Column j's entries run from `starts[j]` to `starts[j + 1]`.
    """

    columns: Array
    slots: Array
    parents: Array
    starts: Array


def tree_of(effects: Sequence[Effects], rows: int) -> Tree:
    owners = [each for each in effects for _ in range(each.z.shape[1])]
    levels = {each.factor: int(each.groups.max()) + 1 for each in effects}
    columns = np.empty((max((len(each.groups) for each in effects), default=1), len(owners), rows), np.uint32)
    total = 0
    for factor in sorted(levels, key=lambda factor: -levels[factor]):
        own = [effect for effect, owner in enumerate(owners) if owner.factor == factor]
        for place, effect in enumerate(own):
            columns[:, effect] = total + owners[effect].groups * len(own) + place
        total += levels[factor] * len(own)
    parents, starts = np.full((len(columns), total), total), np.zeros((len(columns), total + 1), np.int64)
    slots = np.empty((len(columns), len(owners), *columns.shape[1:]), np.uint32)
    _grow(columns, slots, parents, starts)
    return Tree(columns, slots, parents, starts)


@kernel
def _grow(columns: Array, slots: Array, parents: Array, starts: Array) -> None:
    size, effects, rows = columns.shape
    total = parents.shape[1]
    depth = np.zeros(total + 1, np.int64)
    for b in range(size):
        parent = parents[b]
        for i in range(rows):
            for c in range(effects):
                for d in range(c):  # the effects of one row must lie on one path, so two paths merge
                    one, other = np.int64(columns[b, d, i]), np.int64(columns[b, c, i])
                    while one != other and max(one, other) < total:
                        low, other = min(one, other), max(one, other)
                        one = parent[low]
                        parent[low] = min(one, other)
        for j in range(total - 1, -1, -1):
            depth[j] = depth[parent[j]] + 1
        for j in range(total):
            starts[b, j + 1] = starts[b, j] + depth[j]
        for c in range(effects):
            for d in range(effects):
                for i in range(rows):
                    low, high = (
                        min(columns[b, c, i], columns[b, d, i]),
                        max(columns[b, c, i], columns[b, d, i]),
                    )
                    slots[b, c, d, i] = starts[b, low + 1] - depth[high]


@kernel(reorder=True, borrows=True)
def factorise(entries: Array, parent: Array, starts: Array) -> None:
    """To LDL′, in place."""
    for j in range(len(parent)):
        above, pivot = parent[j], entries[starts[j]]
        for at in range(starts[j] + 1, starts[j + 1]):
            ratio, mine, theirs = entries[at] / pivot, entries[at : starts[j + 1]], entries[starts[above] :]
            for e in range(len(mine)):
                theirs[e] -= ratio * mine[e]
            entries[at], above = ratio, parent[above]


@kernel(borrows=True)
def solve(factor: Array, parent: Array, starts: Array, vector: Array) -> None:
    for j in range(len(parent)):
        above = parent[j]
        for at in range(starts[j] + 1, starts[j + 1]):
            vector[above] -= factor[at] * vector[j]
            above = parent[above]
    for j in range(len(parent) - 1, -1, -1):
        above, value = parent[j], vector[j] / factor[starts[j]]
        for at in range(starts[j] + 1, starts[j + 1]):
            value -= factor[at] * vector[above]
            above = parent[above]
        vector[j] = value


@kernel(reorder=True, borrows=True)
def select_inverse(factor: Array, parent: Array, starts: Array, inverse: Array) -> None:
    """The stored entries of the inverse, by Takahashi's equations (Erisman and Tinney 1975)."""
    for j in range(len(parent) - 1, -1, -1):
        for at in range(starts[j], starts[j + 1]):
            inverse[at] = 0.0
        above, diagonal = parent[j], 1 / factor[starts[j]]
        for at in range(starts[j] + 1, starts[j + 1]):
            mine, theirs, into = factor[at : starts[j + 1]], inverse[starts[above] :], inverse[at:]
            total, ratio = into[0], mine[0]
            for e in range(len(mine)):
                total -= theirs[e] * mine[e]
                into[e] -= theirs[e] * ratio
            into[0] = total
            diagonal -= ratio * total
            above = parent[above]
        inverse[starts[j]] = diagonal
