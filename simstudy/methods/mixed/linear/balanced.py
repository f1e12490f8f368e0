"""Two random intercepts, each with groups of one size, as in subjects crossed with items.

Rotating each factor's effects leaves their distribution as it is. Along the singular vectors of the table of
counts they fall into independent pairs, which are then like the groups of one factor: no effect is dense.
"""

import numpy as np

from simstudy.methods.mixed.coordinates import Coordinates, orthogonal
from simstudy.methods.mixed.data import MixedData
from simstudy.methods.mixed.linear.sums import Sums, factorised

_LARGEST = 4_000_000  # rows times groups, since the rotation is one dense matrix


def is_balanced(data: MixedData) -> bool:
    return (
        data.weights is None
        and len(data.effects) == 2
        and all(each.term.terms == ((),) and len(each.groups) == 1 for each in data.effects)
        and all(np.ptp(np.bincount(each.groups[0])) == 0 for each in data.effects)
        and all(each.groups.max() * data.rows < _LARGEST for each in data.effects)
    )


def balanced_sums(data: MixedData) -> tuple[Sums, Coordinates]:
    columns, fixed = orthogonal(data.x, None, np.broadcast_to(data.less_offset, (data.size, data.rows)))
    size, k, rows = columns.shape
    first, second = (1.0 * (e.groups[0, :, None] == np.arange(e.groups.max() + 1)) for e in data.effects)
    left, shared, right = np.linalg.svd(first.T @ second)
    between = np.zeros((size, 1, 2 + k, 2, max(len(left), len(right))))
    between[:, 0, 1, 0, : len(shared)] = shared
    for a, z in enumerate((first @ left, second @ right.T)):
        between[:, 0, a, a, : z.shape[1]] = rows / z.shape[1]
        between[:, 0, 2:, a, : z.shape[1]] = (columns.reshape(-1, rows) @ z).reshape(size, k, -1)
    within = np.tile(float(rows) * np.eye(k), (size, 1, 1, 1))
    return factorised(between, within, np.full(size, float(rows)), np.ones(2, bool), {}), fixed
