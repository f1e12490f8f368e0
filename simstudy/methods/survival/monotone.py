"""Monotone likelihood (Bryson and Johnson 1981), found from the data and not from how a search behaves.

The partial likelihood never falls along a direction d in which each event has the largest d·x of its risk
set. Far along it, an event competes only with the rows that equal it in d·x. So the limit is another Cox
model, with those rows as its strata.
"""

import numpy as np

from simstudy.arrays import Array, numbered
from simstudy.methods.survival.partial_likelihood import PartialLikelihood
from simstudy.methods.survival.risk_sets import RiskSets, by_row
from simstudy.numerics.compiled import kernel
from simstudy.numerics.linear_algebra import null_projector, unit
from simstudy.numerics.recession_cone import Limit, find_limit

_SAME = 1e-11  # a gap between two rows of an orthonormal design that is only rounding error


def find_monotone(likelihood: PartialLikelihood, held: Array) -> tuple[Limit, Array, Array]:
    """The limit, its (B, n) strata, and the projector on to the directions that the data say nothing of.

    Directions in the (B, P, P) projector `held` are not free.
    """
    sets, x = likelihood.sets, likelihood.x
    most = _pair_up(sets, np.zeros((len(x), 0, 2), np.intp))
    _pair_up(sets, pairs := np.zeros((len(x), most, 2), np.intp))
    sides = x.transpose(0, 2, 1)[np.arange(len(x))[:, None, None], pairs]
    gaps = unit(sides[:, :, 0] - sides[:, :, 1], _SAME)
    aliased = null_projector(np.concatenate([gaps, held], axis=1))
    rows = np.concatenate([gaps, unit(held + aliased, 1e-7)], axis=1)
    fixed = np.broadcast_to(np.arange(rows.shape[1]) >= most, rows.shape[:2])
    limit, strict = find_limit(rows, np.ones_like(fixed), fixed)
    strata = _joined(np.where(strict[:, :most, None], 0, pairs), x.shape[2])
    return limit, by_row(sets, strata[:, None])[:, 0], aliased


@kernel
def _pair_up(sets: RiskSets, pairs: Array) -> int:
    """Fill in as many (event, row at risk) pairs as there is room for, and give the most that a data set has.

    An event is paired with the rows at risk up to the first later event among them, whose own pairs imply the
    rest. That makes about n pairs in all.
    """
    most = 0
    for b in range(len(pairs)):
        found, first, start, deaths = 0, sets.first[b], sets.start[b], sets.deaths[b]
        for i in range(sets.size[b]):
            if deaths[i] == 0:
                continue
            leads = start[i] == i  # any other event of a tie is paired only with its first
            for j in range(i + 1 if leads else start[i], sets.size[b]):
                if first[j] <= i:
                    if found < pairs.shape[1]:
                        pairs[b, found, 0], pairs[b, found, 1] = i, j
                    found += 1
                    if not leads or (deaths[j] > 0 and start[j] != i):
                        break
                elif not sets.late:
                    break
        most = max(most, found)
    return most


def _joined(pairs: Array, rows: int) -> Array:
    """(B, n) labels below n, the same for the positions that a chain of the (B, m, 2) pairs connects."""
    from scipy.sparse import coo_array, csgraph  # slow to import

    size = len(pairs)
    ends = (pairs + rows * np.arange(size)[:, None, None]).reshape(-1, 2).T
    links = coo_array((np.ones(ends.shape[1]), tuple(ends)), shape=(size * rows, size * rows))
    return numbered(csgraph.connected_components(links, directed=False)[1].reshape(size, rows), rows)
