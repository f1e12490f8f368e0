"""Other starts for Firth's objective.

A far-out row has much information while its fit is poor, so the penalty can hold a slope near 0.
"""

from dataclasses import replace

import numpy as np

from simstudy.arrays import Array
from simstudy.methods.likelihood.model import Model
from simstudy.numerics.linear_algebra import dot, leverages, restricted_inverse, times
from simstudy.numerics.newton import Maximum, Space, maximise

# Second maxima were found only past both of these, in simulations with skewed covariates.
_HIGH_LEVERAGE = 0.3
_STRONG_PULL = 0.1  # the squared distance to the plain maximum, in standard errors


def firth_starts(model: Model, best: Maximum, space: Space) -> list[Array]:
    """One towards the plain likelihood's maximum, and one towards 0."""
    if not model.penalised or model.predictors[0].columns is None:
        return []
    x = model.predictors[0].design
    exposed = leverages(x, model.observed.weights, space.pinned).max(axis=1) > _HIGH_LEVERAGE
    if not exposed.any():
        return []
    plain = replace(model, penalised=False)
    point = plain.evaluate(best.theta)
    pull = dot(times(restricted_inverse(point.information, space.pinned)[0], point.score), point.score)
    theta = np.where((best.stationary & exposed & (pull > _STRONG_PULL))[:, None], best.theta, np.nan)
    return [maximise(plain.evaluate, theta, space, range(12), 0.5).theta, theta / 3]
