"""Points on Kaplan and Meier's (1958) curves, and areas under them, as a fitted thing.

Each is a function of the hazards d/n at the event times, which are uncorrelated. Where g is its slope in
log(1 − d/n), Greenwood's (1926) variance is Σ g²·d/(n(n − d)).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simstudy.arrays import Array
from simstudy.design.frame import ModelFrame
from simstudy.expressions import FitReference, Scope, Value
from simstudy.inference.fitted import FittedModel
from simstudy.inference.prediction import DesignRows
from simstudy.inference.sandwich import Equations
from simstudy.methods.survival.risk_sets import FollowUp, RiskSets, by_row, in_order, risk_sets
from simstudy.methods.survival.risk_sums import at_risk, ratio, tie_totals, while_at_risk


@dataclass(frozen=True)
class Point:
    """The survival or the rmst that a `reference` names: of the `members` (B|1, n|1), at a time (B|1, 1)."""

    reference: FitReference
    members: Array
    time: Array


@dataclass(frozen=True)
class _Hazards:
    """(B, P, n) by position, for the members of each point. A tie has its `slope` g/(n − d) at its start."""

    sets: RiskSets
    members: Array
    hazard: Array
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
    hazards: _Hazards

    def read(self, reference: FitReference, scope: Scope, theta: Array) -> Value:
        chosen = np.eye(len(self.references))[None, :, self.references.index(reference), None]
        return Value(DesignRows(chosen).linear(theta, slice(None)))

    def equations(self) -> Equations:
        """The infinitesimal jackknife: a row's score is its weight times the estimates' slopes in that."""
        sets, members, hazard, slope = vars(self.hazards).values()
        expected = sets.weights[:, None] * while_at_risk(sets, slope * hazard)
        scores = members * (expected - sets.deaths[:, None] * tie_totals(sets, slope))
        bread = np.broadcast_to(np.eye(len(self.references)), self.covariance.shape)
        return Equations(by_row(sets, scores), bread, self.used, self.residual_df)


def fit_curves(frame: ModelFrame, rows: FollowUp, points: Sequence[Point]) -> Curves:
    sets, size = risk_sets(rows), frame.batch.size
    members = in_order(sets, np.stack(np.broadcast_arrays(*(each.members for each in points)), axis=1))
    horizon = np.stack([np.broadcast_to(each.time, (size, 1)) for each in points], axis=1)
    time = np.where(sets.weights[:, None] > 0, in_order(sets, rows.time[:, None]), np.inf)
    risk = at_risk(sets, members * sets.weights[:, None])
    counted = (sets.start == np.arange(frame.batch.rows))[:, None] & (time <= horizon)
    died = counted * tie_totals(sets, members * sets.deaths[:, None])
    hazard = ratio(died, risk)
    survival = np.cumprod(1 - hazard, axis=2)

    steps = np.diff(np.minimum(time, horizon), axis=2, prepend=0, append=horizon)
    area = np.cumsum((survival * steps[:, :, 1:])[:, :, ::-1], axis=2)[:, :, ::-1]  # from each time on
    is_area = np.array([each.reference.name == "rmst" for each in points])
    g = counted * np.where(is_area[:, None], area, survival[:, :, -1:])
    slope = ratio(g, risk - died)

    # Two groups share no rows, so only the points of one curve are correlated.
    covariance = (slope * hazard) @ g.transpose(0, 2, 1) * (members @ members.transpose(0, 2, 1) > 0)
    values = np.where(is_area, steps[:, :, 0] + area[:, :, 0], survival[:, :, -1])
    last = np.where(members > 0, time, -np.inf).max(axis=2)
    return Curves(
        batch=frame.batch,
        theta=np.where(np.isnan(horizon[:, :, 0]), np.nan, values),
        covariance=covariance,
        status=np.zeros(size, np.int8),
        used=frame.used,
        n_used=sets.size.astype(float),
        n_parameters=np.full(1, np.nan),
        residual_df=sets.size - 1.0,
        loglik=np.full(1, np.nan),
        references=[each.reference for each in points],
        last=last,
        unknown=(horizon[:, :, 0] > last) & (survival[:, :, -1] > 0),
        hazards=_Hazards(sets, members, hazard, slope),
    )
