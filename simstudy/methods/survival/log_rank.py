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
from simstudy.methods.survival.model import compile_risk_sums
from simstudy.methods.survival.risk_sets import FollowUp, in_order, risk_sets
from simstudy.methods.survival.risk_sums import at_risk, ratio, tie_totals
from simstudy.methods.survival.spec import SurvivalSpec
from simstudy.numerics.linear_algebra import times
from simstudy.plan.description import Aims, Description

_TILE_VALUES = 200_000  # data sets times groups times rows, so that they stay in cache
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
        compile_risk_sums()

    def frame(self, batch: Batch) -> ModelFrame:
        return self.spec.frame(batch)

    def p_values(self, frame: ModelFrame, h0: Array) -> Tested:
        rows, groups = self.spec.follow_up(frame), formula_groups(frame)
        tile = max(1, _TILE_VALUES // ((groups.max() + 1) * frame.batch.rows))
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
    members = in_order(sets, groups[:, None] == np.arange(count)[:, None])
    deaths, risk = sets.deaths[:, None], at_risk(sets, members)
    total = risk.sum(axis=1, keepdims=True)
    shares, spread = ratio(risk, total), deaths * ratio(total - tie_totals(sets, deaths), total - 1)
    excess = ((members - shares) * deaths).sum(axis=2)
    weighted = spread * shares
    variance = weighted.sum(axis=2)[:, :, None] * np.eye(count) - weighted @ shares.transpose(0, 2, 1)
    values, vectors = np.linalg.eigh(variance)
    real = values > _NO_VARIANCE * count * deaths.sum(axis=2)
    parts = np.where(real, times(vectors.transpose(0, 2, 1), excess) ** 2 / values, 0)
    return np.array([parts.sum(axis=1), real.sum(axis=1)])
