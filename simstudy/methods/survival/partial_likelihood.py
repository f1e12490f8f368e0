"""Cox's (1972) partial likelihood: ℓ = Σ w·(η − log Σ w·exp η), over the events and then their risk sets."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from simstudy.arrays import Array, Index, any_in_row, pick, surely_finite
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
from simstudy.numerics.normal_equations import add_up, scratch, solve
from simstudy.numerics.quick_exp import LARGEST_EXPONENT, quick_exp, quick_log

_NEAR, _WHOLE_STEPS = 1e-6, 8  # a decrement whose square ends a search, and twice the usual steps to it
_SMALLEST = 1e-300  # total risk, below which it has lost digits
_SMALLEST_IN_BAND = 1e-100  # which leaves room for any weights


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
        weights: Array = np.einsum("bn->b", self.sets.weights) / self.sets.size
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
        chosen = np.arange(len(self.x))[index]
        point = self._within(self.sets, chosen, theta)
        if surely_finite(point.information):
            return point
        lost = np.flatnonzero(any_in_row(~np.isfinite(point.information)) & np.isfinite(theta.sum(axis=1)))
        part = self.take(chosen[lost])
        bands = [
            part._within(sets, np.arange(len(lost)), theta[lost]) for sets, _ in part._bands(theta[lost])
        ]
        for name, array in vars(point).items():
            array[lost] = sum(getattr(each, name) for each in bands)
        return point

    def near_peak(self) -> Array:
        """A start for the search: where whole Newton steps from 0 come to rest, or else 0."""
        return _approach(self.sets, self.x, self._offset, _NEAR * self.mean_weight)

    def _within(self, sets: RiskSets, chosen: Array, theta: Array) -> Evaluation:
        return Evaluation(*_evaluate(sets, self.x, self._offset, chosen, np.array(theta, order="C")))

    def _bands(self, theta: Array) -> Iterator[tuple[RiskSets, Array]]:
        """The likelihood as a sum over bands of events, each with (B, 1, n) w·exp η on its own scale.

        There is one band, unless an outlier puts some risk sets further below others than a float can reach.
        """
        sets, eta = self.sets, theta[:, None] @ self.x + self._offset
        pending = sets.share > 0
        while True:
            needed = (while_at_risk(sets, 1.0 * pending[:, None]) > 0) & (sets.weights > 0)[:, None]
            top = eta.max(axis=2, keepdims=True, where=needed, initial=-np.inf)
            risk = np.where(needed, np.exp(eta - top), 0)
            total = np.take_along_axis(at_risk(sets, risk)[:, 0], sets.start, axis=1)
            now = pending & ~(total < _SMALLEST_IN_BAND)
            band = sets._replace(
                weights=sets.weights * needed[:, 0], deaths=sets.deaths * now, share=sets.share * now
            )
            yield band, risk * sets.weights[:, None]
            if not (pending := pending & ~now).any():
                return

    def scores(self, theta: Array) -> Array:
        """(B, P, n): each row's weight times its score residual (Lin and Wei 1989), by row."""
        x, scores = self.x, np.zeros(self.x.shape)
        for sets, risk in self._bands(theta):
            share, total = sets.share[:, None], at_risk(sets, risk)
            means, hazard = ratio(at_risk(sets, risk * x), total), ratio(share, total)
            died = ratio(tie_totals(sets, share * means), tie_totals(sets, share))
            expected = risk * (x * while_at_risk(sets, hazard) - while_at_risk(sets, hazard * means))
            scores += sets.deaths[:, None] * (x - died) - expected
        return by_row(self.sets, scores)


@kernel
def _evaluate(
    sets: RiskSets, designs: Array, offsets: Array, chosen: Array, theta: Array
) -> tuple[Array, Array, Array]:
    size, width, rows = len(chosen), designs.shape[1], designs.shape[2]
    value, score, information = np.empty(size), np.empty((size, width)), np.empty((size, width, width))
    room, tree, between = scratch(4 + width, rows), np.empty(2 * rows), np.empty((width + 1, width))
    for place, b in enumerate(chosen):
        given = designs[b], offsets[min(b, len(offsets) - 1), 0], theta[place]
        total = _evaluate_one(sets, b, *given, score[place], information[place], room, tree, between)
        value[place] = total + _sum_of_logs(room[1], sets.share[b])
    return value, score, information


