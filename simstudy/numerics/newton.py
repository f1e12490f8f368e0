"""Newton's method with backtracking, on a batch of problems. Each leaves the batch when it is done.

The line search and the treatment of indefinite curvature are Nocedal and Wright's (2006, chapter 3). Bounds
are held by an active set, and the search stops on the Newton decrement (Boyd and Vandenberghe, 2004).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from simstudy.arrays import Array, Index, pick
from simstudy.numerics.linear_algebra import dot, restricted_inverse, times

# The decrement is the squared distance to the maximum in standard errors, so it has no units.
DECREMENT = 1e-13  # which is 3e-7 standard errors, and one more step squares that
_ROUNDING_FLOOR = 1e-6  # a decrement that no longer falls is accepted within a thousandth of a standard error
_SHORTEST = 1e-30  # a share of a step. Even one from a curvature that is only rounding is by then no move
_ON_BOUND = 1e-9  # in the parameter's units and in standard errors: more than rounding, and of no consequence


@dataclass(frozen=True)
class Evaluation:
    """An objective's value (B,), gradient (B, P) and negative Hessian (B, P, P)."""

    value: Array
    score: Array
    information: Array


Objective = Callable[[Array, Index], Evaluation]  # the parameters of some replicates, and which those are


def among(objective: Objective, chosen: Array) -> Objective:
    """The objective of some of the problems, which are numbered afresh."""
    return lambda theta, index: objective(theta, chosen[index])


@dataclass(frozen=True)
class Space:
    """Where the search may go: within (P,) bounds, and not along the (B|1, P, P) projector `pinned`.

    The sizes of one step's parts, weighted by `step_weights` (B|1, P), may sum to at most 1, or to
    `step_growth` times what the parameters' own sizes sum to.
    """

    lower: Array
    upper: Array
    pinned: Array | None = None
    step_weights: Array | None = None
    step_growth: float = 0

    @classmethod
    def unbounded(cls, width: int, pinned: Array | None = None) -> "Space":
        return cls(np.full(width, -np.inf), np.full(width, np.inf), pinned)

    def take(self, index: Index) -> "Space":
        pinned, step_weights = (
            None if each is None else pick(each, index) for each in (self.pinned, self.step_weights)
        )
        return replace(self, pinned=pinned, step_weights=step_weights)

    def holding(self, span: slice) -> "Space":
        """The same, with these parameters pinned too."""
        free = np.eye(len(self.lower))
        free[span] = 0
        kept = 0 if self.pinned is None else free @ self.pinned @ free
        return replace(self, pinned=np.eye(len(free))[None] - free + kept)

    def at_bound(self, theta: Array) -> Array:
        at: Array = (theta <= self.lower) | (theta >= self.upper)
        return at


@dataclass(frozen=True)
class Maximum:
    """Where the search stopped.

    `stationary` says that the gradient vanished there, and `definite` that the curvature is a maximum's.
    `covariance` is the inverse information, 0 along what is pinned or at a bound. `step` is the last step.
    """

    theta: Array
    value: Array
    covariance: Array
    step: Array
    stationary: Array
    definite: Array

    def take(self, index: Index) -> "Maximum":
        return Maximum(*(array[index] for array in vars(self).values()))

    def put(self, index: Index, other: "Maximum") -> None:
        for name, array in vars(self).items():
            array[index] = getattr(other, name)


