"""Maximum likelihood for a batch: a quick pass settles the ordinary fits, and the rest get more care."""

from dataclasses import dataclass, replace

import numpy as np

from simstudy.arrays import Array, Index
from simstudy.fit.climb import climb
from simstudy.fit.cone import Limit
from simstudy.fit.linear import dot, unit
from simstudy.fit.model import Model
from simstudy.fit.newton import Maximum, Space, maximise, restricted_inverse
from simstudy.fit.separation import drift, drift_escapes, escapes_of, separate, without_rows
from simstudy.fit.start import Start, find_start
from simstudy.outcome import Status

_QUICK_EVALUATIONS = 14
_WARM_ROWS = 40  # with fewer, the rows are not where the time goes
_NEAR = 1e-2
_WELL_CONDITIONED = 1e-4
_AT_REST = 1e-3


@dataclass(frozen=True)
class Fit:
    """A model at its maximum.

    `peak` (B,) is the objective there, and `covariance` the inverse observed information. Where some
    coefficients run off, `limit` says how, `theta` holds the finite part, and `remaining` is the model
    without the rows that are then fitted perfectly.
    """

    model: Model
    remaining: Model
    theta: Array
    covariance: Array
    peak: Array
    status: Array
    limit: Limit | None = None

    @property
    def succeeded(self) -> Array:
        return self.status < Status.NOT_CONVERGED

    def take(self, index: Index) -> "Fit":
        arrays = (each[index] for each in (self.theta, self.covariance, self.peak, self.status))
        theta, covariance, peak, status = arrays
        limit = self.limit and self.limit.take(index)
        return Fit(self.model.take(index), self.remaining.take(index), theta, covariance, peak, status, limit)


def fit_model(model: Model) -> list[tuple[Index, Fit]]:
    """Fits, each with the replicates that it covers. A later one takes over from an earlier."""
    fit, start = _quick(model)
    fits: list[tuple[Index, Fit]] = [(slice(None), fit)]
    unsettled = ~fit.succeeded
    if len(awkward := np.flatnonzero(~(start.pivot > _WELL_CONDITIONED))):
        fit, _ = _quick(model.take(awkward).orthonormalised())
        fits.append((awkward, fit))
        unsettled[awkward] = ~fit.succeeded
    if len(hard := np.flatnonzero(unsettled)):
        fits.append((hard, _careful(model.take(hard).orthonormalised())))
    return fits


def _quick(model: Model) -> tuple[Fit, Start]:
    main = model.predictors[0]
    warm = model.family.single_precision and main.x is not None and model.observed.rows >= _WARM_ROWS
    warm = warm and main.link is main.parameter.scale and not model.penalised
    rough = model.in_single_precision() if warm else model
    start = find_start(rough)
    usable = start.pivot > _WELL_CONDITIONED
    theta = start.theta if usable.all() else np.where(usable[:, None], start.theta, np.nan)
    if warm:
        theta = maximise(rough.evaluate, theta, model.space, range(6), _NEAR).theta
    # After single precision, one whole step in double precision wipes out every trace of its rounding.
    best = maximise(model.evaluate, theta, model.space, range(int(warm), _QUICK_EVALUATIONS))
    # Under separation a Newton step always moves some predictor by about 1. A bound on that move which is
    # far smaller therefore proves that the maximum exists.
    moves = np.zeros(model.size)
    for each in model.predictors:
        if each.x is not None and each.link.name not in ("identity", "inverse"):
            moves += dot(np.abs(best.step[:, each.span]), start.norms[:, each.span])
    constants = replace(
        model,
        predictors=tuple(
            replace(each, span=slice(0, 0), x=None) if each.x is not None else each
            for each in model.predictors
        ),
    )
    moves += sum(np.abs(move[:, 0]) for move in drift(constants, best.theta, best.step))
    status = _status(best, model.space)
    status[~(moves < _AT_REST) | ~best.definite] = Status.NOT_CONVERGED
    # An exact fit: the spread is 0, and the likelihood has no upper limit.
    stop = model.main[-1].span.stop
    if model.width > stop and not warm:
        exact = (
            usable & np.isinf(start.theta[:, stop]) & np.isfinite(np.einsum("bi->b", start.theta[:, :stop]))
        )
        status[exact], best.value[exact] = Status.BOUNDARY, np.inf
    return Fit(model, model, best.theta, best.covariance, best.value, status), start


