"""Newton's method for many deviances at once, which leaves saddle points and lands exactly on 0.

A deviance is even in each column of Λ, so a variance of 0 is always stationary, and `numerics/newton.py`
would stop there. This search steps along negative curvature (Nocedal and Wright 2006, section 3.4).
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from simstudy.arrays import Array
from simstudy.numerics.compiled import kernel
from simstudy.numerics.lanes import Lanes, in_lanes, lanes_for, load, store
from simstudy.numerics.linear_algebra import diagonal_of, invert

# From the numbers of some data sets and a point for each, to the deviances with two derivatives.
Objective = Callable[[Array, Array], tuple[Array, Array, Array]]

SEARCHING, CONVERGED, RAN_OFF, STUCK = range(4)
_DECREMENT = 1e-8  # one more step from here leaves about 1e-8 of a standard error
_SHORT = 3e-6  # step²/θ, which is about the error that a step with an exact Hessian leaves
_NEAR_ENOUGH = 1e-6  # a decrement at which to stop if rounding error hides any further gain
_ZERO = 1e-7  # a relative sd this small changes the deviance by less than its rounding error
LARGE = 1e3  # a relative sd past which a search may be on its way to a limit
_FAR = 1e6  # and one past which the residuals are rounding error
_EVALUATIONS = 300  # a curved valley near a correlation of ±1 can take a hundred
# In 29,000 random unbalanced designs, no first search missed a better fit past either of these.
_SURE = 3.0  # standard errors from 0
_MANY_GROUPS = 12.0


@dataclass(frozen=True)
class Minimum:
    """The `value`, the `hessian` and the Newton `decrement` are those one small step before the `point`."""

    point: Array
    value: Array
    hessian: Array
    decrement: Array
    state: Array

    @property
    def settled(self) -> Array:
        """Whether the deviance is at its least, be that in a limit."""
        return np.asarray((self.state != STUCK) | (self.decrement < _NEAR_ENOUGH))

    def take(self, index: Array) -> "Minimum":
        return Minimum(*(each[index] for each in vars(self).values()))

    def put(self, index: Array, other: "Minimum") -> None:
        for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True):
            mine[index] = theirs


def minimise(
    objective: Objective, sets: Array, start: Array, evaluations: int = _EVALUATIONS, exact: bool = False
) -> Minimum:
    """With `exact` Hessians, which the caller evaluates again at the end, it stops a step sooner."""
    count, width = start.shape
    point, trial, step = start.copy(), start.copy(), np.zeros(start.shape)
    best, decrement, promise = np.full(count, np.inf), np.full(count, np.inf), np.zeros(count)
    hessian, state, live = np.zeros((count, width, width)), np.zeros(count, np.int64), np.arange(count)
    for _ in range(evaluations):
        at = trial[live]
        values, gradients, hessians = map(np.ascontiguousarray, objective(sets[live], at))
        found = values, gradients, hessians, *_principal_axes(hessians, 0.3 + np.abs(at))
        _advance(live, found, trial, point, step, promise, best, hessian, decrement, state, exact)
        if not len(live := live[state[live] == SEARCHING]):
            break
    state[live] = np.where(decrement[live] < _NEAR_ENOUGH, CONVERGED, STUCK)
    return Minimum(point, best, hessian, decrement, state)


def doubtful(found: Minimum, sds: Array, groups: Array) -> Array:
    """Which data sets may have a lower minimum elsewhere.

    `sds` marks those among the parameters. `groups` (B,) is the least effective number behind any of them.
    """
    unsure = found.state != CONVERGED
    if len(few := np.flatnonzero(~unsure & ~(groups > _MANY_GROUPS))):
        errors = np.sqrt(2 * diagonal_of(invert(found.hessian[few])[0]))
        unsure[few] = ~(np.abs(found.point[few]) > _SURE * errors)[:, sds].all(axis=1)
    return np.asarray(unsure)


def try_others(
    found: Minimum, search: Callable[[Array, Array], Minimum], chosen: Array, starts: Iterable[Array]
) -> None:
    """Search again from each of the (b|1, P) starts for the chosen data sets, and keep whatever is better."""
    if not len(chosen):
        return
    points = [np.broadcast_to(each, found.point[chosen].shape) for each in starts]
    other = search(np.tile(chosen, len(points)), np.concatenate(points))
    for jobs in np.arange(len(other.state)).reshape(len(points), -1):
        lower = (
            other.value[jobs] - other.decrement[jobs] / 2 < (found.value - found.decrement / 2)[chosen] - 1e-7
        )
        better = other.settled[jobs] & (lower | ~found.settled[chosen])
        found.put(chosen[better], other.take(jobs[better]))


@kernel(borrows=True)
def _advance(
    live: Array,
    found: tuple[Array, ...],
    trial: Array,
    point: Array,
    step: Array,
    promise: Array,
    best: Array,
    hessian: Array,
    decrement: Array,
    state: Array,
    exact: bool,
) -> None:
    """Accept or shorten each live search's step, and set its next `trial`.

    A step must gain a tenth of what the slope would `promise`, or it could leap between θ and −θ for ever.
    """
    width, (values, gradients, hessians, curvatures, axes) = point.shape[1], found
    for place in range(len(live)):
        job, check = live[place], values[place]
        for i in range(width):
            for j in range(width):
                check += gradients[place, i] + hessians[place, i, j]
        noise = 1e-14 * (100 + abs(values[place]))
        accepted = math.isfinite(check) and values[place] <= best[job] - 0.1 * promise[job] + noise
        promise[job] *= 0.3
        if accepted:
            best[job], decrement[job], promise[job] = values[place], 0.0, 0.0
            for i in range(width):
                point[job, i], step[job, i] = trial[job, i], 0.0
                for j in range(width):
                    hessian[job, i, j] = hessians[place, i, j]
            for j in range(width):  # with each curvature made positive, and a stride along any that was not
                slope, curvature = 0.0, curvatures[place, j, j]
                for i in range(width):
                    slope += axes[place, j, i] * gradients[place, i]
                length = min(abs(slope) / max(abs(curvature), 1e-9), 1.0)
                if curvature < -1e-7:
                    length = max(length, 0.3)
                    decrement[job] -= curvature * length * length
                decrement[job] += abs(slope) * length
                promise[job] += abs(slope) * length
                for i in range(width):
                    step[job, i] -= math.copysign(length, slope) * axes[place, j, i]
        longest, moving, outmost, short = 0.0, False, 0.0, exact
        for i in range(width):
            step[job, i] *= 1.0 if accepted else 0.3
            to = point[job, i] + step[job, i]
            trial[job, i] = to if abs(to) > _ZERO else 0.0
            longest = max(longest, abs(step[job, i]) / (1 + abs(to)))
            short &= step[job, i] ** 2 <= _SHORT * abs(to) * max(abs(to), 1.0)
            if abs(to) > _ZERO and abs(step[job, i]) > 0.05 * abs(to):
                moving, outmost = True, max(outmost, abs(to))
        level = decrement[job] < _DECREMENT or (short and decrement[job] < 1e-3)
        if outmost > LARGE and decrement[job] < _NEAR_ENOUGH + 1e-14 * outmost**2:  # rounding error grows so
            state[job] = RAN_OFF
        elif outmost > _FAR:
            state[job] = STUCK
        elif not accepted and longest < 1e-9:
            state[job] = CONVERGED if decrement[job] < _NEAR_ENOUGH else STUCK
        elif accepted and level and not moving:
            state[job] = CONVERGED
            for i in range(width):
                point[job, i] = trial[job, i]


def _principal_axes(hessians: Array, scale: Array) -> tuple[Array, Array]:
    """The Hessians made diagonal, and the rows along which they are: eigenvectors, in units of `scale`."""
    curvatures, axes, width = np.empty(hessians.shape), np.empty(hessians.shape), scale.shape[1]
    sweeps = 1 if width < 3 else 1 + 2 * width.bit_length()  # the error is squared in each
    _diagonalise(hessians, scale, sweeps, curvatures, axes, lanes_for(width**2))
    return curvatures, axes


@kernel(reorder=True)
def _diagonalise(
    hessians: Array, scales: Array, sweeps: int, curvatures: Array, axes: Array, lanes: Lanes
) -> None:
    """Jacobi's rotations."""
    (size, width), jobs = scales.shape, np.arange(len(scales))
    matrix, vectors = in_lanes((width, width), lanes), in_lanes((width, width), lanes)
    scale = in_lanes((width,), lanes)
    for job in range(0, size, len(lanes)):
        load(matrix, hessians, jobs, job)
        load(scale, scales, jobs, job)
        for i in range(width):
            for j in range(width):
                matrix[i, j], vectors[i, j] = matrix[i, j] * scale[i] * scale[j], (i == j) * scale[i]
        for _ in range(sweeps):
            for i in range(width):
                for j in range(i):
                    entry, gap = matrix[i, j], (matrix[j, j] - matrix[i, i]) / 2
                    tangent = entry / (
                        gap + math.copysign(math.sqrt(gap * gap + entry * entry + 1e-300), gap)
                    )
                    cos = 1 / math.sqrt(tangent * tangent + 1)
                    sin = tangent * cos
                    first, second = matrix[i, i] - tangent * entry, matrix[j, j] + tangent * entry
                    for k in range(width):
                        one, other = vectors[i, k], vectors[j, k]
                        vectors[i, k], vectors[j, k] = cos * one - sin * other, sin * one + cos * other
                        one, other = matrix[i, k], matrix[j, k]
                        matrix[i, k] = matrix[k, i] = cos * one - sin * other
                        matrix[j, k] = matrix[k, j] = sin * one + cos * other
                    matrix[i, i], matrix[j, j], matrix[i, j], matrix[j, i] = first, second, 0.0, 0.0
        store(matrix, curvatures, jobs, job)
        store(vectors, axes, jobs, job)