def maximise(
    objective: Objective,
    start: Array,
    space: Space,
    evaluations: range = range(300),
    enough: float = DECREMENT,
) -> Maximum:
    """Search from (B, P) starts until the decrement is below `enough`. A start with NaN in it is skipped.

    Each is evaluated more than `evaluations.start` times, and at most `evaluations.stop`.
    """
    size, width = start.shape
    best = Maximum(
        start.copy(),
        np.full(size, -np.inf),
        np.zeros((size, width, width)),
        np.zeros((size, width)),
        np.zeros(size, bool),
        np.zeros(size, bool),
    )
    decrement, length = np.full(size, np.inf), np.zeros(size)
    active = np.flatnonzero(np.isfinite(np.einsum("bi->b", start)))
    trial = start.take(active, axis=0)
    for done in range(evaluations.stop):
        if not len(active):
            break
        index: Index = slice(None) if len(active) == size else active
        point = objective(trial, index)
        before = best.value[index]
        sound = np.isfinite(
            point.value + np.einsum("bij->b", point.information) + np.einsum("bi->b", point.score)
        )
        # Close to the maximum, the value's rounding error can outweigh the gain. These allow for a
        # likelihood that cancels to eight digits, and are far below any difference that matters.
        slack = np.where(decrement[index] < 1e-4, 1e-5, 1e-8) + 1e-13 * np.abs(before)
        better = sound & (point.value >= before - slack)
        if not better.all():
            worse = active[~better]
            length[worse] *= _shortening((point.value - before)[~better], (length * decrement)[worse])
            index, trial = active[better], trial[better]
            point = Evaluation(point.value[better], point.score[better], point.information[better])
        _snap(trial, point, space)
        covariance, step, definite = _direction(point, trial, here := space.take(index))
        latest = dot(step, point.score)
        # Rounding in the data can keep the decrement from falling any further.
        stalled = (latest < _ROUNDING_FLOOR) & (latest > 0.9 * decrement[index])
        stationary = ((latest < enough) | stalled) & (done >= evaluations.start)
        best.put(index, Maximum(trial, point.value, covariance, step, stationary, definite))
        decrement[index], length[index] = latest, _reach(trial, step, here)
        active = active[~best.stationary[active] & (length[active] > _SHORTEST)]
        trial = _advance(
            best.theta.take(active, axis=0), best.step.take(active, axis=0), length[active], space
        )
    # The last step is far too short to need checking, and doubles the digits of the estimate.
    polish = best.stationary & best.definite
    best.theta[:] = _advance(best.theta, np.where(polish[:, None], best.step, 0), length, space)
    return best


def _shortening(gain: Array, predicted: Array) -> Array:
    """How much to shorten a step that lost ground, from the parabola through what is known.

    It at least halves, so that the search ends, and keeps a twentieth, in case the parabola is far out.
    """
    return np.where(np.isfinite(gain), np.clip(0.5 * predicted / (predicted - gain), 0.05, 0.5), 0.3)


def _bounded(space: Space) -> Array:
    return np.flatnonzero(np.isfinite(space.lower) | np.isfinite(space.upper))


def _reach(theta: Array, step: Array, space: Space) -> Array:
    """The share of each step that stays within the bounds, and is not too long."""
    share = np.ones(len(theta))
    if space.step_weights is not None:
        allowed = np.fmax(dot(np.abs(theta), space.step_weights) * space.step_growth, 1)
        share = np.fmin(share, allowed / dot(np.abs(step), space.step_weights))
    for j in _bounded(space):
        room = np.where(step[:, j] < 0, space.lower[j], space.upper[j]) - theta[:, j]
        share = np.fmin(share, np.where(step[:, j] == 0, 1, room / step[:, j] * (1 + 1e-12)))
    return share


def _advance(theta: Array, step: Array, length: Array, space: Space) -> Array:
    moved: Array = theta + step * length[:, None]
    for j in _bounded(space):
        np.clip(moved[:, j], space.lower[j], space.upper[j], out=moved[:, j])
    return moved


def _snap(theta: Array, point: Evaluation, space: Space) -> None:
    """Put on its bound a parameter that only rounding keeps off it, as when a variance equals a mean."""
    for j in _bounded(space):
        precision = np.sqrt(np.abs(point.information[:, j, j]))
        for bound in (space.lower[j], space.upper[j]):
            gap = np.abs(theta[:, j] - bound)
            if len(near := np.flatnonzero((gap < _ON_BOUND) & (gap * precision < _ON_BOUND))):
                theta[near, j] = bound
                point.score[near, j] *= np.abs(point.score[near, j]) > 1e-8 * precision[near]


def _direction(point: Evaluation, theta: Array, space: Space) -> tuple[Array, Array, Array]:
    """The covariance, the Newton step, and whether the information is positive definite."""
    covariance, definite = restricted_inverse(point.information, space.pinned)
    step = times(covariance, point.score)
    columns = _bounded(space)
    on_bound = (theta[:, columns] <= space.lower[columns]) | (theta[:, columns] >= space.upper[columns])
    edge = np.flatnonzero(on_bound.any(axis=1))
    if len(edge):
        # A parameter stays at its bound while the gradient, or else the step, points outwards.
        at, score, pinned = theta[edge], point.score[edge], space.take(edge).pinned
        inwards = np.where(at <= space.lower, 1, np.where(at >= space.upper, -1, 0))
        held = (inwards != 0) & (inwards * score <= 0)
        for _ in range(len(columns) + 1):
            covariance[edge], definite[edge] = restricted_inverse(point.information[edge], pinned, held)
            step[edge] = times(covariance[edge], score)
            if not (leaving := inwards * step[edge] < 0).any():
                break
            held |= leaving
    return covariance, step, definite
