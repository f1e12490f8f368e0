"""Expressions of a fit: `coef.x`, `fit.p(x=1)`, and whatever is built from them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from simstudy.arrays import Array
from simstudy.design.matrix import Layout, variables_of
from simstudy.errors import InputError, at, unknown
from simstudy.expressions import Expression, FitReference, Scope, Value, evaluate, names, walk
from simstudy.families.links import INVERSE
from simstudy.inference.averaging import Averages
from simstudy.inference.dual import Dual
from simstudy.inference.monotone import Monotone
from simstudy.methods.likelihood.predictor import Predictor
from simstudy.methods.likelihood.problem import Problem, offset_of
from simstudy.numerics.recession_cone import Limit


def quantity(
    expression: Expression,
    problem: Problem,
    theta: Array,
    limit: Limit | None = None,
    averages: Averages | None = None,
    noise: Callable[[], Array] | None = None,
) -> Dual:
    """One number for each replicate, with its gradient in θ. It is not yet settled at its limit."""
    dual = _evaluate(expression, _Reader(problem, theta, limit, noise), averages)
    last = problem.model.predictors[-1]
    if last.link != INVERSE or last.parameter.scale != INVERSE or last.size != 1:
        return dual
    endless = theta[:, last.span] == 0
    if not endless.any() or FitReference("fit", last.parameter.name) not in walk(expression.root):
        return dual
    # An infinite size has no slope, and can give ∞/∞. Two points just inside show the limit.
    observed = problem.model.observed
    step = 1e-7 * endless / (1 + observed.mean(observed.y)) * np.eye(theta.shape[1])[last.span]
    near, far = (_evaluate(expression, _Reader(problem, theta + k * step, limit, None), None) for k in (1, 2))
    rests = endless & (np.abs(far.value - near.value) < 1e-3 * (1 + np.abs(near.value)))
    value = np.where(rests & np.isnan(dual.value), 2 * near.value - far.value, dual.value)
    gradient = 2 * near.gradient - far.gradient
    gradient = np.where(np.abs(gradient) < 1e-2 * np.abs(near.gradient), 0, gradient)
    return replace(dual, value=value, gradient=np.where(rests[..., None], gradient, dual.gradient))


def _evaluate(expression: Expression, reader: "_Reader", averages: Averages | None) -> Dual:
    problem = reader.problem
    scope = replace(problem.scope, weights=problem.row_weights, fitted=reader.read, reduce=averages)
    with at(expression.place):
        value = evaluate(expression.root, scope)
        if value.column:
            raise InputError(
                f'"{expression.text}" differs from row to row. Set every covariate, as in fit.NAME(x=1), '
                "or average over the rows with mean(...)"
            )
        if not isinstance(value.array, Dual):
            raise InputError(f'"{expression.text}" names nothing fitted in this scenario')
        return value.array


@dataclass(frozen=True)
class _Reader:
    problem: Problem
    theta: Array
    limit: Limit | None
    noise: Callable[[], Array] | None

    def read(self, node: FitReference, scope: Scope) -> Value:
        model = self.problem.model
        main = model.predictors[0].parameter.name
        name = (
            node.name
            if node.prefix == "fit"
            else main
            if node.prefix == "coef"
            else node.prefix.removesuffix("_coef")
        )
        predictors = [each for each in model.predictors if each.parameter.name == name]
        by_category = predictors[0].parameter.rank == 1
        if by_category and not (node.prefix != "fit") <= (
            -1 if node.category is None else node.category
        ) <= len(predictors):
            example = "fit.p[0]" if node.prefix == "fit" else f"coef[1].{node.name}"
            raise InputError(
                f"name a category up to {len(predictors)}, as in {example}. Category 0 is the baseline"
            )
        if node.prefix != "fit":
            layout = self.problem.layouts[name]
            element = f"[{node.category}]" if node.category is not None and not by_category else ""
            row = np.eye(len(layout.columns))[None, :, layout.position(node.name + element), None]
            return Value(self._linear(predictors[(node.category or 1) - 1 if by_category else 0], row, None))
        if node.category is not None and not by_category:
            raise InputError(f"fit.{name} is one number, so it takes no index")
        x, offset, column = self._rows(node, scope, self.problem.layouts.get(name), predictors[0])
        linear = [self._linear(each, x, offset) for each in predictors]
        if not by_category:
            return Value(self._natural(linear[0], predictors[0]), column)
        # p_k = 1/Σ exp(η_j − η_k). The differences are linear, so they have the right limits.
        linear.insert(0, linear[0] * 0.0)
        chosen = linear.pop(node.category or 0)
        odds = [np.exp(other - chosen) for other in linear]
        share = 1.0 / (reduce(np.add, odds) + 1.0)
        beaten = reduce(np.logical_or, (np.isinf(each.value) for each in odds))
        return Value(replace(share, value=np.where(beaten, 0.0, share.value)), column)

    def _rows(
        self, node: FitReference, scope: Scope, layout: Layout | None, predictor: Predictor
    ) -> tuple[Array, Array | None, bool]:
        """The design and the offset at the covariates asked for, and whether they vary by row."""
        used = names(
            *(
                e
                for each in self.problem.layouts.values()
                for e in each.formula.expressions
                if e is not each.formula.response
            )
        )
        settings = {}
        for name, argument in node.covariates:
            if name not in used:
                raise InputError(f"the model has no such covariate: {unknown('name', name, used)}")
            settings[name] = evaluate(argument, replace(scope, fitted=None))
        if layout is None:
            held = predictor.offset
            return predictor.design, held, held is not None and held.shape[1] > 1
        data = self.problem.scope
        changed = Scope({**data.values, **settings}, observed=data)
        values, offset = variables_of(layout.formula, changed), offset_of(layout.formula, changed)
        for variable, value in values.items():
            levels = layout.levels.get(variable)
            if levels is None and value.is_text:
                raise InputError(f"{variable.label} is a number, not a text")
            if levels is not None and not value.column and not np.isin(value.array, levels).all():
                raise InputError(
                    f"{variable.label} has no level {value.array.flat[0]}. "
                    f"It has: {', '.join(map(str, levels))}"
                )
        column = any(value.column for value in (*values.values(), *([offset] if offset else [])))
        return layout.matrix(values), offset.array if offset else None, column

    def _linear(self, predictor: Predictor, x: Array, offset: Array | None) -> Dual:
        """θ[span]·x + offset, for a (B|1, k, n|1) design in the formula's own coordinates."""
        x = x if predictor.basis is None else predictor.basis.transpose(0, 2, 1) @ x
        gradient = np.zeros((len(x), x.shape[2], self.theta.shape[1]))
        gradient[:, :, predictor.span] = x.transpose(0, 2, 1)
        value = np.einsum("...k,...kn->...n", self.theta[:, predictor.span], x)
        return Dual(value if offset is None else value + offset, gradient, True, self.limit, noise=self.noise)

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
            if self.limit is not None:  # only the fits that needed care can be there
                on = np.abs(linear.settled().value - edge) < 1e-9 * self._unit(predictor)
                gradient = np.where(on[..., None], 0, linear.gradient)
                linear = replace(linear, value=np.where(on, edge, linear.value), gradient=gradient)
        if np.isfinite([lowest, highest]).any():
            linear = replace(linear, monotone=Monotone(linear, bounds=(lowest, highest)))
        return linear.through(predictor.link)
