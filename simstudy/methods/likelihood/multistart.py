"""Looking for a higher maximum, where a likelihood is known to have more than one."""

from dataclasses import replace

import numpy as np

from simstudy.arrays import Array, Index
from simstudy.methods.likelihood.model import Model
from simstudy.numerics.linear_algebra import dot, leverages, restricted_inverse, times
from simstudy.numerics.newton import Evaluation, Maximum, Objective, Space, maximise

_HOPELESS = 15.0  # a fall in the log-likelihood from which it does not come back
_ROUGH = 1e-2
_FAR_OUT = 0.3  # a leverage
_STRAINED = 0.1  # the squared distance to the plain maximum, in standard errors


def restart_with_overdispersion(model: Model, objective: Objective, best: Maximum, space: Space) -> Array:
    """Put in `best` any higher maximum that has overdispersion, where the one found has none. Say where.

    One large count can be fitted so closely that a little overdispersion does harm, though a lot does good.
    """
    last = model.predictors[-1]
    probes, j = last.parameter.probes, last.span.start
    if not probes or last.x is not None or not last.size or model.is_exchangeable:
        return np.zeros(model.size, bool)
    live = np.flatnonzero(best.stationary & (best.theta[:, j] <= 0))
    held = np.diag(np.arange(model.width) == j)[None] * 1.0
    along = replace(space, pinned=held if space.pinned is None else space.pinned + held)
    theta, value = best.theta[live], best.value[live]
    start, height = np.full(best.theta.shape, np.nan), np.full(model.size, -np.inf)
    for probe in probes:
        if not len(live):
            break
        theta[:, j] = probe
        here = maximise(_among(objective, live), theta, along.take(live), range(6), _ROUGH)
        rose = (here.value > value) & (here.value > height[live])
        start[live[rose]], height[live[rose]] = here.theta[rose], here.value[rose]
        going = here.value > best.value[live] - _HOPELESS
        live, theta, value = live[going], here.theta[going], here.value[going]
    chosen = np.flatnonzero(np.isfinite(height))
    return _restart(objective, best, space, chosen, start[chosen])


def restart_firth(model: Model, best: Maximum, space: Space) -> None:
    """Put in `best` any higher maximum of Firth's objective that lies towards the plain likelihood's, or 0.

    A far-out row has much information while its fit is poor, so the penalty can hold a slope near 0.
    """
    x = model.predictors[0].x
    if not model.penalised or x is None:
        return
    exposed = leverages(x, model.observed.weights, space.pinned).max(axis=1) > _FAR_OUT
    if not exposed.any():
        return
    plain = replace(model, penalised=False)
    point = plain.evaluate(best.theta)
    pull = dot(times(restricted_inverse(point.information, space.pinned)[0], point.score), point.score)
    chosen = np.flatnonzero(best.stationary & exposed & (pull > _STRAINED))
    far = maximise(_among(plain.evaluate, chosen), best.theta[chosen], space.take(chosen), range(12), 0.5)
    for start in (far.theta, best.theta[chosen] / 3):
        _restart(model.evaluate, best, space, chosen, start)


def _among(objective: Objective, chosen: Array) -> Objective:
    def restricted(theta: Array, index: Index) -> Evaluation:
        return objective(theta, chosen[index])

    return restricted


def _restart(objective: Objective, best: Maximum, space: Space, chosen: Array, start: Array) -> Array:
    other = maximise(_among(objective, chosen), start, space.take(chosen), range(100))
    better = other.stationary & other.definite & (other.value > best.value[chosen] + 1e-6)
    best.put(chosen[better], other.take(better))
    return np.isin(np.arange(len(best.value)), chosen[better])
