"""One estimand under one fit, with its standard error: what every interval and test starts from."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

from simstudy.arrays import Array, pick, tidied
from simstudy.expressions import Expression, names
from simstudy.inference.averaging import Averages
from simstudy.inference.dual import Dual
from simstudy.inference.fitted import FittedModel
from simstudy.inference.settings import Inference
from simstudy.inference.uncertainty import Uncertainty, reference_df
from simstudy.inference.wald import Limits
from simstudy.numerics.linear_algebra import dot

F = TypeVar("F", bound=FittedModel)


@dataclass(frozen=True)
class Estimate(Generic[F]):
    """`through_steps` (B, n) are the rows' influences on it by way of the fits of earlier steps."""

    expression: Expression
    fitted: F
    inference: Inference
    uncertainty: Uncertainty
    through_steps: Array | None = None
    averages: Averages = field(default_factory=Averages)

    def _evaluate(self, averages: Averages) -> Dual:
        fitted = self.fitted
        return fitted.evaluate(
            self.expression, fitted.scope(averages, self.inference.after_steps), fitted.theta
        )

    @cached_property
    def dual(self) -> Dual:
        return self._evaluate(self.averages).settled()

    @property
    def gradient(self) -> Array:
        return self.dual.gradient[:, 0]

    @cached_property
    def _delta_variance(self) -> Array:
        return self.uncertainty.variance(self.gradient)

    @cached_property
    def value(self) -> Array:
        return self.without_noise(self.dual, self._delta_variance)

    def without_noise(self, dual: Dual, variance: Array) -> Array:
        """With a standard error of 0, a slope of 1e-16 would reject 0. So it becomes the 0 that it is."""
        value = np.broadcast_to(dual.value[:, 0], len(self.fitted.status))
        if len(exact := np.flatnonzero((variance == 0) & np.isfinite(value) & (value != 0))):
            noise = dot(np.abs(pick(dual.gradient, exact)[:, 0]), self.fitted.rounding(exact))
            value = value.copy()
            value[exact] = tidied(value[exact], noise)
        return value

    @cached_property
    def variance(self) -> Array:
        """The delta method's, or that of the stacked equations (Stefanski and Boos 2002)."""
        if self.inference.without_formula(self.expression):
            return np.full(1, np.nan)
        averaging = self.inference.includes_averaging(self.expression)
        if self.inference.resampled or (not averaging and self.through_steps is None):
            return self._delta_variance
        robust = self.uncertainty.sandwich or self.fitted.sandwich("stacked", [])
        further = np.zeros((1, 1)) if self.through_steps is None else self.through_steps
        if averaging:
            weights = self.fitted.scope(all_rows=self.inference.after_steps).weights
            # In sum(y) / n, the number of rows moves with the sum.
            by_cluster = len(robust.groupings) == 1 and "n" not in names(self.expression)
            clusters = robust.groupings[0][0] if by_cluster else None
            own = self.averages.influence(self._evaluate, weights, clusters)
            further = own if self.through_steps is None else own + further
        return np.where(self.fitted.residual_df > 0, robust.variance(self.gradient, further), np.nan)

    @cached_property
    def se(self) -> Array:
        return np.where(np.isfinite(self.value), np.sqrt(self.variance), np.inf)

    @cached_property
    def df(self) -> Array | None:
        return reference_df(self.fitted, self.inference, self.uncertainty, self.gradient)

    def wald_interval(self, level: float) -> Limits:
        return self.inference.scale_of(self.expression).interval(self.value, self.se, self.df, level)

    def wald_p_value(self, h0: Array) -> Array:
        return self.inference.scale_of(self.expression).p_value(self.value, self.se, self.df, h0)
