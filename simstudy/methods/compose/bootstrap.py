"""Percentile bootstrap intervals. The resamples of several replicates are fitted as one batch."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from simstudy.arrays import Array, pick
from simstudy.expressions.evaluate import has_reduction
from simstudy.methods.likelihood.fit import Fit
from simstudy.methods.likelihood.problem import Problem, build_problem
from simstudy.methods.request import Request
from simstudy.study.plan import BuiltIn

_BATCH_VALUES = 400_000  # resamples times rows


def tile_size(procedure: BuiltIn, rows: int) -> int:
    """How many replicates are resampled together."""
    return max(1, _BATCH_VALUES // (procedure.resamples * rows))


@dataclass(frozen=True)
class Resampler:
    """`first` numbers the batch's first replicate. `estimator` gives (E, B) estimates, NaN if failed."""

    procedure: BuiltIn
    request: Request
    first: int
    estimator: Callable[[Problem], Array]

    def limits(self, problem: Problem, fit: Fit, theta: Array) -> Array:
        """(2, E, B) limits, for the fits that succeeded and are wanted."""
        limits = np.full((2, len(self.procedure.estimates), fit.model.size), np.nan)
        fitted, wanted = np.flatnonzero(fit.succeeded), self.request.wanted
        # Whole tiles, whatever is wanted, so that a replicate's last bits never depend on what is.
        tile = tile_size(self.procedure, problem.batch.rows)
        for chosen in (fitted[start : start + tile] for start in range(0, len(fitted), tile)):
            if any(position in wanted for position in problem.positions[chosen].tolist()):
                parametric = self.procedure.resampling == "parametric"
                given = _distribution(fit.take(chosen), theta[chosen]) if parametric else None
                limits[:, :, chosen] = _percentiles(
                    self._resampled(problem.take(chosen), given), self.request.level
                )
        return limits

    def _resampled(self, problem: Problem, given: dict[str, Array] | None) -> Array:
        """(E, B, resamples) estimates. Each replicate has its own stream."""
        size, count = problem.model.size, self.procedure.resamples
        streams = [self.request.streams(self.first + position) for position in problem.positions.tolist()]
        recompute = has_reduction(*self.procedure.model.expressions)  # as in scale(x)
        step, parts = min(count, max(1, _BATCH_VALUES // problem.batch.rows)), []
        for many in (min(step, count - done) for done in range(0, count, step)):
            copies = problem.take(np.repeat(np.arange(size), many))
            if given is None:
                weights = [_frequencies(problem, b, rng, many, recompute) for b, rng in enumerate(streams)]
                observed = replace(copies.model.observed, weights=np.concatenate(weights))
            else:
                draws = [_responses(problem, b, given, rng, many) for b, rng in enumerate(streams)]
                observed = replace(copies.model.observed, y=np.concatenate(draws))
            copies = replace(copies, model=replace(copies.model, observed=observed))
            if given is None and recompute:
                copies, _ = build_problem(self.procedure.model, copies.batch, resampled=copies)
            estimates = self.estimator(copies)
            parts.append(estimates.reshape(len(estimates), size, many))
        return np.concatenate(parts, axis=2)


def _percentiles(estimates: Array, level: float) -> Array:
    """The (R + 1)α/2-th smallest and largest. Without interpolation, infinite estimates need no care."""
    ordered = np.sort(estimates, axis=2)  # failures go last
    usable = (~np.isnan(ordered)).sum(axis=2, keepdims=True)
    rank = np.maximum(np.floor((usable + 1) * (1 - level) / 2 + 1e-9).astype(np.intp), 1)
    ends = [np.take_along_axis(ordered, np.maximum(at, 0), axis=2) for at in (rank - 1, usable - rank)]
    return np.where(usable > ordered.shape[2] / 2, ends, np.nan)[..., 0]


def _frequencies(problem: Problem, b: int, rng: np.random.Generator, many: int, all_rows: bool) -> Array:
    """How often each row occurs in each resample of the rows, or of the clusters.

    Incomplete rows take part only with `all_rows`, where a formula computes something from them.
    """
    rows, weights = problem.batch.rows, problem.model.observed.weights
    weights = problem.batch.scope.weights if all_rows else weights
    in_use = np.arange(rows) if weights is None else np.flatnonzero(weights[b])
    unit, units = np.arange(len(in_use)), len(in_use)
    if problem.clusters is not None:
        distinct, unit = np.unique(problem.clusters[b % len(problem.clusters), in_use], return_inverse=True)
        units = len(distinct)
    picks = rng.integers(0, units, (many, units)) + units * np.arange(many)[:, None]
    frequencies = np.zeros((many, rows))
    frequencies[:, in_use] = np.bincount(picks.ravel(), minlength=many * units).reshape(many, units)[:, unit]
    return frequencies


def _distribution(fit: Fit, theta: Array) -> dict[str, Array]:
    """The parameters that each fit gives every row, in the limit if it has one."""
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
    given = model.family.natural(eta) | dict(model.observed.known)
    return given | {"trials": model.observed.y.sum(axis=2)} if model.observed.y.ndim == 3 else given


def _responses(
    problem: Problem, b: int, given: dict[str, Array], rng: np.random.Generator, many: int
) -> Array:
    family, observed = problem.model.family, problem.model.observed
    shape = many, observed.rows
    given = {name: pick(values, slice(b, b + 1)) for name, values in given.items()}
    if not all(p.domain.contains_all(given[p.name]) for p in family.parameters):
        return np.full(shape + observed.y.shape[2:], np.nan)  # a fit at a limit that cannot be drawn from
    return family.response(
        family.sample(rng, shape, given), observed.y.shape[2] if observed.y.ndim == 3 else None
    )