@kernel
def _approach(sets: RiskSets, designs: Array, offsets: Array, enough: Array) -> Array:
    """Each data set stays in the processor's cache throughout, and no logarithm is needed."""
    size, width, rows = designs.shape
    theta, step, information = np.zeros((size, width)), np.empty(width), np.empty((width, width))
    room, tree, between = scratch(4 + width, rows), np.empty(2 * rows), np.empty((width + 1, width))
    for b in range(size):
        given, decrement = (designs[b], offsets[min(b, len(offsets) - 1), 0], theta[b]), np.inf
        for _ in range(_WHOLE_STEPS):
            _evaluate_one(sets, b, *given, step, information, room, tree, between)
            previous, decrement = decrement, solve(information, step, between)
            for k in range(width):
                theta[b, k] += step[k]
            if not enough[b] <= decrement < previous:
                break
        for k in range(width):
            theta[b, k] = theta[b, k] if decrement < enough[b] else 0.0
    return theta


@kernel(reorder=True, borrows=True)
def _sum_of_logs(values: Array, weights: Array) -> float:
    total = 0.0
    for i in range(len(values)):
        total += weights[i] * quick_log(values[i])
    return total


@kernel(reorder=True, borrows=True)
def _evaluate_one(
    sets: RiskSets,
    b: int,
    x: Array,
    offset: Array,
    theta: Array,
    score: Array,
    information: Array,
    room: Array,
    tree: Array,
    between: Array,
) -> float:
    """With a row's `expected` events e, the score is Σ(δ − e)x and the information Σe·xxᵀ − Σδ·x̄x̄ᵀ.

    It gives Σδη, and leaves 1 over each event's total risk in `room[1]`. Where that total is too small, the
    information is not finite.
    """
    (width, rows), count, deaths = x.shape, sets.size[b], sets.deaths[b]
    share = deaths if sets.plain[b] else sets.share[b]  # the same, but one array fewer to fetch
    risk, inverse, expected, work, means = room[0], room[1], room[2], room[3], room[4:]
    value = _risks(x, offset, theta, sets.weights[b], deaths, risk)
    sum_at_risk(sets, b, risk, inverse, tree)
    for i in range(rows):
        total = inverse[i]
        total = 1 / total if total > _SMALLEST else np.inf
        inverse[i] = total if share[i] > 0 else 0.0
        work[i] = share[i] * inverse[i]
    sum_while_at_risk(sets, b, work, expected, tree)
    for k in range(width):
        column, mean = x[k], means[k]
        for i in range(rows):
            work[i], mean[i] = risk[i] * column[i], 0
        sum_at_risk(sets, b, work, mean, tree)
        for i in range(rows):
            mean[i] *= inverse[i]
    for i in range(rows):
        expected[i] = expected[i] * risk[i] if i < count else 0.0
        work[i] = deaths[i] - expected[i]
    add_up(x, expected, work, information, score)
    add_up(means, share, work, between[:width], between[width])
    for k in range(width):
        for j in range(width):
            information[k, j] -= between[k, j]
    return value


@kernel(inline=True, reorder=True, borrows=True)
def _risks(x: Array, offset: Array, theta: Array, weights: Array, deaths: Array, risk: Array) -> float:
    """Fill in w·exp η, and give the events' Σ wη. Large η are taken from the largest, lest exp overflow."""
    rows = len(risk)
    for i in range(rows):
        risk[i] = offset[i]
    for k in range(len(theta)):
        coefficient = theta[k]
        for i in range(rows):
            risk[i] += coefficient * x[k, i]
    large, total = 0, 0.0
    for i in range(rows):
        large += abs(risk[i]) > LARGEST_EXPONENT
    if not large:
        for i in range(rows):
            total += deaths[i] * risk[i]
            risk[i] = weights[i] * quick_exp(risk[i])
        return total
    top = -np.inf
    for i in range(rows):
        top = max(top, risk[i]) if weights[i] > 0 else top
    for i in range(rows):
        total += deaths[i] * (risk[i] - top) if weights[i] > 0 else 0.0
        risk[i] = weights[i] * math.exp(risk[i] - top) if weights[i] > 0 else 0.0
    return total
