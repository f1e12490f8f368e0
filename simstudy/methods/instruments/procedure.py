"""A linear model with `instruments`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simstudy.arrays import Array
from simstudy.design.formula import Formula
from simstudy.design.frame import ModelFrame, kept_columns, model_frame
from simstudy.draw.batch import Batch
from simstudy.expressions import Expression, FitReference
from simstudy.inference.dual import Dual
from simstudy.inference.estimate import Estimate
from simstudy.inference.uncertainty import Uncertainty
from simstudy.keys import Identity
from simstudy.methods.aliasing import fail_if_involved
from simstudy.methods.describe import describe_model
from simstudy.methods.instruments.fitted import TwoStageFit, two_stage
from simstudy.methods.linear_fit import joint_wald_test, testable
from simstudy.methods.model import ModelProcedure, with_parameters
from simstudy.outcome import Outcome, Status
from simstudy.plan.description import Aims, Description


@dataclass(frozen=True)
class TwoStage(ModelProcedure[TwoStageFit]):
    formula: Formula
    instruments: Formula
    weights: Expression | None

    @property
    def identity(self) -> Identity:
        return Identity(
            "TwoStage",
            inference=self.inference,
            formula=self.formula,
            instruments=self.instruments,
            weights=self.weights,
        )

    @property
    def inputs(self) -> list[Expression]:
        return [
            *self.formula.expressions,
            *self.instruments.expressions,
            *([self.weights] if self.weights else []),
        ]

    @property
    def formulas(self) -> list[Formula]:
        return [self.formula, self.instruments]

    def frame(self, batch: Batch) -> ModelFrame:
        formulas = {"mean": self.formula, "instruments": self.instruments}
        frame = model_frame(
            batch, formulas, {"weights": self.weights} if self.weights else {}, self.inference.clusters
        )
        return frame.refusing((~np.isfinite(frame.response.array), "the response must be a finite number"))

    def fit(self, frame: ModelFrame) -> TwoStageFit:
        return two_stage(frame)

    def default_estimates(self, frame: ModelFrame) -> dict[str, FitReference]:
        return with_parameters(super().default_estimates(frame), ["sd"])

    def nested_test(self, fitted: TwoStageFit, uncertainty: Uncertainty, reduced: Formula) -> Array:
        dropped, basis = ~kept_columns(fitted.layout, reduced, fitted.batch), fitted.basis
        regular = basis + np.eye(basis.shape[1]) * (basis == 0)  # a 0 on the diagonal comes of overflow
        rows = testable(basis[:, dropped], fitted.aliased) @ np.linalg.inv(regular)
        return joint_wald_test(np.pad(rows, ((0, 0), (0, 0), (0, 1))), fitted, self.inference, uncertainty)

    def judge(
        self, outcome: Outcome, fitted: TwoStageFit, estimates: Sequence[Estimate[TwoStageFit]]
    ) -> None:
        outcome.fail(
            fitted.status == Status.SINGULAR,
            Status.SINGULAR,
            "the instruments do not identify every coefficient",
        )
        for row, estimate in enumerate(estimates if fitted.aliased.any() else ()):
            origin = estimate.dual.origin
            turned = Dual(origin.value, origin.gradient[:, :, :-1] @ fitted.basis)
            fail_if_involved(outcome, row, turned, fitted.aliased, fitted.status)

    def describe(self, aims: Aims) -> Description:
        formula, instruments = self.formula.text.strip(), self.instruments.text.strip()
        weights = f"; weights = {self.weights.text}" if self.weights else ""
        subject = f"the linear model {formula} (instruments {instruments}{weights})"
        heading = [formula, f"instruments {instruments}"]
        return describe_model(
            subject, "two-stage least squares", heading, self.inference, self.tests_zero, aims
        )
