"""Pearson's and Spearman's correlations. Each is tested against 0 by t = r·√((n − 2)/(1 − r²))."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from simstudy.arrays import Array
from simstudy.design.frame import ModelFrame
from simstudy.design.matrix import ordered_column
from simstudy.draw.batch import Batch
from simstudy.errors import InputError
from simstudy.expressions import FitReference, Scope, Value
from simstudy.expressions.statistics import cor, rank
from simstudy.inference.estimate import Estimate
from simstudy.inference.fitted import FittedModel
from simstudy.inference.prediction import last_parameter
from simstudy.inference.reference import two_sided
from simstudy.inference.wald import Limits, wald_interval
from simstudy.methods.classical.estimator import Estimator
from simstudy.methods.classical.samples import sample_frame
from simstudy.outcome import Outcome, Status

CORRELATION = FitReference("fit", "correlation")
_PERFECT = 1 - 1e-15  # which only rounding keeps from 1


@dataclass(frozen=True, kw_only=True)
class CorrelationFit(FittedModel):
    """θ is r. Fisher's (1921) z = atanh r has the (B,) standard error `z_se`, which is NaN for Spearman's."""

    z_se: Array

    def read(self, reference: FitReference, scope: Scope, theta: Array) -> Value:
        if reference != CORRELATION:
            raise InputError("this method estimates fit.correlation, and nothing else")
        return Value(last_parameter(theta))


@dataclass(frozen=True)
class Correlation(Estimator[CorrelationFit]):
    """Any function of the correlation has the delta method's standard error, interval and test."""

    @property
    def tests_zero(self) -> Collection[str]:
        return [name for name, each in self.estimates.items() if each.root == CORRELATION]

    def frame(self, batch: Batch) -> ModelFrame:
        frame = sample_frame(batch, self.formula, ranked=self.name == "spearman")
        if self.name == "spearman":
            ordered = {each: ordered_column(each.expression, batch.scope) for each in frame.variables["y"]}
            return replace(frame, variables={"y": ordered})
        for variable, value in frame.variables["y"].items():
            if value.is_text:
                raise InputError(f"{self.formula.place}: {variable.label} is text, so it has no correlation")
        return frame

    def fit(self, frame: ModelFrame) -> CorrelationFit:
        n, shape = frame.count, (frame.batch.size, frame.batch.rows)
        sides = [
            Value(np.broadcast_to(each.array, shape), True)
            for each in (frame.response, *frame.variables["y"].values())
        ]
        y, x = (rank(each, frame.used) if self.name == "spearman" else each for each in sides)
        r = cor(x, y, frame.used).array
        r = np.where(np.abs(r) >= _PERFECT, np.sign(r), r)
        z_se = np.where((n > 3) & (self.name == "pearson"), (n - 3) ** -0.5, np.nan)
        return CorrelationFit(
            batch=frame.batch,
            theta=r,
            covariance=(((1 - r * r) * z_se[:, None]) ** 2)[:, :, None],
            status=np.select([np.isnan(r[:, 0]), np.abs(r[:, 0]) == 1], [Status.SINGULAR, Status.BOUNDARY]),
            used=frame.used,
            n_used=n,
            n_parameters=np.full(1, np.nan),
            residual_df=n - 2,
            loglik=np.full(1, np.nan),
            gaps=((n < 3, "two rows give no test"),),
            z_se=z_se,
        )

    def interval(self, estimate: Estimate[CorrelationFit], level: float) -> Limits:
        if estimate.expression.root != CORRELATION:
            return super().interval(estimate, level)
        r = estimate.value
        lower, upper = (
            np.tanh(np.arctanh(r) + end) for end in wald_interval(0 * r, estimate.fitted.z_se, None, level)
        )
        return lower, upper

    def test(self, estimate: Estimate[CorrelationFit], h0: Array) -> Array:
        if estimate.expression.root != CORRELATION:
            return super().test(estimate, h0)
        r, fitted = estimate.value, estimate.fitted
        df, z = fitted.residual_df, np.where(r == h0, 0, np.arctanh(r) - np.arctanh(h0)) / fitted.z_se
        return np.where(h0 == 0, two_sided(r * np.sqrt(df / (1 - r * r)), df), two_sided(z, None))

    def judge(
        self, outcome: Outcome, fitted: CorrelationFit, estimates: Sequence[Estimate[CorrelationFit]]
    ) -> None:
        for row in range(len(estimates) if self.inference.interval != "wald" else 0):
            untested = np.isnan(outcome.numbers["p_value"][row]) & (fitted.n_used > 2)
            if self.name == "spearman" and outcome.estimands[row] in self.tests_zero:
                outcome.note(untested, "only 0 can be tested without se: bootstrap", row)
            elif self.name == "pearson":
                outcome.note(fitted.n_used == 3, "three rows give no standard error or interval", row)
        outcome.fail(fitted.status == Status.SINGULAR, Status.SINGULAR, "one of the two columns is constant")

    @property
    def words(self) -> tuple[str, dict[str, str]]:
        name = "Spearman's rank correlation" if self.name == "spearman" else "Pearson's correlation"
        if self.inference.interval == "wald":  # from the bootstrap's standard error
            return name, {"test": "Wald tests"}
        details = {"test": "a two-sided t test of no correlation on n - 2 degrees of freedom"}
        if self.name == "spearman":
            return name, details
        others = " (Wald intervals for functions of it)" if len(self.tests_zero) < len(self.estimates) else ""
        return name, details | {"interval": f"Fisher's z intervals{others}"}
