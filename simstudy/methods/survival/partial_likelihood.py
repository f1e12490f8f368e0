"""Cox's (1972) partial likelihood: ℓ = Σ w·(η − log Σ w·exp η), over the events and then their risk sets."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from simstudy.arrays import Array, Index, pick
from simstudy.methods.survival.risk_sets import FollowUp, RiskSets, by_row, in_order, risk_sets
from simstudy.methods.survival.risk_sums import (
    at_risk,
    ratio,
    sum_at_risk,
    sum_while_at_risk,
    tie_totals,
    while_at_risk,
)
from simstudy.numerics.compiled import kernel
from simstudy.numerics.newton import Evaluation
from simstudy.numerics.normal_equations import add_up, own
from simstudy.numerics.quick_exp import LARGEST_EXPONENT, quick_exp


@dataclass(frozen=True)
class PartialLikelihood:
    """η = θ·x + offset. The `design` (B|1, P, n) is centred and orthonormal, and the offset (B|1, n|1)."""

    rows: FollowUp
    design: Array
    offset: Array | None
    efron: bool

    @cached_property
    def sets(self) -> RiskSets:
        return risk_sets(self.rows, efron=self.efron)

    @cached_property
    def x(self) -> Array:
        """The design, by position in the risk sets."""
        return in_order(self.sets, self.design)

    @cached_property
    def _offset(self) -> Array:
        shape = 1, 1, self.design.shape[2]
        return np.zeros(shape) if self.offset is None else in_order(self.sets, self.offset[:, None])

    @cached_property
    def mean_weight(self) -> Array:
        weights: Array = self.sets.weights.sum(axis=1) / self.sets.size
        return np.where(weights > 0, weights, 1)

    @cached_property
    def reach(self) -> Array:
        """(B, P): the most that a unit of each parameter moves any row's η."""
        return np.asarray(np.abs(self.x).max(axis=2))

    def take(self, index: Array) -> "PartialLikelihood":
        offset = None if self.offset is None else pick(self.offset, index)
        return PartialLikelihood(self.rows.take(index), pick(self.design, index), offset, self.efron)

    def within(self, strata: Array) -> "PartialLikelihood":
        return replace(self, rows=replace(self.rows, strata=strata))

    def evaluate(self, theta: Array, index: Index = slice(None)) -> Evaluation:
        size, width = theta.shape
        point = Evaluation(np.empty(size), np.empty((size, width)), np.empty((size, width, width)))
        chosen = np.arange(len(self.x))[index]
        into = point.value, point.score, point.information
        _evaluate(self.sets, self.x, self._offset, chosen, np.array(theta, order="C"), *into)
        return point

    def scores(self, theta: Array) -> Array:
        """(B, P, n): each row's weight times its score residual (Lin and Wei 1989), by row."""
        sets, x = self.sets, self.x
        eta = theta[:, None] @ x + self._offset
        middle = (eta.max(axis=2, keepdims=True) + eta.min(axis=2, keepdims=True)) / 2
        risk, share = sets.weights[:, None] * np.exp(eta - middle), sets.share[:, None]
        total = at_risk(sets, risk)
        means, hazard = ratio(at_risk(sets, risk * x), total), ratio(share, total)
        died = ratio(tie_totals(sets, share * means), tie_totals(sets, share))
        expected = risk * (x * while_at_risk(sets, hazard) - while_at_risk(sets, hazard * means))
        return by_row(sets, sets.deaths[:, None] * (x - died) - expected)


@kernel(reorder=True)
def _evaluate(
    sets: RiskSets,
    designs: Array,
    offsets: Array,
    chosen: Array,
    theta: Array,
    value: Array,
    score: Array,
    information: Array,
) -> None:
    """With a row's `expected` events e, the score is Σ(δ − e)x and the information Σe·xxᵀ − Σδ·x̄x̄ᵀ."""
    _, width, rows = designs.shape
    risk, inverse, expected, work = np.empty(rows), np.empty(rows), np.empty(rows), np.empty(rows)
    means, tree = np.empty((width, rows)), np.empty(2 * rows)
    between, unused = np.empty((width, width)), np.empty(width)
    for place, b in enumerate(chosen):
        x, count, deaths, share = designs[b], sets.size[b], sets.deaths[b], sets.share[b]
        total = _risks(sets, b, x, own(offsets, b)[0], theta[place], risk)
        sum_at_risk(sets, b, risk, inverse, tree)
        value[place] = total - _sum_of_logs(inverse, share, count)
        for i in range(count):
            inverse[i] = 1 / inverse[i]
            work[i] = share[i] * inverse[i]
        sum_while_at_risk(sets, b, work, expected, tree)
        for k in range(width):
            for i in range(count):
                work[i] = risk[i] * x[k, i]
            sum_at_risk(sets, b, work, means[k], tree)
            for i in range(rows):
                means[k, i] = means[k, i] * inverse[i] if i < count else 0.0
        for i in range(rows):
            expected[i] = expected[i] * risk[i] if i < count else 0.0
            work[i] = deaths[i] - expected[i]
        add_up(x, expected, work, information[place], score[place])
        add_up(means, share, work, between, unused)
        for k in range(width):
            for j in range(width):
                information[place, k, j] -= between[k, j]


@kernel(inline=True, reorder=True)
def _risks(sets: RiskSets, b: int, x: Array, offset: Array, theta: Array, risk: Array) -> float:
    """Fill in w·exp η, and give the events' Σ wη. Large η are centred, so that exp does not overflow."""
    count, weights, deaths = sets.size[b], sets.weights[b], sets.deaths[b]
    for i in range(count):
        risk[i] = offset[i]
    for k in range(len(theta)):
        coefficient = theta[k]
        for i in range(count):
            risk[i] += coefficient * x[k, i]
    large, total = 0, 0.0
    for i in range(count):
        large += abs(risk[i]) > LARGEST_EXPONENT
    if not large:
        for i in range(count):
            total += deaths[i] * risk[i]
            risk[i] = weights[i] * quick_exp(risk[i])
        return total
    least, most = np.inf, -np.inf
    for i in range(count):
        least, most = min(least, risk[i]), max(most, risk[i])
    for i in range(count):
        eta = risk[i] - (least + most) / 2
        total += deaths[i] * eta
        risk[i] = weights[i] * math.exp(eta)
    return total


@kernel
def _sum_of_logs(values: Array, weights: Array, count: int) -> float:
    """Σ weight·log value. A logarithm is slow, so values of weight 1 are multiplied while that is safe."""
    total, product = 0.0, 1.0
    for i in range(count):
        weight, value = weights[i], values[i]
        if weight * weight == weight and 1e-100 < value < 1e100:
            product *= weight * value + (1 - weight)
            if not 1e-200 < product < 1e200:
                total, product = total + math.log(product), 1.0
        elif weight > 0:
            total += weight * math.log(value)
    return total + math.log(product)
