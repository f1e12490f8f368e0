"""The likelihood of one data set over two of its parameters, maximised over any others."""

from collections.abc import Mapping

import numpy as np

from simstudy.arrays import Array
from simstudy.expressions import Expression
from simstudy.methods.capabilities import NoCurve
from simstudy.methods.likelihood.fit import Fit
from simstudy.methods.likelihood.problem import Problem
from simstudy.methods.likelihood.quantity import quantity
from simstudy.methods.sample_likelihood import Surface
from simstudy.numerics.linear_algebra import restricted_inverse
from simstudy.numerics.newton import maximise

_SIDE = 29
_REACH = 10.0  # standard errors each way, since a small sample's contours flare out
_MOST_VALUES = 20_000_000  # grid points times rows times parameters


def surface_of(problem: Problem, fit: Fit, estimates: Mapping[str, Expression], estimand: str) -> Surface:
    """`problem` is in the formula's own coordinates, which `fit` may not be."""
    model, theta = problem.model, fit.theta.copy()
    if model.width < 2:
        raise NoCurve("this model has one parameter, so its likelihood is a curve")
    if _SIDE**2 * problem.batch.rows * model.width > _MOST_VALUES:
        raise NoCurve("these data are too large for a surface")
    for each in fit.model.predictors:
        if each.basis is not None:
            theta[0, each.span] = each.basis[0] @ theta[0, each.span]
    peak = model.evaluate(theta)
    covariance, definite = restricted_inverse(peak.information, None)
    if (fit.limit is not None and fit.limit.direction.any()) or not definite[0]:
        raise NoCurve("the likelihood has no rounded peak on these data")
    errors = np.sqrt(np.diag(covariance[0]))
    moves = {
        name: np.abs(quantity(each, problem, theta).gradient[0, 0]) * errors
        for name, each in estimates.items()
    }
    pair = _pair(problem, moves, estimand)
    # The points crowd towards the peak, where the contours are tightest.
    offsets = _REACH * np.sinh(2.5 * np.linspace(-1, 1, _SIDE)) / np.sinh(2.5)
    axes = [
        np.unique(np.clip(theta[0, i] + offsets * errors[i], model.space.lower[i], model.space.upper[i]))
        for i in pair
    ]
    grid = np.stack(np.meshgrid(*axes), axis=2)
    start = np.repeat(theta, grid[..., 0].size, axis=0)
    start[:, pair] = grid.reshape(-1, 2)
    copies = model.take(np.zeros(len(start), np.intp))
    if model.width > 2:
        space = copies.space.holding(slice(pair[0], pair[0] + 1)).holding(slice(pair[1], pair[1] + 1))
        heights = maximise(copies.evaluate, start, space, range(30), 1e-6).value
    else:
        heights = copies.evaluate(start).value
    (across, x), (upward, y) = (
        _axis(problem, theta, i, np.append(values, theta[0, i]), estimates, moves)
        for i, values in zip(pair, axes, strict=True)
    )
    loglik = (heights - peak.value[0]).reshape(grid.shape[:2])
    return Surface((across, upward), x[:-1], y[:-1], loglik, (x[-1], y[-1]), model.width > 2)


def _pair(problem: Problem, moves: Mapping[str, Array], estimand: str) -> list[int]:
    """The parameter that moves the estimand most, then another estimand's, the spread, or a coefficient."""
    model = problem.model
    leading = [int(moves[name].argmax()) for name in (estimand, *moves)]
    rest = [*range(model.main[-1].span.stop, model.width), *reversed(range(model.width))]
    return sorted(list(dict.fromkeys([*leading, *rest]))[:2])


def _axis(
    problem: Problem,
    theta: Array,
    position: int,
    values: Array,
    estimates: Mapping[str, Expression],
    moves: Mapping[str, Array],
) -> tuple[str, Array]:
    """A parameter's name and values: those of an estimand that depends on it alone, if there is one."""
    moved = np.repeat(theta, len(values), axis=0)
    moved[:, position] = values
    for name, move in moves.items():
        if np.flatnonzero(move).tolist() == [position]:
            copies = problem.take(np.zeros(len(values), np.intp))
            shown = quantity(estimates[name], copies, moved).value[:, 0]
            if abs(np.sign(np.diff(shown[:-1])).sum()) == len(values) - 2:  # it is monotone
                return name, shown
    model = problem.model
    predictor = next(each for each in model.predictors if each.span.start <= position < each.span.stop)
    name, category = predictor.parameter.name, ""
    if predictor.parameter.rank:
        siblings = [each.span for each in model.predictors if each.parameter is predictor.parameter]
        category = f"[{siblings.index(predictor.span) + 1}]"
    if predictor.columns is None and predictor.offset is None and not category:
        return name, predictor.link.inverse(values)
    if name not in problem.layouts:
        return f"{name}{category}, on its working scale", values
    prefix = "coef" if predictor.parameter is model.predictors[0].parameter else f"{name}_coef"
    return f"{prefix}{category}.{problem.layouts[name].names[position - predictor.span.start]}", values
