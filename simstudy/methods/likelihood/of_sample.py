"""One estimand's likelihood on one data set, at any value: see `SampleLikelihood`."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from simstudy.arrays import Array
from simstudy.expressions import Expression
from simstudy.inference.curve import likelihood_kind
from simstudy.inference.reference import critical_value
from simstudy.keys import Identity
from simstudy.methods.capabilities import NoCurve
from simstudy.methods.likelihood import textbook_searches
from simstudy.methods.likelihood.curve import BATCH_ROWS, profile_of, profiled_at, span_of
from simstudy.methods.likelihood.problem import Problem
from simstudy.methods.likelihood.profile import Profile
from simstudy.methods.likelihood.profile_interval import profile_limits
from simstudy.methods.likelihood.row_models import RowModels
from simstudy.methods.likelihood.spec import ModelSpec
from simstudy.methods.likelihood.surface import surface_of
from simstudy.methods.sample_likelihood import NewtonStep, Surface, Trace

_REACH = 3.4  # the curve runs until the likelihood has fallen to 0.3% of its maximum
# Of the span. The profile has ten digits, which leaves its second differences about five.
_DIFFERENCE = 1e-4


class LikelihoodOfSample:
    def __init__(
        self, spec: ModelSpec, problem: Problem, estimates: Mapping[str, Expression], estimand: str
    ) -> None:
        self._spec, self._problem, self._estimates, self._estimand = spec, problem, estimates, estimand
        self._profiles: dict[int, Profile] = {}
        self.response = spec.response

    @property
    def identity(self) -> Identity:
        model = self._spec if self._problem.model.penalised else replace(self._spec, estimator="ml")
        return Identity("LikelihoodOfSample", model=model, estimate=self._estimates[self._estimand])

    def _profile(self, values: int = 1) -> Profile:
        """Many values at once go as a batch of copies of the data, unless that would be large."""
        copies = min(values, BATCH_ROWS // self._problem.batch.rows + 1)
        if copies not in self._profiles:
            self._profiles[copies] = profile_of(self._problem, self._estimates[self._estimand], copies)
        return self._profiles[copies]

    @property
    def estimate(self) -> float:
        return float(self._profile().estimated.value[0])

    @property
    def kind(self) -> str:
        model = self._profile().model
        return likelihood_kind(model.penalised, profiled=model.rank()[0] > 1)

    @cached_property
    def span(self) -> tuple[float, float]:
        low, high = span_of(self._profile(), _REACH)
        if not 0 < high - low < np.inf:
            raise NoCurve(f"these data say nothing of {self._estimand}")
        return low, high

    def interval(self, level: float) -> tuple[float, float, float]:
        critical = critical_value(level, None)
        lower, upper = profile_limits(self._profile().estimated, critical)
        return float(lower[0]), float(upper[0]), -float(critical[0] ** 2) / 2

    def _loglik(self, values: Array) -> Array:
        return -profiled_at(self._profile(len(values)), values)[0] / 2

    def _around(self, values: Array) -> tuple[Array, Array, Array, Array]:
        """The log-likelihood, its first two derivatives, and the parameters."""
        h = _DIFFERENCE * (self.span[1] - self.span[0])
        # An estimate on the boundary is no point of the profile, so its neighbour stands in.
        top = np.abs(values - self.estimate) < 1e-5 * h
        deviance, theta = profiled_at(
            self._profile(3 * len(values)), np.concatenate([values - h, values, values + h])
        )
        (below, here, above), (before, own, after) = np.split(-deviance / 2, 3), np.split(theta, 3)
        beside = np.where(np.isfinite(above)[:, None], after, before)
        theta = np.where(np.isfinite(here)[:, None], own, np.where(top[:, None], beside, np.nan))
        here = np.where(top, 0, here)
        score = (above - below) / (2 * h)
        one_sided = np.where(np.isfinite(above), above - here, here - below) / h
        score = np.where(np.isfinite(score), np.where(top, 0, score), one_sided)
        return here, score, (above - 2 * here + below) / h**2, theta

    def trace(self, values: Array) -> Trace:
        loglik, score, _, theta = self._around(values)
        estimated = self._profile().estimated
        quadratic = -(((values - self.estimate) / estimated.se[0]) ** 2) / 2
        regular = 0 < estimated.se[0] < np.inf
        models = RowModels(estimated.fitted.problem.take(np.zeros(len(values), np.intp)), theta)
        return Trace(loglik, score, quadratic if regular else values * np.nan, models)

    def grid_search(self) -> list[tuple[Array, Array]]:
        return textbook_searches.grid_search(self._loglik, *self.span)

    def newton_steps(self) -> list[NewtonStep]:
        if not self._profile().regular[0]:
            return []
        return textbook_searches.newton_steps(
            lambda value: [float(each[0]) for each in self._around(np.array([value]))[:3]],
            self.span[0] + 0.1 * (self.estimate - self.span[0]),
            *self.span,
        )

    def surface(self) -> Surface:
        fit = self._profile().estimated.fitted.fit
        return surface_of(self._problem, fit, self._estimates, self._estimand)
