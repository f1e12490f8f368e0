"""Other starts for a parameter, such as sd or size, that has a formula of its own.

A few rows at one side of the covariates can be fitted very closely, or written off as very noisy. Each side
may so have a maximum of its own, and each start tilts the dispersion towards one of them.
"""

import math
from collections.abc import Iterator

import numpy as np

from simstudy.arrays import Array, any_in_row
from simstudy.methods.likelihood.model import Model
from simstudy.methods.likelihood.predictor import SATURATED, Predictor
from simstudy.methods.likelihood.start import gram_inverse, moved_to
from simstudy.numerics.linear_algebra import times
from simstudy.numerics.newton import Maximum, Space

# Of the predictor's largest standard error in any row. In simulations, the least at which another maximum was
# higher were 0.33 for a spread and 1.17 for an overdispersion.
_WELL_DETERMINED = 0.25
_WELL_DETERMINED_OVERDISPERSION = 0.8
_MOST_SIDES = 14
_COLLAPSED = np.log(1000)  # a ratio between rows' spreads that real heteroscedasticity seldom reaches


def tilted_starts(model: Model, best: Maximum, space: Space) -> Iterator[Array]:
    for predictor in model.predictors[len(model.main) :]:
        if predictor.columns is None or not model.family.exact_derivatives:
            continue
        doubtful = best.stationary & ~_is_well_determined(predictor, best)
        if not predictor.saturates and doubtful.any():
            doubtful &= ~_has_repeated_rows(model, best.theta)
        if len(chosen := np.flatnonzero(doubtful)):
            some, theta, within = model.take(chosen), best.theta[chosen], space.take(chosen)
            mine = predictor.take(chosen)
            for target in _targets(some, mine, theta, within):
                start = np.full(best.theta.shape, np.nan)
                start[chosen] = moved_to(target, mine, theta, some, within)
                yield start


def is_spurious(model: Model, theta: Array) -> Array:
    """Whether a spread has collapsed on a few rows that the mean passes through.

    Such a likelihood is often unbounded, and those maxima estimate nothing (Hathaway, 1985).
    """
    spurious = np.zeros(len(theta), bool)
    for predictor in model.predictors[len(model.main) :]:
        if predictor.columns is not None and not predictor.saturates:
            spurious |= np.ptp(predictor.change(theta), axis=1) > _COLLAPSED
    return spurious


def _has_repeated_rows(model: Model, theta: Array) -> Array:
    """As in a bootstrap resample. Copies agree exactly, which invites a spread to close in on them."""
    weights = np.ones((1, 1)) if model.observed.weights is None else model.observed.weights
    signature = model.observed.y + sum(model.working(theta))
    ordered = np.sort(np.where(weights > 0, signature, np.nan), axis=1)
    return any_in_row(weights > 1) | any_in_row(np.diff(ordered, axis=1) == 0)


def _is_well_determined(predictor: Predictor, best: Maximum) -> Array:
    x, covariance = predictor.design, best.covariance[:, predictor.span, predictor.span]
    se = np.sqrt(np.einsum("...kn,...kn->...n", covariance @ x, x).max(axis=1))
    enough = _WELL_DETERMINED_OVERDISPERSION if predictor.saturates else _WELL_DETERMINED
    return np.asarray(best.definite & (se < enough))


def _targets(model: Model, predictor: Predictor, theta: Array, space: Space) -> Iterator[Array]:
    """Values of the predictor to start from, each (B, n|1)."""
    used = np.ones((1, 1), bool) if model.observed.weights is None else model.observed.weights > 0
    sides = sides_of(model, predictor, space, used)
    if not predictor.parameter.probes:
        level = model.observed.mean(predictor.linear(theta))
        yield from (level + slope * side for side in sides for slope in (1.5, 5))
        return
    # The side of more overdispersion.
    sign = predictor.link.forward(predictor.parameter.scale.inverse(np.array(math.e)))
    resisting = used & _resists_overdispersion(model, predictor, theta)
    yield np.zeros((1, 1))
    for side in sides:
        beyond = side - np.where(resisting, side, -np.inf).max(axis=1, keepdims=True)
        nearest = np.where(used & (np.abs(beyond) > 1e-6), np.abs(beyond), np.inf).min(axis=1, keepdims=True)
        # A gentle tilt; a steep one about the outermost row that resists; and nearly a step there.
        yield from (sign * log for log in (2 * side - 3, 8 * beyond, 3 * beyond / nearest))


def sides_of(model: Model, predictor: Predictor, space: Space, used: Array) -> Iterator[Array]:
    """The rows' positions (B, n), in standard deviations, along directions spread over the covariates.

    Each direction points at a row: first the farthest out, and then the least like those already taken.
    """
    x, everyone = predictor.design, np.arange(model.size)
    x = np.broadcast_to(x, (model.size, *x.shape[1:]))
    means = predictor.sums(np.ones((1, 1)), model.observed.weights, x.shape[2]) / model.observed.count
    centred = x - means[..., None]
    whitened = gram_inverse(predictor, model, space) @ centred * model.observed.count[..., None]
    radius = np.sqrt(np.abs(np.einsum("bkn,bkn->bn", whitened, centred))) * used
    novelty = 2 * radius
    for _ in range(min(6 * (predictor.size - 1) - 4, _MOST_SIDES)):
        row = novelty.argmax(axis=1)
        side = times(centred.transpose(0, 2, 1), whitened[everyone, :, row]) / radius[everyone, row, None]
        if not (fresh := novelty[everyone, row] > 1e-6).any():
            return
        yield np.where(fresh[:, None], side, np.nan)
        novelty = np.fmin(novelty, (radius - side) * used)


def _resists_overdispersion(model: Model, predictor: Predictor, theta: Array) -> Array:
    """The rows whose likelihood goes to 0 as the overdispersion grows. That of a zero count does not."""

    def loglik(log: float) -> Array:
        eta = [
            np.full((1, 1), np.exp(log)) if each.span == predictor.span else each.working(theta)
            for each in model.predictors
        ]
        return model.family.terms(model.observed, eta).value

    return loglik(SATURATED) < loglik(SATURATED - 1) - 0.5
