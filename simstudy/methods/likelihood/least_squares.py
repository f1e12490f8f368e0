"""A normal linear model in closed form, from one pass over the rows."""

import numpy as np

from simstudy.arrays import Array
from simstudy.families.links import IDENTITY
from simstudy.families.normal import Normal
from simstudy.methods.likelihood.fit import Fit
from simstudy.methods.likelihood.model import Model
from simstudy.numerics.columns import sums_of_products
from simstudy.numerics.linear_algebra import dot, invert, times
from simstudy.outcome import Status

# The residual sum of squares is yᵀy − βᵀXᵀy, which loses digits to collinearity and to a close fit. Above
# this product of the two, it keeps twelve.
_WELL_CONDITIONED = 1e-4


def is_least_squares(model: Model) -> bool:
    if not isinstance(model.family, Normal) or model.aliased is not None:
        return False
    mean, sd = model.predictors
    return mean.columns is not None and mean.link is IDENTITY and sd.columns is None and sd.size == 1


def fit_least_squares(model: Model) -> tuple[Fit, Array]:
    """The fit, and the replicates for which it has too few digits."""
    (mean, sd), observed, size = model.predictors, model.observed, model.size
    weights, scales = observed.weights, np.zeros(1)
    if sd.offset is not None:  # the variance is σ²/w
        weights = np.exp(-2 * sd.offset) * (np.ones((1, observed.rows)) if weights is None else weights)
        scales = observed.total(sd.offset)[:, 0]
    y = observed.y if mean.offset is None else observed.y - mean.offset
    assert mean.columns is not None
    gram, sums, squares = sums_of_products(mean.columns, weights, y)
    inverse, pivot = invert(gram)
    coefficients, count = times(inverse, sums), observed.count[:, 0]
    residual = np.broadcast_to(squares - dot(coefficients, sums), size)
    theta, covariance = np.empty((size, model.width)), np.zeros((size, model.width, model.width))
    theta[:, :-1], theta[:, -1] = coefficients, 0.5 * np.log(residual / count)
    np.multiply(inverse, (residual / count)[:, None, None], out=covariance[:, :-1, :-1])
    covariance[:, -1, -1] = 0.5 / count
    sound = (pivot > 0) & (pivot * residual > _WELL_CONDITIONED * squares)
    status = np.where(sound, Status.OK, Status.NOT_CONVERGED).astype(np.int8)
    peak = -count * (theta[:, -1] + 0.5) - scales
    return Fit(model, model, theta, covariance, peak, status), np.flatnonzero(~sound)
