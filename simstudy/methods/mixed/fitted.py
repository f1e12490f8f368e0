"""A mixed model's fit as a fitted thing."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from simstudy.arrays import Array
from simstudy.design.frame import ModelFrame
from simstudy.expressions import FitReference, Scope, Value, names
from simstudy.inference.dual import Dual
from simstudy.inference.fitted import FittedModel
from simstudy.inference.prediction import DesignRows, coefficient, rows_at, settings_of
from simstudy.inference.satterthwaite import EstimatedCovariance
from simstudy.methods.mixed.covariance import Pattern
from simstudy.methods.mixed.data import MixedData
from simstudy.methods.mixed.generalised.fit import GeneralisedSolution
from simstudy.methods.mixed.linear.fit import LinearSolution
from simstudy.methods.mixed.names import locate
from simstudy.methods.mixed.solution import Solution, pattern_of
from simstudy.methods.mixed.spec import MixedSpec
from simstudy.numerics.linear_algebra import dot, invert, times


@dataclass(frozen=True, kw_only=True)
class MixedFit(FittedModel):
    """`small_sample` is there for Satterthwaite's or Kenward and Roger's degrees of freedom."""

    spec: MixedSpec
    frame: ModelFrame
    data: MixedData
    solution: Solution
    small_sample: EstimatedCovariance | None

    @property
    def coefficients(self) -> slice:
        return slice(0, self.data.x.shape[1])

    @cached_property
    def pattern(self) -> Pattern:
        return pattern_of(self.data)

    @property
    def spreads(self) -> slice:
        return slice(self.coefficients.stop, self.coefficients.stop + self.pattern.size)

    def read(self, reference: FitReference, scope: Scope, theta: Array) -> Value:
        layout, model = self.frame.layouts["mean"], self.spec.model
        if reference.prefix == "coef":
            return Value(self.linear(coefficient(layout, reference.indexed_name), theta))
        if reference.prefix != "fit":
            effects = locate(reference, model.formula, self.frame.layouts)
            return Value(
                self._sd(effects[0], theta) if len(effects) == 1 else self._correlation(effects, theta)
            )
        fixed = replace(model.formula, response=None, random=())
        settings = settings_of(reference, scope, names(*fixed.expressions))
        if reference.name == model.family.estimated[0].name:
            rows = rows_at(layout, settings, scope, self.batch.scope)
            return rows.value(self.linear(rows, theta).through(model.link))
        last = Dual(theta[:, -1:], np.eye(theta.shape[1])[None, -1:])
        return Value(last if self.spec.is_linear else 1 / last)

    def linear(self, rows: DesignRows, theta: Array) -> Dual:
        """The linear predictor with the random effects at 0."""
        dual = replace(rows, x=self.solution.basis.mT @ rows.x).linear(theta, self.coefficients)
        return (
            replace(dual, limit=self.solution.limit)
            if isinstance(self.solution, GeneralisedSolution)
            else dual
        )

    def root(self, theta: Array) -> Array:
        """(B, Q, Q): a square root of the covariance of the formula's own effects."""
        return np.asarray(self.solution.effect_basis @ self.pattern.triangle(theta[:, self.spreads]))

    def _covariance(self, one: int, other: int, theta: Array) -> Dual:
        root, basis, (row, column) = self.root(theta), self.solution.effect_basis, self.pattern.pairs.T
        gradient = np.zeros((len(theta), 1, theta.shape[1]))
        gradient[:, 0, self.spreads] = (
            basis[:, one, row] * root[:, other, column] + basis[:, other, row] * root[:, one, column]
        )
        return Dual(dot(root[:, one], root[:, other])[:, None], gradient)

    def _sd(self, effect: int, theta: Array) -> Dual:
        sd: Dual = self._covariance(effect, effect, theta) ** 0.5
        if isinstance(self.solution, GeneralisedSolution):
            return replace(sd, value=np.where(self.solution.infinite_sd[:, effect, None], np.inf, sd.value))
        return sd

    def _correlation(self, effects: list[int], theta: Array) -> Dual:
        one, other = effects
        found: Dual = self._covariance(one, other, theta) / (self._sd(one, theta) * self._sd(other, theta))
        whole = np.abs(found.value) > 1 - 1e-14  # ±1 but for rounding
        return Dual(np.where(whole, np.sign(found.value), found.value), found.gradient * ~whole[..., None])

    def degrees(self, rule: str, gradient: Array) -> Array:
        """The variance of an estimated variance is taken as known, so that its interval is the normal's."""
        assert self.small_sample is not None
        p = self.coefficients.stop
        besides = dot(times(self.covariance[:, p:, p:], gradient[:, p:]), gradient[:, p:])
        return self.small_sample.degrees(gradient[:, :p], besides)


def fit_mixed(spec: MixedSpec, frame: ModelFrame, data: MixedData, rule: object) -> MixedFit:
    """`rule` is that of the degrees of freedom."""
    found, small_sample = spec.solve(data), None
    covariance, p = found.covariance, data.x.shape[1]
    if isinstance(found, LinearSolution) and rule in ("satterthwaite", "kenward_roger"):
        plain, (size, m) = covariance[:, :p, :p], found.observed.shape[:2]
        halves = (plain / found.variance[:, None, None]) @ found.products[:, 0].reshape(size, p, m * p)
        slopes = (halves.reshape(size, p * m, p) @ plain).reshape(size, p, m, p)
        spread = found.observed if rule == "satterthwaite" else 2 * invert(found.information)[0]
        small_sample = EstimatedCovariance(plain, slopes.swapaxes(1, 2), spread)
        if rule == "kenward_roger":
            covariance = covariance.copy()
            products = found.products.swapaxes(2, 3) / found.variance[:, None, None, None, None]
            covariance[:, :p, :p] = small_sample.adjusted(products)
    count = data.count
    return MixedFit(
        batch=frame.batch,
        theta=found.theta,
        covariance=covariance,
        status=found.status,
        used=None if data.weights is None else 1.0 * (data.weights > 0),
        n_used=count,
        n_parameters=found.rank + found.theta.shape[1] - p,
        residual_df=count - found.rank,
        loglik=found.loglik,
        spec=spec,
        frame=frame,
        data=data,
        solution=found,
        small_sample=small_sample,
    )
