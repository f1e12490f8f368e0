"""Expressions of a fit: `coef.x`, `fit.p(x=1)`, and whatever is built from them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from simstudy.arrays import Array
from simstudy.design.matrix import Layout
from simstudy.errors import InputError
from simstudy.expressions import Expression, FitReference, Scope, Value, names, walk
from simstudy.families.links import INVERSE
from simstudy.families.ordinal import Ordinal
from simstudy.inference.dual import Dual
from simstudy.inference.fitted import one_number
from simstudy.inference.monotone import Monotone
from simstudy.inference.prediction import DesignRows, coefficient, rows_at, settings_of
from simstudy.methods.likelihood.ordinal import ordinal_parameters, ordinal_quantity
from simstudy.methods.likelihood.predictor import Predictor
from simstudy.methods.likelihood.problem import Problem
from simstudy.methods.likelihood.spec import ModelSpec
from simstudy.numerics.recession_cone import Limit


def quantity(
    expression: Expression,
    problem: Problem,
    theta: Array,
    limit: Limit | None = None,
    scope: Scope | None = None,
    noise: Callable[[], Array] | None = None,
) -> Dual:
    """One number for each replicate, with its gradient in θ. It is not yet settled at its limit."""
    scope = scope or replace(problem.batch.scope, weights=problem.row_weights)
    dual = Reader(problem, theta, limit, noise).evaluate(expression, scope)
    last = problem.model.predictors[-1]
    if last.link != INVERSE or last.parameter.scale != INVERSE or last.size != 1:
        return dual
    endless = theta[:, last.span] == 0
    if not endless.any() or FitReference("fit", last.parameter.name) not in walk(expression.root):
        return dual
    # An infinite size has no slope, and can give ∞/∞. Two points just inside show the limit.
    observed = problem.model.observed
    step = 1e-7 * endless / (1 + observed.mean(observed.y)) * np.eye(theta.shape[1])[last.span]
    scope = replace(scope, reduce=None)
    near, far = (Reader(problem, theta + k * step, limit, None).evaluate(expression, scope) for k in (1, 2))
    rests = endless & (np.abs(far.value - near.value) < 1e-3 * (1 + np.abs(near.value)))
    value = np.where(rests & np.isnan(dual.value), 2 * near.value - far.value, dual.value)
    gradient = 2 * near.gradient - far.gradient
    gradient = np.where(np.abs(gradient) < 1e-2 * np.abs(near.gradient), 0, gradient)
    return replace(dual, value=value, gradient=np.where(rests[..., None], gradient, dual.gradient))


@dataclass(frozen=True)
class Reader:
    problem: Problem
    theta: Array
    limit: Limit | None
    noise: Callable[[], Array] | None

    def evaluate(self, expression: Expression, scope: Scope) -> Dual:
        return one_number(expression, replace(scope, fitted=self.read), self.theta)

    def read(self, node: FitReference, scope: Scope) -> Value:
        model = self.problem.model
        if isinstance(model.family, Ordinal):
            return self._ordinal(node, scope)
        named = {"fit": node.name, "coef": model.predictors[0].parameter.name}
        name = named.get(node.prefix, node.prefix.removesuffix("_coef"))
        predictors = [each for each in model.predictors if each.parameter.name == name]
        by_category = predictors[0].parameter.rank == 1
        lowest = 0 if node.prefix == "fit" else 1  # the baseline has a probability, but no coefficients
        if by_category and (node.category is None or not lowest <= node.category <= len(predictors)):
            example = "fit.p[0]" if node.prefix == "fit" else f"coef[1].{node.name}"
            raise InputError(
                f"name a category up to {len(predictors)}, as in {example}. Category 0 is the baseline"
            )
        if node.prefix != "fit":
            layout = self.problem.layouts[name]
            if by_category:
                predictor, term = predictors[(node.category or 1) - 1], node.name
            else:
                predictor, term = predictors[0], node.indexed_name
            return Value(self._linear(predictor, coefficient(layout, term)))
        if node.category is not None and not by_category:
            raise InputError(f"fit.{name} is one number, so it takes no index")
        rows = self._rows(node, scope, self.problem.layouts.get(name), predictors[0])
        linear = [self._linear(each, rows) for each in predictors]
        if not by_category:
            return rows.value(self._natural(linear[0], predictors[0]))
        # p_k = 1/Σ exp(η_j − η_k). The differences are linear, so they have the right limits.
        linear.insert(0, linear[0] * 0.0)
        chosen = linear.pop(node.category or 0)
        odds = [np.exp(other - chosen) for other in linear]
        share = 1.0 / (reduce(np.add, odds) + 1.0)
        beaten = reduce(np.logical_or, (np.isinf(each.value) for each in odds))
        return rows.value(replace(share, value=np.where(beaten, 0.0, share.value)))

    def _ordinal(self, node: FitReference, scope: Scope) -> Value:
        model, layout = self.problem.model, self.problem.layouts["location"]
        main = model.predictors[0]
        if node.prefix != "fit":
            if not layout.columns[layout.position(node.indexed_name)]:
                raise InputError("an ordinal model has fit.thresholds[k] in place of an intercept")
            return Value(self._linear(main, coefficient(layout, node.indexed_name)))
        rows = self._rows(node, scope, layout, main)
        eta, intercept = (self._linear(main, each) for each in (rows, coefficient(layout, "Intercept")))
        found = ordinal_quantity(node, model, self.theta, eta, intercept)
        return Value(found) if node.name == "thresholds" else rows.value(found)

    def _rows(
        self, node: FitReference, scope: Scope, layout: Layout | None, predictor: Predictor
    ) -> DesignRows:
        formulas = [each.formula for each in self.problem.layouts.values()]
        settings = settings_of(
            node, scope, names(*(e for f in formulas for e in f.expressions if e is not f.response))
        )
        if layout is None:
            held = None if predictor.size else predictor.offset
            return DesignRows(predictor.design, held, held is not None and held.shape[1] > 1)
        return rows_at(layout, settings, scope, self.problem.batch.scope)

    def _linear(self, predictor: Predictor, rows: DesignRows) -> Dual:
        """The design is in the formula's own coordinates, which θ may not be."""
        rows = (
            rows if predictor.basis is None else replace(rows, x=predictor.basis.transpose(0, 2, 1) @ rows.x)
        )
        return replace(rows.linear(self.theta, predictor.span), limit=self.limit, noise=self.noise)

    def _unit(self, predictor: Predictor) -> Array:
        """The typical size of a predictor, which for the identity or the inverse of a mean is the data's."""
        observed = self.problem.model.observed
        if predictor.parameter.domain.upper == 1:
            return np.ones(1)
        mean = observed.mean(observed.y)
        return np.abs(predictor.link.forward(np.where(mean > 0, mean, 1)))

    def _natural(self, linear: Dual, predictor: Predictor) -> Dual:
        parameter, edges = predictor.parameter, predictor.edges
        lowest, highest = parameter.bounds if predictor.link is parameter.scale else (-np.inf, np.inf)
        for edge, inwards in edges:
            lowest, highest = (edge, highest) if inwards > 0 else (lowest, edge)
            # An estimate against the edge is there only to within rounding, and is put on it.
            if self.limit is not None:  # only a nonregular fit can be there
                on = np.abs(linear.settled().value - edge) < 1e-9 * self._unit(predictor)
                gradient = np.where(on[..., None], 0, linear.gradient)
                linear = replace(linear, value=np.where(on, edge, linear.value), gradient=gradient)
        if np.isfinite([lowest, highest]).any():
            linear = replace(linear, monotone=Monotone(linear, bounds=(lowest, highest)))
        return linear.through(predictor.link)


def default_references(model: ModelSpec, problem: Problem) -> dict[str, FitReference]:
    """Each formula's coefficients, and each estimated parameter that is the same in all rows."""
    if isinstance(model.family, Ordinal):
        return ordinal_parameters(problem)
    found: dict[str, FitReference] = {}
    first, width = model.family.estimated[0], len(problem.model.main)
    for parameter in model.family.estimated:
        name, layout = parameter.name, problem.layouts.get(parameter.name)
        if name in model.hold:
            continue
        if layout is None or (layout.is_constant and not layout.formula.offsets):
            label = f"fit.{name}" if name in found else name
            for k in range(width + 1) if parameter.rank else [None]:
                found[label if k is None else f"{label}[{k}]"] = FitReference("fit", name, k)
            if layout is None or (parameter is first and model.link.name == "identity"):
                continue
        prefix = "coef" if parameter is first else f"{name}_coef"
        for k in range(1, width + 1) if parameter.rank else [None]:
            start = f"coef[{k}]." if k else "" if parameter is first else f"{prefix}."
            found |= {start + each: FitReference(prefix, each, k) for each in layout.names}
    return found
