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
from simstudy.numerics.linear_algebra import diagonal_of, invert

# From the numbers of some data sets and a point for each, to the deviances with two derivatives.
Objective = Callable[[Array, Array], tuple[Array, Array, Array]]

SEARCHING, CONVERGED, RAN_OFF, STUCK = range(4)
_DECREMENT = 1e-8  # one more step from here leaves about 1e-8 of a standard error
_SHORT = 3e-6  # step²/θ, which is about the error that a step with an exact Hessian leaves
_NEAR_ENOUGH = 1e-6  # a decrement at which to stop if rounding error hides any further gain
_ZERO = 1e-7  # a relative sd this small changes the deviance by less than its rounding error
_FAR = 1e6  # a relative sd past which the residuals are rounding error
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
        return np.asarray((self.state == CONVERGED) | (self.decrement < _NEAR_ENOUGH))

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
        values, gradients, hessians = map(np.ascontiguousarray, objective(sets[live], trial[live]))
        _advance(
            live,
            values,
            gradients,
            hessians,
            trial,
            point,
            step,
            promise,
            best,
            hessian,
            decrement,
            state,
            exact,
        )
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


@kernel
def _advance(
    live: Array,
    values: Array,
    gradients: Array,
    hessians: Array,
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
    width = point.shape[1]
    work, vectors, scale = np.empty((width, width)), np.empty((width, width)), np.empty(width)
    for place in range(len(live)):
        job, check = live[place], values[place]
        for i in range(width):
            for j in range(width):
                check += gradients[place, i] + hessians[place, i, j]
        noise = 1e-14 * (100 + abs(values[place]))
        accepted = math.isfinite(check) and values[place] <= best[job] - 0.1 * promise[job] + noise
        promise[job] *= 0.3
        if accepted:
            best[job] = values[place]
            for i in range(width):
                point[job, i], scale[i] = trial[job, i], 0.3 + abs(trial[job, i])
                for j in range(i + 1):
                    hessian[job, i, j] = hessian[job, j, i] = hessians[place, i, j]
                    work[i, j] = work[j, i] = hessians[place, i, j] * scale[i] * scale[j]
            decrement[job], promise[job] = (
                _newton_step(work, vectors, scale, gradients[place], step[job]),
                0.0,
            )
            for i in range(width):
                promise[job] -= gradients[place, i] * step[job, i]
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
        if outmost > (math.sqrt(_FAR) if level else _FAR):
            state[job] = RAN_OFF
        elif not accepted and longest < 1e-9:
            state[job] = CONVERGED if decrement[job] < _NEAR_ENOUGH else STUCK
        elif accepted and level and not moving:
            state[job] = CONVERGED
            for i in range(width):
                point[job, i] = trial[job, i]


@kernel
def _newton_step(matrix: Array, vectors: Array, scale: Array, gradient: Array, step: Array) -> float:
    """With each eigenvalue made positive, and a stride along any that was negative. Gives the decrement."""
    width, decrement = len(step), 0.0
    _diagonalise(matrix, vectors)
    for i in range(width):
        step[i] = 0.0
    for j in range(width):
        slope = 0.0
        for i in range(width):
            slope += vectors[j, i] * gradient[i] * scale[i]
        length = min(abs(slope) / max(abs(matrix[j, j]), 1e-9), 1.0)
        if matrix[j, j] < -1e-7:
            length = max(length, 0.3)
            decrement -= matrix[j, j] * length * length
        decrement += abs(slope) * length
        for i in range(width):
            step[i] -= math.copysign(length, slope) * vectors[j, i] * scale[i]
    return decrement


@kernel
def _diagonalise(matrix: Array, vectors: Array) -> None:
    """Jacobi's rotations. The eigenvalues are left on the diagonal, and the eigenvectors in rows."""
    width = len(matrix)
    for i in range(width):
        for j in range(width):
            vectors[i, j] = i == j
    for _ in range(30):
        rotated = False
        for i in range(width):
            for j in range(i):
                if matrix[i, j] ** 2 <= 1e-20 * abs(matrix[i, i] * matrix[j, j]):
                    continue
                rotated, ratio = True, (matrix[j, j] - matrix[i, i]) / (2 * matrix[i, j])
                tangent = math.copysign(1, ratio) / (abs(ratio) + math.sqrt(ratio * ratio + 1))
                cos = 1 / math.sqrt(tangent * tangent + 1)
                sin, shift = tangent * cos, tangent * matrix[i, j]
                first, second = matrix[i, i] - shift, matrix[j, j] + shift
                for k in range(width):
                    one, other = vectors[i, k], vectors[j, k]
                    vectors[i, k], vectors[j, k] = cos * one - sin * other, sin * one + cos * other
                    one, other = matrix[i, k], matrix[j, k]
                    matrix[i, k] = matrix[k, i] = cos * one - sin * other
                    matrix[j, k] = matrix[k, j] = sin * one + cos * other
                matrix[i, i], matrix[j, j], matrix[i, j], matrix[j, i] = first, second, 0.0, 0.0
        if not rotated:
            break
