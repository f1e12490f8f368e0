"""Families that tend to another as the coefficients β and the scale σ grow together, with β/σ² steady."""

from dataclasses import replace

import numpy as np

from simstudy.arrays import Array, Index, any_in_row
from simstudy.families.base import Escape
from simstudy.methods.likelihood.constrained import maximise_constrained
from simstudy.methods.likelihood.fit import Fit
from simstudy.methods.likelihood.model import Model
from simstudy.methods.likelihood.nonregular.separation import Separation, separate, without_rows
from simstudy.methods.likelihood.start import find_start
from simstudy.numerics.linear_algebra import dot, times, unit
from simstudy.numerics.newton import Evaluation, Maximum, Space, maximise
from simstudy.outcome import Status

_FAR = 15.0  # standard deviations from the mean to the data. A search along the ridge stalls past 25
_RIDGE_NOISE = 1e-7  # of the log-likelihood that far out
_RIDGE_HEIGHT = 1e-2  # no maximum that far out stands so far above its limit, unless that has another form


def _has_limiting_family(model: Model) -> bool:
    scale = model.predictors[-1]
    return model.family.limiting_family is not None and scale.columns is None and scale.size == 1


def _limiting_model(model: Model) -> Model:
    family, main = model.family.limiting_family, model.predictors[0]
    assert family is not None and model.aliased is not None
    predictor = replace(main, parameter=family.estimated[0], offset=None)
    return Model(family, model.observed, (predictor,), model.size, aliased=model.aliased[:, main.span])


def fit_limiting_family(model: Model) -> tuple[Array, Array]:
    """Where the family's limiting model fits best: the direction of escape (else 0), and its peak."""
    limiting_family, main = model.family.limiting_family, model.predictors[0]
    if limiting_family is None or not _has_limiting_family(model):
        return np.zeros((model.size, model.width)), np.zeros(model.size)
    limiting = _limiting_model(model)
    best, _ = maximise_constrained(limiting, find_start(limiting).theta, limiting.space)
    wins = best.stationary & limiting_family.is_supremum(
        model.observed, limiting.working(best.theta), main.offset
    )
    ray = unit(np.column_stack([unit(best.theta), np.ones(model.size)]))
    return np.where(wins[:, None], ray, 0), best.value + limiting.constant() - model.constant()


def with_limiting_groups(fit: Fit) -> Fit:
    """The fit with its limits, where σ has a formula and so some rows can tend to the limiting family alone.

    The search has then crept far along the ridge, and stopped wherever rounding left it.
    """
    if fit.model.family.limiting_family is None or fit.model.predictors[-1].columns is None:
        return fit
    assert fit.limit is not None
    mean, log_sd = fit.model.working(fit.theta)
    z = (mean - fit.model.observed.y) * np.exp(-log_sd)
    if not len(chosen := np.flatnonzero(any_in_row(np.abs(z) > _FAR))):
        return fit
    model, above, below = fit.model.take(chosen), z[chosen] > _FAR, z[chosen] < -_FAR
    far = separate(model, [Escape((1,), ~below, ~above), Escape((0, 1), above | True, ~(above | below))])
    rest, peak = _fit_apart(model, far, fit.theta[chosen], (mean * np.exp(-2 * log_sd))[chosen])
    gain = np.where(any_in_row(far.gone), peak - fit.peak[chosen], np.nan)
    theta, covariance, peaks, status = (
        each.copy() for each in (fit.theta, fit.covariance, fit.peak, fit.status)
    )
    status[chosen[gain < -_RIDGE_HEIGHT]] = Status.NOT_CONVERGED
    wins = np.flatnonzero(gain > -_RIDGE_NOISE)
    at = chosen[wins]
    theta[at], covariance[at] = rest.theta[wins], rest.covariance[wins]
    peaks[at], status[at] = peak[wins], Status.BOUNDARY
    gone = np.zeros(z.shape, bool)
    gone[at] = far.gone[wins]
    limit = fit.limit.with_some(at, far.limit.take(wins))
    return Fit(fit.model, without_rows(fit.remaining, gone), theta, covariance, peaks, status, limit)


def _fit_apart(model: Model, far: Separation, theta: Array, slopes: Array) -> tuple[Maximum, Array]:
    """The maximum on the rows that stay, and the peak once the limiting family is fitted to the others."""
    assert model.space.pinned is not None
    staying, span = without_rows(model, far.gone), model.predictors[0].span
    rest = maximise(staying.evaluate, theta, replace(model.space, pinned=model.space.pinned + far.limit.null))
    limiting = _limiting_model(without_rows(model, ~far.gone))
    direction, observed = far.limit.direction[:, span], limiting.observed
    start = (
        direction * observed.total(np.abs(slopes)) / observed.total(np.abs(limiting.working(direction)[0]))
    )
    space = replace(limiting.space, pinned=np.eye(limiting.width) - far.limit.null[:, span, span])
    best = maximise(limiting.evaluate, start, space)
    peak = rest.value + staying.constant() + best.value + limiting.constant() - model.constant()
    return rest, np.where(rest.stationary & best.stationary, peak, -np.inf)


def along_ridge(model: Model, start: Array, space: Space) -> Array:
    """A better start. Near the limit the maximum lies far along a ridge that is curved in (β, log σ).

    In φ = (β/σ², 1/σ²) the ridge is straight, and the log-likelihood is concave.
    """
    if not _has_limiting_family(model):
        return start

    def plain(phi: Array) -> Array:
        return np.column_stack([phi[:, :-1] / phi[:, -1:], -0.5 * np.log(phi[:, -1])])

    def objective(phi: Array, index: Index) -> Evaluation:
        theta, precision = plain(phi), phi[:, -1:]
        point = model.evaluate(theta, index)
        jacobian = np.tile(np.eye(model.width), (len(phi), 1, 1))
        jacobian[:, :-1, -1], jacobian[:, -1, -1] = -theta[:, :-1], -0.5
        turned = jacobian.transpose(0, 2, 1)
        information = turned @ point.information @ jacobian
        information[:, :-1, -1] += point.score[:, :-1]
        information[:, -1, :-1] += point.score[:, :-1]
        information[:, -1, -1] -= 2 * dot(point.score[:, :-1], theta[:, :-1]) + 0.5 * point.score[:, -1]
        return Evaluation(
            point.value, times(turned, point.score) / precision, information / precision[..., None] ** 2
        )

    phi = np.column_stack([start[:, :-1], np.ones(len(start))]) * np.exp(-2 * start[:, -1:])
    return plain(maximise(objective, phi, space, range(60)).theta)
