"""The log-rank test (Mantel 1966; Peto and Peto 1972): each group's events against those expected."""

from dataclasses import dataclass

import numpy as np

from simstudy.arrays import Array, any_in_row, pick
from simstudy.design.frame import ModelFrame
from simstudy.design.groups import formula_groups
from simstudy.draw.batch import Batch
from simstudy.expressions import Expression
from simstudy.inference.reference import upper_tail
from simstudy.keys import Identity
from simstudy.methods.significance import SignificanceTest, Tested
from simstudy.methods.survival.model import tiny_follow_up
from simstudy.methods.survival.risk_sets import FollowUp, RiskSets, gather, risk_sets
from simstudy.methods.survival.risk_sums import sum_at_risk, sum_over_tie
from simstudy.methods.survival.spec import SurvivalSpec
from simstudy.numerics.compiled import kernel
from simstudy.numerics.linear_algebra import times
from simstudy.numerics.normal_equations import add_up, own, packed
from simstudy.plan.description import Aims, Description

_TILE_VALUES = 1_000_000  # data sets times groups squared, so that memory stays bounded
_NO_VARIANCE = 1e-13  # for each event, which is only rounding error


@dataclass(frozen=True)
class LogRank(SignificanceTest):
    spec: SurvivalSpec

    @property
    def identity(self) -> Identity:
        return Identity("LogRank", spec=self.spec)

    @property
    def expressions(self) -> list[Expression]:
        return self.spec.expressions

    def warm_up(self) -> None:
        with np.errstate(all="ignore"):
            _statistic(tiny_follow_up(), np.array([[0, 1]]))

    def frame(self, batch: Batch) -> ModelFrame:
        return self.spec.frame(batch)

    def p_values(self, frame: ModelFrame, h0: Array) -> Tested:
        rows, groups = self.spec.follow_up(frame), formula_groups(frame)
        tile = max(1, _TILE_VALUES // (groups.max() + 1) ** 2)
        parts = [slice(start, start + tile) for start in range(0, frame.batch.size, tile)]
        statistic, df = np.hstack([_statistic(rows.take(part), pick(groups, part)) for part in parts])
        gaps = (
            (~any_in_row(groups), "there is only one group"),
            (df == 0, "no event tells the groups apart"),
        )
        return upper_tail(statistic, df, None), gaps

    def describe(self, aims: Aims) -> Description:
        name = "stratified log-rank test" if self.spec.strata else "log-rank test"
        heading = f"{self.formula.text.strip()}, {name}"
        return Description(f"the {name} of {self.spec.words()}", heading, tests=self.estimands)


def _statistic(rows: FollowUp, groups: Array) -> Array:
    """(O − E)′V⁻(O − E), and the rank of V. At each time, the groups' events are hypergeometric."""
    sets, count = risk_sets(rows), groups.max() + 1
    excess, products = _compare(sets, packed(groups, groups.shape[1], np.intp), count)
    products *= 1 - np.eye(count)
    values, vectors = np.linalg.eigh(products.sum(axis=2)[:, :, None] * np.eye(count) - products)
    real = values > _NO_VARIANCE * count * sets.deaths.sum(axis=1, keepdims=True)
    parts = np.where(real, times(vectors.mT, excess) ** 2 / values, 0)
    return np.array([parts.sum(axis=1), real.sum(axis=1)])


@kernel(reorder=True)
def _compare(sets: RiskSets, groups: Array, count: int) -> tuple[Array, Array]:
    """O − E, and Σ d(n − d)/(n − 1)·ppᵀ over the times, where the groups have shares p of the n at risk."""
    size, rows = sets.order.shape
    excess, products, expected = np.empty((size, count)), np.empty((size, count, count)), np.empty(count)
    shares, tree = np.empty((count, rows)), np.empty(2 * rows)
    group, members, risk, died = np.empty(rows), np.empty(rows), np.empty(rows), np.empty(rows)
    for b in range(size):
        deaths = sets.deaths[b]
        gather(own(groups, b), sets.order[b], sets.size[b], group)
        for i in range(rows):
            died[i], risk[i] = deaths[i], 0
        sum_over_tie(sets, b, died)
        for k in range(count):
            observed, share = 0.0, shares[k]
            for i in range(rows):
                members[i] = group[i] == k
                observed += members[i] * deaths[i]
            excess[b, k] = observed
            sum_at_risk(sets, b, members, share, tree)
            for i in range(rows):
                risk[i] += share[i]
        for k in range(count):
            for i in range(rows):
                shares[k, i] = shares[k, i] / risk[i] if died[i] > 0 else 0.0
        for i in range(rows):
            risk[i] = died[i] * (risk[i] - died[i]) / (risk[i] - 1) if died[i] > 0 and risk[i] > 1 else 0.0
        add_up(shares, risk, died, products[b], expected)
        for k in range(count):
            excess[b, k] -= expected[k]
    return excess, products
