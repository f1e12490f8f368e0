"""Maximising a model's objective, also where the maximum lies against the edge of the parameter space."""

from collections.abc import Callable
from functools import partial

import numpy as np

from simstudy.arrays import Array, Index
from simstudy.methods.likelihood.model import Model
from simstudy.methods.likelihood.multistart.search import restart
from simstudy.numerics.newton import Evaluation, Maximum, Objective, Space, maximise

Penalty = Callable[[Evaluation, Array, Array], Evaluation]  # from a point, its parameters, and its replicates

# Each is a tenth of the last, so that a few steps follow the path, and the extrapolation leaves about 1e-13.
_BARRIERS = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7)


def maximise_constrained(
    model: Model, start: Array, space: Space, penalty: Penalty | None = None
) -> tuple[Maximum, Array]:
    """The maximum, and where it lies against an edge that the covariates or other parameters decide."""
    everyone = np.arange(model.size)

    def objective_of(chosen: Array, barrier: float) -> Objective:
        whole = len(chosen) == model.size

        def objective(trial: Array, index: Index) -> Evaluation:
            point = model.evaluate(trial, index if whole else chosen[index], barrier=barrier)
            return penalty(point, trial, chosen[index]) if penalty else point

        return objective

    def run(chosen: Array, theta: Array, barrier: float, evaluations: int) -> Maximum:
        return maximise(objective_of(chosen, barrier), theta, space.take(chosen), range(evaluations))

    # Against an edge plain steps only creep, so the barrier takes over after twice the usual number.
    best = run(everyone, start, 0, 25 if model.constrained else 300)
    against = np.zeros(model.size, bool)
    stuck = np.flatnonzero(~(best.stationary & best.definite) & np.isfinite(best.value))
    if model.constrained and len(stuck):
        edge, against[stuck] = _with_barrier(partial(run, stuck), start[stuck])
        best.put(stuck, edge)
    if penalty is None or not model.penalised:
        against &= ~restart(model, objective_of(everyone, 0), best, space)
    return best, against


def _with_barrier(run: Callable[[Array, float, int], Maximum], start: Array) -> tuple[Maximum, Array]:
    """A logarithmic barrier keeps the search inside (Fiacco and McCormick, 1968).

    The maximum is linear in its weight, so extrapolate to none.
    """
    near = nearer = run(start, _BARRIERS[0], 100)
    for barrier in _BARRIERS[1:]:
        near, nearer = nearer, run(nearer.theta, barrier, 100)
    free = run(nearer.theta, 0, 5)
    inside = free.stationary & free.definite
    for name in ("theta", "covariance"):
        getattr(nearer, name)[:] += (getattr(nearer, name) - getattr(near, name)) / 9
    nearer.value[:] = free.value
    nearer.step[:] = 0
    nearer.put(inside, free.take(inside))
    return nearer, ~inside
