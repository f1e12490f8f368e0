"""One estimand under one fit: what every interval and test starts from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simstudy.arrays import Array
from simstudy.errors import InputError
from simstudy.expressions import Call, Expression, Fitted, Literal, Node, names, walk
from simstudy.fit.dual import Dual, Route
from simstudy.fit.fitted import Fit
from simstudy.fit.problem import Problem
from simstudy.fit.quantity import quantity
from simstudy.fit.uncertainty import Uncertainty, cluster_sums


@dataclass(frozen=True)
class Estimated:
    """`df` is None where the reference is normal. A `population` truth is not the sample's own."""

    expression: Expression
    problem: Problem
    fit: Fit
    uncertainty: Uncertainty
    df: Array | None
    population: bool

    @cached_property
    def dual(self) -> Dual:
        return quantity(self.expression, self.problem, self.uncertainty.theta, self.fit.limit).settled()

    @cached_property
    def estimate(self) -> Array:
        return np.broadcast_to(self.dual.value[:, 0], self.fit.model.size)

    @cached_property
    def averaging_variance(self) -> Array:
        """What an average over redrawn rows adds to the variance, where the truth is the population's."""
        problem, influence = self.problem, self.dual.influence
        formulas = [layout.formula for layout in problem.layouts.values()]
        read = names(
            self.expression, *(e for each in formulas for e in each.expressions if e is not each.response)
        )
        if (
            influence is None
            or not self.population
            or not (problem.batch.redrawn - problem.batch.superpopulation) & set(read)
        ):
            return np.zeros(1)
        if problem.clusters is not None:
            influence = cluster_sums(influence[:, None], problem.clusters)[:, 0]
        variance: Array = (influence**2).sum(axis=1)
        return variance

    @cached_property
    def se(self) -> Array:
        se = np.sqrt(self.uncertainty.variance(self.dual) + self.averaging_variance)
        return np.where(np.isfinite(self.estimate), se, np.inf)

    def route(self, needed_by: str) -> Route:
        """The estimate as a monotone function of one linear predictor, which some intervals need."""
        if self.dual.path is None:
            raise InputError(
                f"{self.expression.place}: {needed_by} needs a monotone function of one parameter, "
                f'such as fit.p or exp(coef.x), but this is "{self.expression.text}". '
                "Use wald, profile or bootstrap"
            )
        return self.dual.path

    def on_link_scale(self, route: Route) -> tuple[Array, Array]:
        """The route's linear predictor in the limit, and its standard error."""
        value = route.origin.settled().value[:, 0]
        return value, np.where(np.isfinite(value), np.sqrt(self.uncertainty.variance(route.origin)), np.inf)

    def at(self, theta: Array) -> Array:
        """The expression's value at other parameters."""
        return quantity(self.expression, self.problem, theta).value[:, 0]

    def widened(self, lower: Array, upper: Array, critical: Array) -> tuple[Array, Array]:
        """Limits that took the covariates as given, with the averaging's variance added in quadrature."""
        if not self.averaging_variance.any():
            return lower, upper
        extra, estimate = critical**2 * self.averaging_variance, self.estimate
        wide = (
            estimate - np.sqrt((estimate - lower) ** 2 + extra),
            estimate + np.sqrt((upper - estimate) ** 2 + extra),
        )
        return np.where(np.isfinite(estimate), wide[0], lower), np.where(
            np.isfinite(estimate), wide[1], upper
        )


def from_link_scale(route: Route, lower: Array, upper: Array) -> tuple[Array, Array]:
    ends = route.forward(np.clip(np.column_stack([lower, upper]), *route.bounds))
    return ends.min(axis=1), ends.max(axis=1)


def tests_zero(node: Node) -> bool:
    """Whether an estimate is a coefficient or a difference, for which h0 is 0 unless stated."""
    match node:
        case Fitted():
            return node.prefix != "fit"
        case Call("-" | "mean" | "sum", (inner,)):
            return tests_zero(inner)
        case Call("/", (top, bottom)):
            return tests_zero(top) and not _is_fitted(bottom)
        case Call("*", (left, right)):
            return _is_fitted(left) != _is_fitted(right) and (tests_zero(left) or tests_zero(right))
        case Call("+", terms) if all(map(_is_fitted, terms)):
            return all(map(tests_zero, terms)) or len(set(map(_is_negated, terms))) == 2
    return False


def _is_fitted(node: Node) -> bool:
    return any(isinstance(each, Fitted) for each in walk(node))


def _is_negated(node: Node) -> bool:
    match node:
        case Call("*", (Literal(float() as factor), _)):
            return factor < 0
    return isinstance(node, Call) and node.function == "-"
