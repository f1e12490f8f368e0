"""One estimand under one fit: what every interval and test starts from."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from simstudy.arrays import Array, any_in_row, pick, tidied
from simstudy.errors import InputError
from simstudy.expressions import Call, Expression, FitReference, Literal, Node, names, walk
from simstudy.inference.averaging import Averages, dependence, given_the_design, squares
from simstudy.inference.dual import Dual
from simstudy.inference.monotone import Monotone
from simstudy.methods.likelihood.fit import Fit
from simstudy.methods.likelihood.problem import Problem
from simstudy.methods.likelihood.quantity import quantity
from simstudy.methods.likelihood.uncertainty import Uncertainty, row_influences
from simstudy.numerics.linear_algebra import dot
from simstudy.study.plan import BuiltIn


@dataclass(frozen=True)
class Estimated:
    """`df` is None where the reference is normal. A `population` truth is not the sample's own."""

    expression: Expression
    problem: Problem
    fit: Fit
    uncertainty: Uncertainty
    df: Array | None
    population: bool
    procedure: BuiltIn
    averages: Averages = field(default_factory=Averages)

    def _evaluate(self, averages: Averages) -> Dual:
        fit, theta = self.fit, self.uncertainty.theta  # a closure over self would keep the batch in a cycle
        return quantity(self.expression, self.problem, theta, fit.limit, averages, lambda: fit.noise)

    @cached_property
    def dual(self) -> Dual:
        return self._evaluate(self.averages).settled()

    @cached_property
    def variance(self) -> Array:
        """With the covariates taken as given."""
        return self.uncertainty.variance(self.dual)

    @cached_property
    def estimate(self) -> Array:
        return self._without_noise(self.dual, self.variance)

    def _without_noise(self, dual: Dual, variance: Array) -> Array:
        """With a standard error of 0, a slope of 1e-16 would reject 0. So it becomes the 0 that it is."""
        value = np.broadcast_to(dual.value[:, 0], self.fit.model.size)
        if len(exact := np.flatnonzero((variance == 0) & np.isfinite(value) & (value != 0))):
            noise = dot(np.abs(pick(dual.gradient, exact)[:, 0]), self.fit.rounding(exact))
            value = value.copy()
            value[exact] = tidied(value[exact], noise)
        return value

    @cached_property
    def averaging_variance(self) -> Array:
        """What averaging over redrawn rows adds to the variance, where the truth is the population's."""
        problem, value, batch = self.problem, self.dual.value, self.problem.batch
        spec, robust = self.procedure.model, self.procedure.se != "model"
        covariates = names(*(each for each in spec.expressions if each is not spec.formula.response))
        read = [*names(self.expression), *covariates]
        redrawn = batch.redrawn - batch.superpopulation
        if not self.population or not redrawn & set(read):
            return np.zeros(1)
        influence = self.averages.influence(value, self._evaluate, problem.row_weights)
        if influence is None:
            return np.zeros(1)
        influence = given_the_design(influence, batch, read)
        # Any column besides the covariates may be related to the response.
        reads_response = bool(redrawn.intersection(names(self.expression)).difference(covariates))
        # How the response was drawn is for the method to allow for, or not.
        others = [name for name in read if name in covariates or name not in names(spec.formula.response)]
        clusters = problem.clusters
        if not (robust or reads_response):  # under the model, the two parts are uncorrelated
            return np.asarray(squares(influence, None) + dependence(influence, batch, others, None))
        through_fit = row_influences(self.fit, self.dual.gradient[:, 0])
        whole = influence + through_fit
        extra = squares(whole, clusters) - (squares(through_fit, clusters) if robust else self.variance)
        extra += dependence(whole if reads_response else influence, batch, others, clusters)
        extra = np.maximum(extra, -self.variance)
        return np.where(any_in_row(influence), extra, 0)  # an average of equal values adds nothing

    @cached_property
    def se(self) -> Array:
        return np.where(np.isfinite(self.estimate), np.sqrt(self.variance + self.averaging_variance), np.inf)

    @property
    def share_given_covariates(self) -> Array:
        """The share of the variance that a statistic which conditions on the covariates allows for."""
        if not self.averaging_variance.any():
            return np.ones(1)
        return np.asarray(np.nan_to_num(1 - self.averaging_variance / self.se**2, nan=1))

    def monotone(self, needed_by: str) -> Monotone:
        """The estimate as a monotone function of one linear predictor, which some intervals need."""
        if self.dual.path is None:
            raise InputError(
                f"{self.expression.place}: {needed_by} needs a monotone function of one parameter, "
                f'such as fit.p or exp(coef.x), but this is "{self.expression.text}". '
                "Use wald, profile or bootstrap"
            )
        return self.dual.path

    def on_link_scale(self, monotone: Monotone) -> tuple[Array, Array]:
        """The route's linear predictor in the limit, and its standard error."""
        variance = self.uncertainty.variance(monotone.origin)
        value = self._without_noise(monotone.origin.settled(), variance)
        return value, np.where(np.isfinite(value), np.sqrt(variance), np.inf)

    def at(self, theta: Array) -> Dual:
        """The expression at other parameters."""
        return quantity(self.expression, self.problem, theta)

    def widened(self, lower: Array, upper: Array, critical: Array) -> tuple[Array, Array]:
        """Limits that took the covariates as given, with the averaging's variance added in quadrature."""
        if not self.averaging_variance.any():
            return lower, upper
        extra, estimate = critical**2 * self.averaging_variance, self.estimate
        lower, upper = (
            np.where(
                np.isfinite(estimate),
                estimate + side * np.sqrt(np.maximum((end - estimate) ** 2 + extra, 0)),
                end,
            )
            for side, end in ((-1, lower), (1, upper))
        )
        return lower, upper


def from_link_scale(monotone: Monotone, lower: Array, upper: Array) -> tuple[Array, Array]:
    ends = monotone.forward(np.clip(np.column_stack([lower, upper]), *monotone.bounds))
    return ends.min(axis=1), ends.max(axis=1)


def tests_zero(node: Node) -> bool:
    """Whether an estimate is a coefficient or a difference, for which h0 is 0 unless stated."""
    match node:
        case FitReference():
            return node.prefix != "fit"
        case Call("-" | "mean" | "sum", (inner,)):
            return tests_zero(inner)
        case Call("/", (top, bottom)):
            return tests_zero(top) and not is_fitted(bottom)
        case Call("*", (left, right)):
            return is_fitted(left) != is_fitted(right) and (tests_zero(left) or tests_zero(right))
        case Call("+", terms) if all(map(is_fitted, terms)):
            return all(map(tests_zero, terms)) or len(set(map(_is_negated, terms))) == 2
    return False


def is_fitted(node: Node) -> bool:
    return any(isinstance(each, FitReference) for each in walk(node))


def _is_negated(node: Node) -> bool:
    match node:
        case Call("*", (Literal(float() as factor), _)):
            return factor < 0
    return isinstance(node, Call) and node.function == "-"
