"""What the survival methods that estimate something have in common."""

from dataclasses import dataclass

import numpy as np

from simstudy.design.formula import Formula
from simstudy.design.frame import ModelFrame
from simstudy.draw.batch import Batch
from simstudy.expressions import Expression
from simstudy.inference.estimate import F
from simstudy.methods.model import ModelProcedure
from simstudy.methods.survival.risk_sets import FollowUp
from simstudy.methods.survival.spec import SurvivalSpec


@dataclass(frozen=True)
class SurvivalModel(ModelProcedure[F]):
    spec: SurvivalSpec

    @property
    def inputs(self) -> list[Expression]:
        return self.spec.expressions

    @property
    def formulas(self) -> list[Formula]:
        return [self.spec.formula]

    @property
    def strata(self) -> list[Expression]:
        return list(self.spec.strata)

    def frame(self, batch: Batch) -> ModelFrame:
        return self.spec.frame(batch, self.inference.clusters)

    @property
    def cannot_redraw(self) -> str:
        return "would need a model of the baseline hazard and of the censoring"


def tiny_follow_up() -> FollowUp:
    one = np.ones((1, 1))
    return FollowUp(np.array([[1.0, 2.0]]), one, one, np.zeros((1, 1), np.intp), None)
