"""Maximum likelihood for a batch: a quick pass settles the ordinary fits, and `nonregular` the rest."""

import numpy as np

from simstudy.arrays import Array, Index
from simstudy.methods.likelihood.compiled.newton import NEAR, has_kernel, maximise_compiled
from simstudy.methods.likelihood.fit import Fit, status_of
from simstudy.methods.likelihood.least_squares import fit_least_squares, is_least_squares
from simstudy.methods.likelihood.model import Model
from simstudy.methods.likelihood.multistart.search import restart
from simstudy.methods.likelihood.nonregular.fit import fit_nonregular
from simstudy.methods.likelihood.nonregular.plateau import move_of
from simstudy.methods.likelihood.start import Start, find_start
from simstudy.numerics.compiled import is_long_run
from simstudy.numerics.linear_algebra import dot
from simstudy.numerics.newton import Maximum, maximise
from simstudy.outcome import Status

_QUICK_EVALUATIONS = 14  # twice what an ordinary fit takes
_WARM_ROWS = 40  # with fewer, the rows are not where the time goes
_WELL_CONDITIONED = 1e-4  # a pivot. Below it, the normal equations would lose more than four digits
_AT_REST = 1e-3  # a move, where separation gives about 1 and a maximum about 1e-7
_RESTRICTION_VALUES = 2_000_000  # held at once by the search for separation, which bounds its memory


def fit_model(model: Model) -> list[tuple[Index, Fit]]:
    """Fits, each with the replicates that it covers. A later one takes over from an earlier."""
    if not is_least_squares(model):
        return _by_newton(model)
    fit, rest = fit_least_squares(model)
    others = _by_newton(model.take(rest)) if len(rest) else []
    return [(slice(None), fit), *((rest[index], other) for index, other in others)]


def _by_newton(model: Model) -> list[tuple[Index, Fit]]:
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


def fit_together(model: Model) -> Fit:
    """One fit for the whole batch. If any data set needs more than the quick pass, they all get it."""
    (_, fit), *others = fit_model(model)
    return fit_nonregular(model.orthonormalised()) if others else fit


def _search(model: Model) -> tuple[Maximum, Start]:
    """Newton's method from the family's start, for the designs that are well conditioned."""
    main = model.predictors[0]
    warm = model.family.single_precision and main.x is not None and model.observed.rows >= _WARM_ROWS
    warm = warm and main.link is main.parameter.scale and not model.penalised
    rough = model.in_single_precision() if warm else model
    start = find_start(rough)
    theta = np.where(start.pivot[:, None] > _WELL_CONDITIONED, start.theta, np.nan)
    if not warm:
        return maximise(model.evaluate, theta, model.space, range(_QUICK_EVALUATIONS)), start
    if not (is_long_run() and has_kernel(model)):
        return _roughly_first(model, rough, theta), start
    best = maximise_compiled(model, theta)
    if len(rest := np.flatnonzero(~best.stationary)):
        best.put(rest, _roughly_first(model.take(rest), rough.take(rest), theta[rest]))
    return best, start


def _roughly_first(model: Model, rough: Model, start: Array) -> Maximum:
    """After single precision, one whole step in double precision wipes out every trace of its rounding."""
    near = maximise(rough.evaluate, start, model.space, range(6), NEAR).theta
    return maximise(model.evaluate, near, model.space, range(1, _QUICK_EVALUATIONS))


def _quick(model: Model) -> tuple[Fit, Start]:
    best, start = _search(model)
    restart(model, model.evaluate, best, model.space)
    status = status_of(best, model.space)
    status[~(_last_move(model, best, start) < _AT_REST) | ~best.definite] = Status.NOT_CONVERGED
    stop = model.main[-1].span.stop
    if model.width > stop:
        # An exact fit: the spread is 0, and the likelihood has no upper limit.
        exact = np.isinf(start.theta[:, stop]) & np.isfinite(start.theta[:, :stop]).all(axis=1)
        exact &= start.pivot > _WELL_CONDITIONED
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
