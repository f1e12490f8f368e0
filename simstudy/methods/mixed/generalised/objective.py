"""A generalised model's deviance as the search wants it: in β, θ and any √α, with a Hessian."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simstudy.arrays import Array, pick
from simstudy.families.counting import log_rising
from simstudy.methods.mixed.covariance import Pattern
from simstudy.methods.mixed.generalised.laplace import laplace
from simstudy.methods.mixed.generalised.rows import LINKS
from simstudy.methods.mixed.generalised.tree import Tree
from simstudy.methods.mixed.search import Minimum, minimise
from simstudy.numerics.linear_algebra import dot, times

_NUDGE = 2e-6  # for differences of the exact gradient, which then have five or six digits
_SECANT_EVALUATIONS = 30  # three times what an ordinary fit takes


@dataclass(frozen=True)
class Response:
    """How y depends on η. It is `overdispersed` for the negative binomial, and has one node for Laplace."""

    link: str
    overdispersed: bool
    nodes: int

    @property
    def is_binomial(self) -> bool:
        return self.link != "log"

    @cached_property
    def rule(self) -> Array:
        nodes, weights = np.polynomial.hermite_e.hermegauss(self.nodes)
        return np.array([nodes, weights / weights.sum()])


@dataclass(frozen=True)
class Objective:
    """`given` is as `row_terms` has it. A penalty holds β at 0 in the `pinned` (B, p, p) directions.

    Each data set's latest evaluation leaves its `modes`, and the two `least` values that `laplace` gives.
    """

    response: Response
    x: Array
    z: Array
    given: Array
    tree: Tree
    pattern: Pattern
    pinned: Array
    modes: Array
    least: Array

    def evaluate(self, sets: Array, points: Array) -> tuple[Array, Array]:
        """The deviance less its constant, and its gradient."""
        p, width, response = self.x.shape[1], self.x.shape[1] + self.pattern.size, self.response
        natural, found = np.zeros((len(sets), width + 1)), np.empty((len(sets), width + 4))
        natural[:, : points.shape[1]] = points
        natural[:, -1] **= 2
        tree, rule = tuple(vars(self.tree).values()), response.rule if self.pattern.size else np.ones((2, 1))
        link, pairs = LINKS.index(response.link), self.pattern.pairs
        laplace(link, self.x, self.z, self.given, tree, pairs, rule, sets, natural, self.modes, found)
        value, gradient = found[:, 0], found[:, 1 : 1 + points.shape[1]]
        if response.overdispersed:
            counts = pick(self.given[:, 0] * self.given[:, 3], sets)
            counts = np.broadcast_to(counts, (len(sets), counts.shape[1]))
            rising, slope, _ = log_rising(np.nan_to_num(natural[:, -1:]), counts)
            value -= 2 * rising.sum(axis=1)
            gradient[:, -1] = 2 * points[:, -1] * (gradient[:, -1] - 2 * slope.sum(axis=1))
        held = times(self.pinned[sets], points[:, :p])
        gradient[:, :p] += 2 * held
        self.least[sets] = found[:, -2:]
        return value + dot(held, held), gradient

    def by_differences(self, sets: Array, points: Array) -> tuple[Array, Array, Array]:
        width = points.shape[1]
        nudges = _NUDGE * (1 + np.abs(points))
        around = points[:, None] + np.eye(1 + width, width, -1) * nudges[:, None]
        value, gradient = self.evaluate(
            sets.repeat(1 + width), around.reshape(len(sets) * (1 + width), width)
        )
        gradient = gradient.reshape(around.shape)
        hessian = (gradient[:, 1:] - gradient[:, :1]) / nudges[:, :, None]
        return value[:: 1 + width], gradient[:, 0], (hessian + hessian.mT) / 2

    def approach(self, sets: Array, start: Array) -> Minimum:
        """Get near the minimum with one gradient a step, by symmetric rank-one updates of a Hessian."""
        first = self.by_differences(sets, start)
        latest, slopes, hessians, fresh = start.copy(), first[1].copy(), first[2], [first]

        def by_secants(jobs: Array, points: Array) -> tuple[Array, Array, Array]:
            if fresh:
                return fresh.pop()
            value, gradient = self.evaluate(sets[jobs], points)
            move = points - latest[jobs]
            miss = gradient - slopes[jobs] - times(hessians[jobs], move)
            along = dot(miss, move)
            sound = along**2 > 1e-4 * dot(miss, miss) * dot(move, move)  # or else the update is wild
            hessians[jobs[sound]] += (miss[:, :, None] * miss[:, None] / along[:, None, None])[sound]
            sound = np.isfinite(value)
            latest[jobs[sound]], slopes[jobs[sound]] = points[sound], gradient[sound]
            return value, gradient, hessians[jobs]

        return minimise(by_secants, np.arange(len(sets)), start, _SECANT_EVALUATIONS)

    def finish(self, sets: Array, start: Array) -> Minimum:
        return minimise(self.by_differences, sets, start, 100)
