"""Responses drawn again from a fit, with the covariates as they are."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from simstudy.arrays import Array, pick
from simstudy.methods.likelihood.fit import Fit
from simstudy.methods.likelihood.fitted import corrected
from simstudy.methods.likelihood.maximum_likelihood import fit_model
from simstudy.methods.likelihood.problem import Problem

Parameters = dict[str, Array]


def fitted_distributions(problem: Problem, estimator: str) -> list[Parameters]:
    """For each data set, the (1, n|1, ...) parameters that its fit gives every row."""
    found: list[Parameters] = [{}] * problem.model.size
    for index, fit in fit_model(problem.model):
        given = _distribution(fit, corrected(fit, problem.take(index), estimator).theta)
        for own, position in enumerate(np.arange(problem.model.size)[index]):
            found[position] = {name: pick(values, slice(own, own + 1)) for name, values in given.items()}
    return found


def _distribution(fit: Fit, theta: Array) -> Parameters:
    """In the limit, if the fit has one."""
    model = fit.model
    eta, main = model.working(theta), model.predictors[0]
    for edge, inwards in main.edges:  # a fit against an edge can be past it by rounding
        limit = main.parameter.scale.forward(main.link.inverse(np.array(edge)))
        eta[0] = np.where(inwards * (main.linear(theta) - edge) <= 0, limit, eta[0])
    if fit.limit is not None:
        moves = (each.change(fit.limit.direction) for each in model.predictors)
        eta = [
            value + np.where(np.abs(move) > 1e-12, 1e12 * move, 0)
            for value, move in zip(eta, moves, strict=True)
        ]
    return model.family.given(model.observed, eta)


def redrawn(
    problem: Problem, given: Sequence[Parameters], streams: Sequence[np.random.Generator], count: int
) -> Problem:
    """`count` copies of each data set in turn, with new responses."""
    copies = problem.take(np.repeat(np.arange(problem.model.size), count))
    y = np.concatenate(
        [_responses(problem, each, rng, count) for each, rng in zip(given, streams, strict=True)]
    )
    return replace(copies, model=replace(copies.model, observed=replace(copies.model.observed, y=y)))


def _responses(problem: Problem, given: Parameters, rng: np.random.Generator, count: int) -> Array:
    family, observed = problem.model.family, problem.model.observed
    shape = count, observed.rows
    if not all(p.domain.contains_all(given[p.name]) for p in family.parameters):
        return np.full(shape + observed.y.shape[2:], np.nan)  # a fit at a limit that cannot be drawn from
    return family.response(
        family.sample(rng, shape, given), observed.y.shape[2] if observed.y.ndim == 3 else None
    )