def _status(best: Maximum, space: Space) -> Array:
    status = np.zeros(len(best.value), np.int8)
    if np.isfinite([space.lower, space.upper]).any():
        status[space.at_bound(best.theta).any(axis=1)] = Status.BOUNDARY
    status[~best.definite] = Status.SINGULAR
    status[~best.stationary] = Status.NOT_CONVERGED
    return status


def _careful(model: Model) -> Fit:
    assert model.space.pinned is not None
    aliased, main = model.space.pinned, model.main[-1].span.stop
    separation = separate(model, escapes_of(model))
    limit, remaining = separation.limit, without_rows(model, separation.gone)
    emptied = np.broadcast_to(remaining.observed.count[:, 0] == 0, model.size)
    ray, ray_peak = _fringe(model)
    on_fringe = ray.any(axis=1)
    start = find_start(model).theta + separation.shift
    start[emptied | separation.unbounded | on_fringe] = np.nan
    space = replace(model.space, pinned=aliased + limit.null)
    best, against = climb(remaining, start, space)
    status = _status(best, space)

    # The likelihood can also level off where the data alone do not say so, as when γ grows without end.
    moves = drift(remaining, best.theta, best.step)
    drifting = best.stationary & (
        np.max([np.broadcast_to(np.abs(move).max(axis=1), model.size) for move in moves], axis=0) > 0.1
    )
    if len(chosen := np.flatnonzero(drifting)):
        some = model.take(chosen)
        escapes = drift_escapes(
            some, drift(some, best.theta[chosen], best.step[chosen]), separation.gone[chosen]
        )
        found = separate(some, escapes).limit
        information = remaining.evaluate(best.theta[chosen], chosen).information
        held = space.at_bound(best.theta[chosen])
        best.covariance[chosen], definite = restricted_inverse(
            information, aliased[chosen] + found.null, held
        )
        status[chosen] = np.where(found.runs_off & definite, Status.BOUNDARY, Status.NOT_CONVERGED)
        limit = _merged(limit, chosen, found)
    if len(chosen := np.flatnonzero(on_fringe)):
        direction = ray[chosen]
        limit = _merged(
            limit, chosen, Limit(direction[:, :, None] * direction[:, None], direction[:, None], direction)
        )
        best.value[chosen] = ray_peak[chosen]
    status[(status == Status.OK) & (against | limit.runs_off)] = Status.BOUNDARY
    status[emptied | separation.unbounded | on_fringe] = Status.BOUNDARY
    # With every row fitted perfectly the other parameters are open, unless they have a limit to rest at.
    best.theta[emptied] = np.where(model.space.lower == 0, 0, np.nan)
    best.theta[emptied, :main] = 0
    best.value[emptied] = -np.broadcast_to(model.constant(), model.size)[emptied]
    best.value[separation.unbounded] = np.inf
    return Fit(model, remaining, best.theta, best.covariance, best.value, status, limit)


def _merged(limit: Limit, chosen: Array, other: Limit) -> Limit:
    """`limit`, with `other` in place for the chosen replicates."""
    walls = np.zeros(
        (len(limit.walls), max(limit.walls.shape[1], other.walls.shape[1]), limit.walls.shape[2])
    )
    walls[:, : limit.walls.shape[1]] = limit.walls
    walls[chosen] = 0
    walls[chosen, : other.walls.shape[1]] = other.walls
    null, direction = limit.null.copy(), limit.direction.copy()
    null[chosen], direction[chosen] = other.null, other.direction
    return Limit(null, walls, direction)


def _fringe(model: Model) -> tuple[Array, Array]:
    """Where the family's limiting model fits best: the direction of escape (else 0), and its peak."""
    fringe, (main, *others) = model.family.fringe, model.predictors
    if fringe is None or others[0].x is not None or not others[0].size:
        return np.zeros((model.size, model.width)), np.zeros(model.size)
    assert model.aliased is not None
    predictor = replace(main, parameter=fringe.estimated[0], offset=None)
    limiting = Model(fringe, model.observed, (predictor,), model.size, aliased=model.aliased[:, main.span])
    best, _ = climb(limiting, find_start(limiting).theta, limiting.space)
    wins = best.stationary & fringe.is_supremum(model.observed, limiting.working(best.theta), main.offset)
    ray = unit(np.column_stack([unit(best.theta), np.ones(model.size)]))
    return np.where(wins[:, None], ray, 0), best.value + limiting.constant() - model.constant()
