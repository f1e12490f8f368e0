"""The maximum of a partial likelihood, or its supremum where that is only reached at infinity."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from simstudy.arrays import Array, Index
from simstudy.methods.survival.monotone import find_monotone
from simstudy.methods.survival.partial_likelihood import PartialLikelihood
from simstudy.numerics.newton import Evaluation, Maximum, Space, among, maximise
from simstudy.numerics.recession_cone import Limit

_QUICK = 10  # evaluations, which ordinary data sets do not need half of
# Newton's method can come to rest on the way to infinity, but then only with a variance above this, in
# orthonormal coordinates. An ordinary fit has about one over the share of rows that are events.
_FLAT = 1e5
_LOST = 1e14  # a variance whose information is so near its rounding error that the SE can lack three digits
_PAST_LEDGE = 6  # evaluations
LONGEST_STEP = 5  # the most that one step of a full search moves η, unless that only doubles it


@dataclass(frozen=True)
class Peak:
    """`aliased` (B, P, P) projects on to the directions that the data say nothing of.

    `pinned` adds those that are held, and those that run off to the `limit`, whose model has these `strata`.
    """

    likelihood: PartialLikelihood
    best: Maximum
    aliased: Array
    pinned: Array
    limit: Limit | None = None
    strata: Array | None = None

    @property
    def spread(self) -> Array:
        return np.asarray(np.einsum("bii->b", self.best.covariance) * self.likelihood.mean_weight)

    @property
    def converged(self) -> Array:
        return np.asarray(self.best.stationary & self.best.definite & (self.spread < _LOST))

    @cached_property
    def remaining(self) -> PartialLikelihood:
        """What is left of the likelihood in the limit."""
        return self.likelihood if self.strata is None else self.likelihood.within(self.strata)


def find_peak(likelihood: PartialLikelihood, held: Array | None = None, start: Array | None = None) -> Peak:
    """The parameters stay at their `start` along the (B, P, P) projector `held`."""
    size, width, rows = likelihood.x.shape
    start = np.zeros((size, width)) if start is None else start
    first = likelihood.near_peak() if held is None else start
    best = newton_search(likelihood, np.arange(size), first, held, quickly=True)
    aliased = np.zeros((size, width, width))
    peak = Peak(likelihood, best, aliased, aliased.copy() if held is None else held.copy())
    if not len(doubtful := np.flatnonzero(~(peak.converged & (peak.spread < _FLAT)))):
        return peak
    part = likelihood.take(doubtful)
    limit, strata, aliased[doubtful] = find_monotone(part, peak.pinned[doubtful])
    peak.pinned[doubtful] += aliased[doubtful] + limit.null
    again = newton_search(
        part.within(strata), np.arange(len(doubtful)), start[doubtful], peak.pinned[doubtful]
    )
    best.put(doubtful, again)
    if not limit.runs_off.any():
        return peak
    all_strata = np.broadcast_to(likelihood.rows.strata, (size, rows)).copy()
    all_strata[doubtful] = strata
    return replace(
        peak, limit=Limit.along(np.zeros((size, width))).with_some(doubtful, limit), strata=all_strata
    )


def newton_search(
    likelihood: PartialLikelihood, chosen: Array, start: Array, pinned: Array | None, *, quickly: bool = False
) -> Maximum:
    """Newton's method for the chosen data sets. The weights' scale has no say in when it stops."""
    scale = likelihood.mean_weight[chosen]

    def objective(theta: Array, index: Index) -> Evaluation:
        point, by = likelihood.evaluate(theta, chosen[index]), scale[index]
        return Evaluation(point.value / by, point.score / by[:, None], point.information / by[:, None, None])

    space = Space.unbounded(start.shape[1], pinned)
    if not quickly:
        space = replace(space, step_weights=likelihood.reach[chosen] / LONGEST_STEP, step_growth=1)
    best = maximise(objective, start, space, range(_QUICK if quickly else 200))
    if not quickly and len(flat := np.flatnonzero(np.einsum("bii->b", best.covariance) > _FLAT)):
        # Where an outlier's term has all but died away, the decrement pauses before the other rows take over.
        onwards = range(_PAST_LEDGE, 200)
        best.put(flat, maximise(among(objective, flat), best.theta[flat], space.take(flat), onwards))
    return replace(best, value=best.value * scale, covariance=best.covariance / scale[:, None, None])
