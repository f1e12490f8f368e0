"""Percentile bootstrap intervals. The resamples of several replicates are fitted as one batch."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from simstudy.arrays import Array
from simstudy.fit.estimate import fit_model
from simstudy.fit.problem import Problem
from simstudy.study.plan import BuiltIn

_BATCH_VALUES = 400_000  # resamples times rows

Estimator = Callable[[Problem], Array]  # gives (E, B) estimates, with NaN for a failure


def tile_size(procedure: BuiltIn, rows: int) -> int:
    """How many replicates are resampled together."""
    return max(1, _BATCH_VALUES // (procedure.resamples * rows))


def bootstrap_limits(
    procedure: BuiltIn,
    problem: Problem,
    streams: Sequence[np.random.Generator],
    estimator: Estimator,
    level: float,
) -> tuple[Array, Array]:
    """(E, B) limits. Each replicate has its own stream. Where most resamples fail, the limits are NaN."""
    size, count = problem.model.size, procedure.resamples
    step = min(count, max(1, _BATCH_VALUES // problem.batch.rows))
    parameters = _fitted_parameters(problem, procedure) if procedure.resampling == "parametric" else None
    parts = []
    for done in range(0, count, step):
        many = min(step, count - done)
        copies = problem.take(np.repeat(np.arange(size), many)) if size > 1 else _shared(problem, many)
        observed = copies.model.observed
        if parameters is None:
            weights = [_frequencies(problem, b, rng, many) for b, rng in enumerate(streams)]
            observed = replace(observed, weights=np.concatenate(weights))
        else:
            draws = [_responses(problem, b, parameters[b], rng, many) for b, rng in enumerate(streams)]
            observed = replace(observed, y=np.concatenate(draws))
        estimates = estimator(replace(copies, model=replace(copies.model, observed=observed)))
        parts.append(estimates.reshape(len(estimates), size, many))
    ordered = np.sort(np.concatenate(parts, axis=2), axis=2)  # failures go last
    usable = (~np.isnan(ordered)).sum(axis=2, keepdims=True)
    # The (R + 1)α/2-th smallest and largest. Without interpolation, infinite estimates need no special care.
    rank = np.maximum(np.floor((usable + 1) * (1 - level) / 2 + 1e-9).astype(np.intp), 1)
    lower, upper = (
        np.take_along_axis(ordered, np.maximum(at, 0), axis=2) for at in (rank - 1, usable - rank)
    )
    enough = usable > count / 2
    return np.where(enough, lower, np.nan)[:, :, 0], np.where(enough, upper, np.nan)[:, :, 0]


def _shared(problem: Problem, many: int) -> Problem:
    return replace(problem, model=replace(problem.model, size=many), batch=replace(problem.batch, size=many))


def _frequencies(problem: Problem, b: int, rng: np.random.Generator, many: int) -> Array:
    """How often each row occurs in each resample of the complete rows, or of the clusters."""
    rows, weights = problem.batch.rows, problem.model.observed.weights
    in_use = np.arange(rows) if weights is None else np.flatnonzero(weights[b])
    unit, units = np.arange(len(in_use)), len(in_use)
    if problem.clusters is not None:
        distinct, unit = np.unique(problem.clusters[b % len(problem.clusters), in_use], return_inverse=True)
        units = len(distinct)
    picks = rng.integers(0, units, (many, units)) + units * np.arange(many)[:, None]
    frequencies = np.zeros((many, rows))
    frequencies[:, in_use] = np.bincount(picks.ravel(), minlength=many * units).reshape(many, units)[:, unit]
    return frequencies


def _fitted_parameters(problem: Problem, procedure: BuiltIn) -> list[dict[str, Array]]:
    """For each replicate, the distribution that its fit gives every row."""
    found: dict[int, dict[str, Array]] = {}
    for index, fit in fit_model(problem.model):
        theta, model = fit.theta.copy(), fit.model
        if procedure.model.estimator == "ols":
            rows = model.observed.count[:, 0]
            theta[:, -1] += 0.5 * np.log(rows / (rows - model.rank(main=True)))
        eta = model.working(theta)
        if fit.limit is not None:
            moves = (each.change(fit.limit.direction) for each in model.predictors)
            eta = [
                value + np.where(np.abs(move) > 1e-12, 1e12 * move, 0)
                for value, move in zip(eta, moves, strict=True)
            ]
        given = model.family.natural(eta) | dict(model.observed.known)
        if model.observed.y.ndim == 3:
            given["trials"] = model.observed.y.sum(axis=2)
        for position, b in enumerate(np.arange(problem.model.size)[index]):
            found[b] = {name: values[[position % len(values)]] for name, values in given.items()}
    return [found[b] for b in range(problem.model.size)]


def _responses(
    problem: Problem, b: int, given: dict[str, Array], rng: np.random.Generator, many: int
) -> Array:
    family, observed = problem.model.family, problem.model.observed
    shape = many, observed.rows
    if not all(p.domain.contains_all(given[p.name]) for p in family.parameters):
        return np.full(shape + observed.y.shape[2:], np.nan)  # a fit at a limit that cannot be drawn from
    return family.response(
        family.sample(rng, shape, given), observed.y.shape[2] if observed.y.ndim == 3 else None
    )
