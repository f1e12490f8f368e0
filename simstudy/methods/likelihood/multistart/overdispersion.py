"""Other starts for a constant overdispersion.

One large count can be fitted so closely that a little overdispersion does harm, though a lot does good. There
is then a maximum at none, and another inside, and the search may have found either.
"""

import numpy as np

from simstudy.arrays import Array
from simstudy.methods.likelihood.model import Model
from simstudy.numerics.newton import Maximum, Objective, Space, among, maximise

_HOPELESS = 15.0  # a fall in the log-likelihood from which it does not come back
_CLEAR = 1.5  # standard errors from 0. In simulations, no estimate past 0.9 was beaten by another maximum


def overdispersed_starts(model: Model, objective: Objective, best: Maximum, space: Space) -> list[Array]:
    last = model.predictors[-1]
    probes, j = last.parameter.probes, last.span.start
    if not probes or last.columns is not None or not last.size or model.is_exchangeable:
        return []
    estimate = best.theta[:, j]
    doubtful = best.stationary & (estimate <= _CLEAR * np.sqrt(best.covariance[:, j, j]))
    if not doubtful.any():
        return []
    none = np.where((doubtful & (estimate > 0))[:, None], best.theta, np.nan)
    none[:, j] = 0
    return [none, _next_rise(j, probes, objective, best, space.holding(last.span), np.flatnonzero(doubtful))]


def _next_rise(
    j: int, probes: tuple[float, ...], objective: Objective, best: Maximum, space: Space, live: Array
) -> Array:
    """The highest of the probes beyond the estimate at which the profile likelihood rises again."""
    theta, value = best.theta.copy(), best.value.copy()
    start, height = np.full(theta.shape, np.nan), np.full(len(theta), -np.inf)
    for probe in probes:
        beyond = live[best.theta[live, j] < probe]
        theta[beyond, j] = probe
        here = maximise(among(objective, beyond), theta[beyond], space.take(beyond), range(6), 1e-2)
        rose = (here.value > value[beyond]) & (here.value > height[beyond])
        start[beyond[rose]], height[beyond[rose]] = here.theta[rose], here.value[rose]
        theta[beyond], value[beyond] = here.theta, here.value
        live = live[value[live] > best.value[live] - _HOPELESS]
    return start
