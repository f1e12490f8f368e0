"""Two random intercepts, each with groups of one size, as in subjects crossed with items.

Rotating each factor's effects leaves their distribution as it is. Along the singular vectors of the table of
counts they fall into independent pairs, which are then like the groups of one factor: no effect is dense.
"""

from dataclasses import replace

import numpy as np

from simstudy.methods.mixed.data import MixedData
from simstudy.methods.mixed.linear.arrangement import arrange
from simstudy.methods.mixed.linear.sums import Sums, sums_by_group
from simstudy.numerics.gram_schmidt import Coordinates

_LARGEST = 1_000  # groups, since the rotation is a dense matrix


def is_balanced(data: MixedData) -> bool:
    return (
        data.weights is None
        and len(data.effects) == 2
        and all(each.term.terms == ((),) and len(each.groups) == 1 for each in data.effects)
        and all(np.ptp(np.bincount(each.groups[0])) == 0 for each in data.effects)
        and all(each.groups.max() < _LARGEST for each in data.effects)
    )


def balanced_sums(data: MixedData) -> Sums:
    first, second = (each.groups[0] for each in data.effects)
    counts = np.zeros((first.max() + 1, second.max() + 1))
    np.add.at(counts, (first, second), 1)
    left, shared, right = np.linalg.svd(counts)
    between = np.zeros((data.size, 1, 3 + data.x.shape[1], 2, max(counts.shape)))
    between[:, 0, 1, 0, : len(shared)] = shared
    for a, rotation in enumerate((left, right.T)):
        alone, groups = replace(data, effects=data.effects[a : a + 1]), len(rotation)
        sums = sums_by_group(alone, arrange(alone), slice(None))
        rotated = (sums.between.reshape(-1, groups) @ rotation).reshape(data.size, -1, groups)
        between[:, 0, a, a, :groups], between[:, 0, 2:, a, :groups] = data.rows / groups, rotated[:, 1:]
    plain = Coordinates(np.eye(2)[None], np.eye(2)[None])
    return replace(sums, between=between, leads=np.ones(2, bool), random=plain)
