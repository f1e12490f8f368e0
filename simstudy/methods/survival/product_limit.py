"""Points on Kaplan and Meier's (1958) curves, and areas under them, as a fitted thing.

Each is a function of the hazards d/n at the event times, which are uncorrelated. Where g is its slope in
log(1 − d/n), Greenwood's (1926) variance is Σ g²·d/(n(n − d)).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simstudy.arrays import Array
from simstudy.design.frame import ModelFrame
from simstudy.expressions import FitReference, Scope, Value
from simstudy.inference.fitted import FittedModel
from simstudy.inference.prediction import DesignRows
from simstudy.inference.sandwich import Equations
from simstudy.methods.survival.risk_sets import FollowUp, RiskSets, by_row, in_order, latest_tied, risk_sets
from simstudy.methods.survival.risk_sums import sum_at_risk, sum_over_tie, tie_totals, while_at_risk
from simstudy.numerics.compiled import kernel


@dataclass(frozen=True)
class Point:
    """The survival or the rmst that a `reference` names: of the `members` (B|1, n|1), at a time (B|1, 1)."""

    reference: FitReference
    members: Array
    time: Array


class _Hazards(NamedTuple):
    """(B, P, n) by position, for the members of each point. A tie has its `slope` g/(n − d) at its start."""

    members: Array
    hazard: Array
    g: Array
    slope: Array


@dataclass(frozen=True, kw_only=True)
class Curves(FittedModel):
    """θ has the value of each of the `references`.

    The others are (B, P): the `last` time at risk of its group, which is −inf if that has no rows, and
    whether it is `unknown` because the curve stops short of its time.
    """

    references: Sequence[FitReference]
    last: Array
    unknown: Array
    sets: RiskSets
    hazards: _Hazards

    def read(self, reference: FitReference, scope: Scope, theta: Array) -> Value:
        chosen = np.eye(len(self.references))[None, :, self.references.index(reference), None]
        return Value(DesignRows(chosen).linear(theta, slice(None)))

    def equations(self) -> Equations:
        """The infinitesimal jackknife: a row's score is its weight times the estimates' slopes in that."""
        sets, (members, hazard, _, slope) = self.sets, self.hazards
        expected = sets.weights[:, None] * while_at_risk(sets, slope * hazard)
        scores = members * (expected - sets.deaths[:, None] * tie_totals(sets, slope))
        bread = np.broadcast_to(np.eye(len(self.references)), self.covariance.shape)
        return Equations(by_row(sets, scores), bread, self.used, self.residual_df)


def fit_curves(frame: ModelFrame, rows: FollowUp, points: Sequence[Point]) -> Curves:
    sets, size = risk_sets(rows), frame.batch.size
    members = in_order(sets, np.stack(np.broadcast_arrays(*(each.members for each in points)), axis=1))
    horizon = np.hstack([np.broadcast_to(each.time, (size, 1)) for each in points])
    is_area = np.array([each.reference.name == "rmst" for each in points])
    hazards = _Hazards(members, *np.empty((3, *members.shape)))
    values, survival, last = _follow(sets, horizon, latest_tied(horizon), is_area, hazards)
    # Two groups share no rows, so only the points of one curve are correlated.
    covariance = (hazards.slope * hazards.hazard) @ hazards.g.mT * (members @ members.mT > 0)
    return Curves(
        batch=frame.batch,
        theta=np.where(np.isnan(horizon), np.nan, values),
        covariance=covariance,
        status=np.zeros(size, np.int8),
        used=frame.used,
        n_used=sets.size.astype(float),
        n_parameters=np.full(1, np.nan),
        residual_df=sets.size - 1.0,
        loglik=np.full(1, np.nan),
        references=[each.reference for each in points],
        last=last,
        unknown=~(horizon <= latest_tied(last)) & (survival > 0) & ~np.isnan(horizon),
        sets=sets,
        hazards=hazards,
    )


def compile_curves(rows: FollowUp) -> None:
    sets, one = risk_sets(rows), np.ones((1, 1))
    hazards = _Hazards(*(in_order(sets, one[None]) for _ in range(4)))
    _follow(sets, one, one, np.ones(1, bool), hazards)
    while_at_risk(sets, hazards.hazard)


@kernel
def _follow(sets: RiskSets, horizon: Array, latest: Array, is_area: Array, found: _Hazards) -> Array:
    """Fill in the hazards up to the `latest` time. Gives each point's value, survival and last time."""
    size, width, rows = found.members.shape
    results, risk, tree = np.empty((3, size, width)), np.empty(rows), np.empty(2 * rows)
    for b in range(size):
        count, time, weights, deaths = sets.size[b], sets.time[b], sets.weights[b], sets.deaths[b]
        for p in range(width):
            members, hazard = found.members[b, p], found.hazard[b, p]
            g, slope = found.g[b, p], found.slope[b, p]
            end = np.searchsorted(time[:count], latest[b, p], "right")
            for i in range(rows):
                g[i], hazard[i], slope[i] = members[i] * weights[i], members[i] * deaths[i] * (i < end), 0
            sum_at_risk(sets, b, g, risk, tree)
            sum_over_tie(sets, b, hazard)
            for i in range(end):
                died = hazard[i]
                hazard[i] = died / risk[i] if died > 0 else 0.0
                slope[i] = 1 / (risk[i] - died) if risk[i] > died > 0 else 0.0
            survival = 1.0
            for i in range(end):
                survival *= 1 - hazard[i]
                g[i] = survival
            value = _areas(g, time, end, horizon[b, p]) if is_area[p] else survival
            for i in range(rows):
                g[i] = (g[i] if is_area[p] else survival) if i < end else 0.0
                slope[i] *= g[i]
            last = count - 1
            while last >= 0 and not members[last]:
                last -= 1
            results[0, b, p], results[1, b, p] = value, survival
            results[2, b, p] = time[last] if last >= 0 else -np.inf
    return results


@kernel
def _areas(curve: Array, time: Array, count: int, horizon: float) -> float:
    """Replace a curve by its area from each time to the horizon, and give the area from 0."""
    area, end = 0.0, horizon
    for i in range(count - 1, -1, -1):
        begin = min(time[i], horizon)
        area += curve[i] * (end - begin)
        curve[i], end = area, begin
    return area + end
