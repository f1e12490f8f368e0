"""Other starts for counts with extra zeros.

A zero may be extra, or the work of a low mean, or of overdispersion, and each account can have its maximum.
The zeros at one side of the covariates may also all be extra while no others are, which is one at infinity.
"""

from collections.abc import Iterator

import numpy as np

from simstudy.arrays import Array
from simstudy.families.zero_inflated import ZeroInflated
from simstudy.methods.likelihood.model import Model
from simstudy.methods.likelihood.multistart.dispersion_formula import sides_of
from simstudy.methods.likelihood.start import moved_to
from simstudy.numerics.newton import Maximum, Space

_FEW = 0.02  # a chance of an extra zero that is all but none
_STEEPNESS = (1, 4)  # the log odds of the zero next to a cut: for a maximum nearby, and for the limit
_SPARSE = 3  # positive counts for each coefficient, with fewer of which the zeros can set the mean's slopes


def inflation_starts(model: Model, best: Maximum, space: Space) -> Iterator[Array]:
    if not isinstance(model.family, ZeroInflated):
        return
    observed, (mean, zero, *_) = model.observed, model.predictors
    used = np.ones((1, 1), bool) if observed.weights is None else observed.weights > 0
    positive = used & (observed.y > 0)
    theta = np.where(np.isfinite(best.value)[:, None], best.theta, np.nan)

    def with_zero(chance: Array, theta: Array) -> Array:
        return moved_to(zero.link.forward(chance), zero, theta, model, space) if zero.size else theta

    # No extra zeros; and all of them extra, with the mean that the other rows have.
    share = np.clip(observed.mean(1.0 * ~positive), _FEW, 1 - _FEW)
    level = observed.total(observed.y) / observed.total(1.0 * positive)
    flat = moved_to(mean.link.forward(level), mean, theta, model, space)
    yield with_zero(
        np.full((1, 1), _FEW), moved_to(mean.link.forward(level * (1 - share)), mean, theta, model, space)
    )
    yield with_zero(share, flat)
    if mean.columns is not None and not mean.link.has_units:
        sparse = positive.sum(axis=1, keepdims=True) < _SPARSE * model.width
        for side in sides_of(model, mean, space, used) if sparse.any() else ():
            tilt = side - observed.total(side * observed.y) / observed.total(observed.y)
            nearest = np.where(used & (np.abs(tilt) > 1e-6), np.abs(tilt), np.inf).min(axis=1, keepdims=True)
            # The second is for positive rows that share one place: the mean may go to 0 on one side of it,
            # and to ∞ on the other.
            for slope, rows in ((2, sparse), (5 / nearest, observed.total(np.abs(tilt) * positive) < 1e-6)):
                target = np.where(rows, np.log(level) + slope * tilt, np.nan)
                yield with_zero(share / 2, moved_to(target, mean, theta, model, space))
    if zero.columns is not None:
        for side in sides_of(model, zero, space, used):
            cut = _cut(side, positive, used)
            yield from (moved_to(each * cut, zero, theta, model, space) for each in _STEEPNESS)


def _cut(side: Array, positive: Array, used: Array) -> Array:
    """Log odds that are −1 in the outermost positive row, and 1 in the next. NaN if there is no next."""
    edge = np.where(positive, side, -np.inf).max(axis=1, keepdims=True)
    gap = np.where(used & (side > edge + 1e-6), side - edge, np.inf).min(axis=1, keepdims=True)
    return np.where(np.isfinite(gap), 2 * (side - edge) / gap - 1, np.nan)
