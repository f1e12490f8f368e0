"""Maximum likelihood for a batch: a quick pass settles the ordinary fits, and `nonregular` the rest."""

import numpy as np

from simstudy.arrays import Array, Index
from simstudy.methods.likelihood.compiled_search import (
    AT_REST,
    CLOSE,
    WELL_CONDITIONED,
    has_kernel,
    maximise_compiled,
)
from simstudy.methods.likelihood.fit import Fit, status_of
from simstudy.methods.likelihood.least_squares import fit_least_squares, is_least_squares
from simstudy.methods.likelihood.model import Model
from simstudy.methods.likelihood.multistart.search import restart
from simstudy.methods.likelihood.nonregular.fit import fit_nonregular
from simstudy.methods.likelihood.nonregular.plateau import move_of
from simstudy.methods.likelihood.start import Start, find_start
from simstudy.numerics.compiled import is_long_run
from simstudy.numerics.linear_algebra import dot
from simstudy.numerics.newton import DECREMENT, Maximum, maximise
from simstudy.outcome import Status

_QUICK_EVALUATIONS = 14  # twice what an ordinary fit takes
_WARM_ROWS = 40  # with fewer, the rows are not where the time goes
_NEAR = 3e-2  # a decrement from which one step lands close enough for two more to finish
_RESTRICTION_VALUES = 2_000_000  # held at once by the search for separation, which bounds its memory


def fit_model(model: Model) -> list[tuple[Index, Fit]]:
    """Fits, each with the replicates that it covers. A later one takes over from an earlier."""
    if not is_least_squares(model):
        return _by_newton(model)
    fit, rest = fit_least_squares(model)
    others = _by_newton(model.take(rest)) if len(rest) else []
    return [(slice(None), fit), *((rest[index], other) for index, other in others)]


def _by_newton(model: Model) -> list[tuple[Index, Fit]]:
    fit, pivot = (_compiled if is_long_run() and has_kernel(model) else _quick)(model)
    fits: list[tuple[Index, Fit]] = [(slice(None), fit)]
    unsettled = ~fit.succeeded
    if len(awkward := np.flatnonzero(~(pivot > WELL_CONDITIONED))):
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
    warm = model.family.single_precision and main.columns is not None and model.observed.rows >= _WARM_ROWS
    warm = warm and main.link is main.parameter.scale and not model.penalised
    rough = model.in_single_precision() if warm else model
    start = find_start(rough)
    theta = np.where(start.pivot[:, None] > WELL_CONDITIONED, start.theta, np.nan)
    enough = CLOSE if has_kernel(model) else DECREMENT
    if (
        warm
    ):  # After single precision, one whole step in double precision wipes out every trace of its rounding.
        theta = maximise(rough.evaluate, theta, model.space, range(6), _NEAR).theta
    return maximise(model.evaluate, theta, model.space, range(warm, _QUICK_EVALUATIONS), enough), start


def _compiled(model: Model) -> tuple[Fit, Array]:
    """As `_quick`, which gets the data sets that the kernel leaves, and any with a second maximum."""
    best, pivot = maximise_compiled(model), np.ones(model.size)
    rest = np.flatnonzero(restart(model, model.evaluate, best, model.space) | ~best.stationary)
    fit = Fit(model, model, best.theta, best.covariance, best.value, status_of(best, model.space))
    if len(rest):
        other, pivot[rest] = _quick(model.take(rest))
        for name in ("theta", "covariance", "peak", "status"):
            getattr(fit, name)[rest] = getattr(other, name)
    return fit, pivot


def _quick(model: Model) -> tuple[Fit, Array]:
    """The fit, and each design's least pivot."""
    best, start = _search(model)
    restart(model, model.evaluate, best, model.space)
    status = status_of(best, model.space)
    status[~(_last_move(model, best, start) < AT_REST) | ~best.definite] = Status.NOT_CONVERGED
    stop = model.main[-1].span.stop
    if model.width > stop:
        # An exact fit: the spread is 0, and the likelihood has no upper limit.
        exact = np.isinf(start.theta[:, stop]) & np.isfinite(start.theta[:, :stop]).all(axis=1)
        exact &= start.pivot > WELL_CONDITIONED
        status[exact], best.value[exact] = Status.BOUNDARY, np.inf
    return Fit(model, model, best.theta, best.covariance, best.value, status), start.pivot


def _last_move(model: Model, best: Maximum, start: Start) -> Array:
    """A bound on how far the last step moved any predictor in any row.

    Under separation a Newton step always moves some row by about 1, so a bound that is far smaller proves
    that the maximum exists.
    """
    moves = np.zeros(model.size)
    for each in model.predictors:
        if each.columns is None:
            moves += np.abs(move_of(model, each, best.theta, best.step)[:, 0])
        elif not each.link.has_units:
            moves += dot(np.abs(best.step[:, each.span]), start.norms[:, each.span])
    return moves
