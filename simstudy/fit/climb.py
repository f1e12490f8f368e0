"""Maximising a model's objective, also where the maximum lies against the edge of the parameter space."""

from collections.abc import Callable

import numpy as np

from simstudy.arrays import Array, Index
from simstudy.fit.model import Model
from simstudy.fit.newton import Maximum, Point, Space, maximise

Penalty = Callable[[Point, Array, Array], Point]  # from a point, its parameters, and its replicates

_BARRIERS = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7)


def climb(model: Model, start: Array, space: Space, penalty: Penalty | None = None) -> tuple[Maximum, Array]:
    """The maximum, and where it lies against an edge that the covariates or other parameters decide."""
    everyone = np.arange(model.size)

    def run(chosen: Array, theta: Array, barrier: float, evaluations: int) -> Maximum:
        whole = len(chosen) == model.size

        def objective(trial: Array, index: Index) -> Point:
            point = model.evaluate(trial, index if whole else chosen[index], barrier=barrier)
            return penalty(point, trial, chosen[index]) if penalty else point

        return maximise(objective, theta, space.take(chosen), range(evaluations))

    best = run(everyone, start, 0, 25 if model.fenced else 300)
    against = np.zeros(model.size, bool)
    stuck = np.flatnonzero(~(best.stationary & best.definite) & np.isfinite(best.value))
    if not model.fenced or not len(stuck):
        return best, against
    # A barrier keeps the search inside. The maximum is linear in its weight, so extrapolate to none.
    near = nearer = run(stuck, start[stuck], _BARRIERS[0], 100)
    for barrier in _BARRIERS[1:]:
        near, nearer = nearer, run(stuck, nearer.theta, barrier, 100)
    free = run(stuck, nearer.theta, 0, 5)
    inside = free.stationary & free.definite
    for name in ("theta", "covariance"):
        getattr(nearer, name)[:] += (getattr(nearer, name) - getattr(near, name)) / 9
    nearer.value[:] = free.value
    nearer.step[:] = 0
    nearer.put(np.flatnonzero(inside), Maximum(*(array[inside] for array in vars(free).values())))
    best.put(stuck, nearer)
    against[stuck] = ~inside
    return best, against
