"""A likelihood on a batch of data sets, as a function of its parameters θ."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from simstudy.arrays import Array, Index, pick
from simstudy.families.base import Family, Observed, Terms
from simstudy.methods.likelihood.firth import jeffreys_penalty
from simstudy.methods.likelihood.predictor import Predictor
from simstudy.numerics.linear_algebra import cross_products, orthonormalise
from simstudy.numerics.newton import Evaluation, Space
from simstudy.numerics.normal_equations import normal_equations

_LONGEST_STEP = 5.0  # of a second formula, on its log scale
_TILE_BYTES = 600_000  # of one column of the replicates evaluated at once


@dataclass(frozen=True)
class Model:
    """`size` data sets. Once orthonormalised, `aliased` (B|1, P) marks parameters that carry nothing."""

    family: Family
    observed: Observed
    predictors: tuple[Predictor, ...]
    size: int
    penalised: bool = False
    aliased: Array | None = None

    @property
    def width(self) -> int:
        """P."""
        return int(self.predictors[-1].span.stop)

    @property
    def main(self) -> list[Predictor]:
        """The predictors of the parameter that the formula models."""
        return [each for each in self.predictors if each.parameter is self.predictors[0].parameter]

    @property
    def _has_family_constraint(self) -> bool:
        # A second formula is on the log scale, which keeps its parameter inside.
        return self.family.constrained and self.predictors[-1].columns is None

    @property
    def constrained(self) -> bool:
        return self._has_family_constraint or bool(self.predictors[0].edges)

    @property
    def is_exchangeable(self) -> bool:
        """Whether there are no covariates, and the known quantities are the same throughout."""
        offsets = (each.offset for each in self.predictors if each.offset is not None)
        no_design = all(each.columns is None for each in self.predictors)
        return no_design and all(each.size == 1 for each in (*self.observed.known.values(), *offsets))

    @cached_property
    def space(self) -> Space:
        lower, upper = np.full(self.width, -np.inf), np.full(self.width, np.inf)
        step_weights = None
        for each in self.predictors:
            if each.columns is None and each.link is each.parameter.scale:
                lower[each.span], upper[each.span] = each.parameter.bounds
            elif each.columns is not None and each.parameter is not self.predictors[0].parameter:
                # A long step could land where the likelihood has levelled off, as it does for a large size.
                step_weights = np.zeros((self.size, self.width)) if step_weights is None else step_weights
                step_weights[:, each.span] = np.abs(each.design).max(axis=2) / _LONGEST_STEP
        pinned = None if self.aliased is None else self.aliased[:, :, None] * np.eye(self.width)
        # An overdispersion that tends to a step needs slopes in the thousands, which fixed steps never reach.
        return Space(
            lower, upper, pinned, step_weights, 0.5 * any(each.saturates for each in self.predictors)
        )

    def rank(self, main: bool = False) -> Array:
        """The number of parameters that the design determines, (B|1,): all, or the main formula's."""
        stop = self.main[-1].span.stop if main else self.width
        rank = np.array([stop]) if self.aliased is None else (~self.aliased[:, :stop]).sum(axis=1)
        if self.observed.y.ndim == 2:
            return rank if main else rank - self.family.idle(self.observed)
        # A category that never occurs has no coefficients, whatever other data sets hold.
        occurring = sum(
            self.observed.total(counts)[:, 0] > 0 for counts in self.observed.y.transpose(2, 0, 1)
        )
        return np.asarray(rank // len(self.main) * np.maximum(occurring - 1, 1))

    def take(self, index: Index) -> "Model":
        size = len(range(self.size)[index]) if isinstance(index, slice) else len(index)
        predictors = tuple(each.take(index) for each in self.predictors)
        aliased = None if self.aliased is None else pick(self.aliased, index)
        return Model(self.family, self.observed.take(index), predictors, size, self.penalised, aliased)

    def orthonormalised(self) -> "Model":
        """The same model, in coordinates where nearly collinear covariates cost no digits."""
        if self.aliased is not None:
            return self
        predictors, aliased = [], np.zeros((self.size, self.width), bool)
        for each in self.predictors:
            if each.columns is not None:
                x, basis, aliased[:, each.span] = orthonormalise(each.design, self.observed.weights)
                each = replace(each, columns=x, basis=basis)
            predictors.append(each)
        return replace(self, predictors=tuple(predictors), aliased=aliased)

    def in_single_precision(self) -> "Model":
        """A copy that is about twice as fast to evaluate, and good for getting near the maximum."""

        def single(array: Array | None) -> Any:
            return None if array is None else array.astype(np.float32)

        known = {name: single(values) for name, values in self.observed.known.items()}
        observed = Observed(single(self.observed.y), known, single(self.observed.weights))
        predictors = tuple(
            replace(p, columns=p.columns if p.columns is None else single(p.design), offset=single(p.offset))
            for p in self.predictors
        )
        return replace(self, observed=observed, predictors=predictors)

    def working(self, theta: Array) -> list[Array]:
        return [each.working(theta) for each in self.predictors]

    def sizes(self, theta: Array) -> Array:
        """(B, P): how large each parameter would be to carry its whole predictor. Rounding goes with this."""
        sizes = np.empty(theta.shape)
        for each in self.predictors:
            largest = np.abs(each.linear(theta)).max(axis=1, keepdims=True) + (not each.link.has_units)
            sizes[:, each.span] = largest / np.abs(each.design).max(axis=2)
        return np.nan_to_num(sizes, posinf=0)

    def constant(self) -> Array:
        """The part of the log-likelihood that `evaluate` leaves out, (B|1,)."""
        return self.observed.total(self.family.constant(self.observed))[:, 0]

    def terms(self, theta: Array, *, barrier: float = 0, expected: bool = False) -> Terms:
        """Each row's log-likelihood, with derivatives in the linear predictors.

        `barrier` weights the log-distance to the edge of the parameter space.
        """
        eta = [each.linear(theta) for each in self.predictors]
        curves = {
            i: each.curve(eta[i])
            for i, each in enumerate(self.predictors)
            if each.link is not each.parameter.scale
        }
        working = [curves[i][0] if i in curves else value for i, value in enumerate(eta)]
        terms = self.family.terms(self.observed, working)
        if expected:
            terms = replace(terms, information=self.family.expected(self.observed, working))
        if barrier and self._has_family_constraint:
            terms = terms.plus(self.family.log_barrier(self.observed, working), barrier)
        if not curves:
            return terms
        value, score, information = terms.value, list(terms.score), dict(terms.information)
        for i, (_, slope, curvature) in curves.items():
            for pair in (pair for pair in information if i in pair):
                information[pair] = information[pair] * (slope * slope if pair == (i, i) else slope)
            if not expected:
                information[i, i] = information[i, i] - score[i] * curvature
            score[i] = score[i] * slope
        for edge, inwards in self.predictors[0].edges if barrier else ():
            gap = eta[0] - edge
            if self.predictors[0].link.has_units:
                height, slope, bend = np.log(inwards * gap), 1 / gap, 1 / gap**2
            else:  # log(1 − p), since a barrier that grew without end would push coefficients that run off
                odds = 1 / np.expm1(-gap)
                height, slope, bend = np.log(-np.expm1(gap)), -odds, odds * (1 + odds)
            value = value + barrier * height
            score[0], information[0, 0] = score[0] + barrier * slope, information[0, 0] + barrier * bend
        return Terms(value, score, information)

    def tiles(self, count: int) -> Iterator[slice]:
        """`count` replicates, in groups small enough to stay in cache."""
        row_bytes = self.observed.y.itemsize * (1 + self.width // 12)
        tile = max(1, _TILE_BYTES // (self.observed.rows * row_bytes))
        return (slice(start, start + tile) for start in range(0, count, tile))

    def evaluate(
        self, theta: Array, index: Index = slice(None), *, barrier: float = 0, expected: bool = False
    ) -> Evaluation:
        """The objective at the (b, P) parameters of the replicates `index`."""
        count, width = theta.shape
        point = Evaluation(np.empty(count), np.empty((count, width)), np.empty((count, width, width)))
        theta = theta.astype(self.observed.y.dtype, copy=False)
        for part in self.tiles(count):
            model = self.take(part if isinstance(index, slice) else index[part])
            into = Evaluation(point.value[part], point.score[part], point.information[part])
            terms = model.terms(theta[part], barrier=barrier, expected=expected)
            into.value[:] = model.observed.total(terms.value)[:, 0]
            model._accumulate(terms.score, terms.information, into)
            if self.penalised:
                eta = model.working(theta[part])
                jeffreys_penalty(
                    model.predictors[0].design,
                    model.observed,
                    model.family.cumulants(model.observed, eta),
                    model.space.pinned,
                    into,
                )
        return point

    def _accumulate(
        self, score: Sequence[Array], information: Mapping[tuple[int, int], Array], into: Evaluation
    ) -> None:
        """Sum the rows' derivatives in η into derivatives in θ."""
        weights, rows = self.observed.weights, self.observed.rows
        for i, mine in enumerate(self.predictors):
            if mine.columns is not None:
                pair = (each if weights is None else each * weights for each in (information[i, i], score[i]))
                into.information[:, mine.span, mine.span], into.score[:, mine.span] = normal_equations(
                    mine.design, *pair
                )
            elif mine.size:
                into.score[:, mine.span] = mine.sums(score[i], weights, rows)
        for (i, j), curvature in information.items():
            left, right = self.predictors[i], self.predictors[j]
            if not left.size or not right.size or (i == j and left.columns is not None):
                continue
            if left.columns is None or right.columns is None:
                sums = (right if left.columns is None else left).sums(curvature, weights, rows)
                block = sums[:, None] if left.columns is None else sums[:, :, None]
            else:
                block = cross_products(
                    left.design, right.design, curvature if weights is None else curvature * weights
                )
            into.information[:, left.span, right.span] = block
            if i != j:
                into.information[:, right.span, left.span] = block.transpose(0, 2, 1)
