"""Maximum likelihood for a batch: a quick pass settles the ordinary fits, and the rest get more care."""

import numpy as np

from simstudy.arrays import Array, Index
from simstudy.methods.likelihood.fit import Fit, status_of
from simstudy.methods.likelihood.model import Model
from simstudy.methods.likelihood.multistart.search import restart
from simstudy.methods.likelihood.nonregular.fit import fit_nonregular
from simstudy.methods.likelihood.nonregular.plateau import move_of
from simstudy.methods.likelihood.start import Start, find_start
from simstudy.numerics.linear_algebra import dot
from simstudy.numerics.newton import Maximum, maximise
from simstudy.outcome import Status

_QUICK_EVALUATIONS = 14
_WARM_ROWS = 40  # with fewer, the rows are not where the time goes
_NEAR = 3e-2  # a decrement from which one step lands close enough for two more to finish
_WELL_CONDITIONED = 1e-4
_AT_REST = 1e-3
_RESTRICTION_VALUES = 2_000_000  # held at once by the careful pass


def fit_model(model: Model) -> list[tuple[Index, Fit]]:
    """Fits, each with the replicates that it covers. A later one takes over from an earlier."""
    fit, start = _quick(model)
    fits: list[tuple[Index, Fit]] = [(slice(None), fit)]
    unsettled = ~fit.succeeded
    if len(awkward := np.flatnonzero(~(start.pivot > _WELL_CONDITIONED))):
        fit, _ = _quick(model.take(awkward).orthonormalised())
        fits.append((awkward, fit))
        unsettled[awkward] = ~fit.succeeded
    hard = np.flatnonzero(unsettled)
    count = max(1, _RESTRICTION_VALUES // (len(model.main) ** 2 * model.observed.rows * model.width))
    groups = (hard[first : first + count] for first in range(0, len(hard), count))
    return fits + [(group, fit_nonregular(model.take(group).orthonormalised())) for group in groups]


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
    restart(model, model.evaluate, best, model.space)
    status = status_of(best, model.space)
    status[~(_last_move(model, best, start) < _AT_REST) | ~best.definite] = Status.NOT_CONVERGED
    stop = model.main[-1].span.stop
    if model.width > stop and not warm:
        # An exact fit: the spread is 0, and the likelihood has no upper limit.
        exact = (
            usable & np.isinf(start.theta[:, stop]) & np.isfinite(np.einsum("bi->b", start.theta[:, :stop]))
        )
        status[exact], best.value[exact] = Status.BOUNDARY, np.inf
    return Fit(model, model, best.theta, best.covariance, best.value, status), start


def _last_move(model: Model, best: Maximum, start: Start) -> Array:
    """A bound on how far the last step moved any predictor in any row.

    Under separation a Newton step always moves some row by about 1, so a bound that is far smaller proves
    that the maximum exists.
    """
    moves = np.zeros(model.size)
    for each in model.predictors:
        if each.x is None:
            moves += np.abs(move_of(model, each, best.theta, best.step)[:, 0])
        elif not each.link.has_units:
            moves += dot(np.abs(best.step[:, each.span]), start.norms[:, each.span])
    return moves
