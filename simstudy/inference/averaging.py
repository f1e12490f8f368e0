"""The variance that averaging over redrawn rows adds to an estimate of a population's value.

An expression depends on which rows were drawn through its calls of mean, sum and sd. A row's influence
on it is the sum, over those calls, of its influence on the call times the expression's slope in the call.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from simstudy.arrays import Array, numbered
from simstudy.draw.batch import Batch
from simstudy.expressions import Call, Scope, Value, walk
from simstudy.expressions.evaluate import reduction
from simstudy.inference.dual import Dual
from simstudy.methods.likelihood.uncertainty import cluster_sums
from simstudy.numerics.linear_algebra import dot, orthonormalise

_MOST_STRATA = 100


@dataclass
class Averages:
    """Evaluates an expression's reductions and remembers them, so that one can then be nudged."""

    seen: dict[Call, tuple[Value, Value]] = field(default_factory=dict)
    nudged: tuple[Call, Array] | None = None

    def __call__(self, call: Call, scope: Scope) -> Value:
        if self.nudged is None:
            self.seen[call] = reduction(call, scope)
            return self.seen[call][1]
        target, step = self.nudged
        if call == target:
            return Value(self.seen[call][1].array + step)
        affected = call not in self.seen or target in walk(call)
        return reduction(call, scope)[1] if affected else self.seen[call][1]

    def influence(
        self, value: Array, again: Callable[["Averages"], Dual], weights: Array | None
    ) -> Array | None:
        """(B, n) influences on the expression whose (B, 1) `value` this is. `again` evaluates it anew."""
        total = None
        for call, (argument, _) in self.seen.items():
            if argument.column and not argument.rank:
                own = _influence_on(call.function, argument, weights)
                step = 1e-4 * np.sqrt(dot(own, own))[:, None]
                slope = (again(replace(self, nudged=(call, step))).settled().value - value) / step
                part = np.nan_to_num(own * slope, posinf=0, neginf=0)
                total = part if total is None else total + part
        return total


def _influence_on(function: str, argument: Value, weights: Array | None) -> Array:
    values: Array = argument.array.settled().value if isinstance(argument.array, Dual) else argument.array
    used = np.ones(values.shape) if weights is None else weights
    used = used if argument.missing is None else used * ~argument.missing
    values = np.where(used > 0, values, 0)
    if function == "sum":  # to a sum, a row that is left out is a 0
        return np.asarray(values - values.mean(axis=1, keepdims=True))
    count = used.sum(axis=1, keepdims=True)
    centred: Array = used * (values - values.sum(axis=1, keepdims=True) / count)
    if function == "sd":
        spread = (centred**2).sum(axis=1, keepdims=True)
        return np.asarray(used * (centred**2 - spread / count) / (2 * np.sqrt(spread * (count - 1))))
    return np.asarray(centred / count)


def given_the_design(influence: Array, batch: Batch, read: list[str]) -> Array:
    """The part of the influences that the fixed columns behind those `read` do not explain.

    They are the same in every replicate, so what they explain does not vary. Each combination of their
    values is a stratum; where there are too many, a cubic in each column stands in.
    """
    lineage = batch.lineage(read)
    behind = lineage.ancestors - batch.redrawn - lineage.units
    fixed = [value for name, value in batch.columns.items() if name in behind]
    columns = [c for each in fixed if each.column for c in each.array[0].reshape(batch.rows, -1).T]
    if not columns:
        return influence
    codes = [np.unique(column, return_inverse=True)[1] for column in columns]
    strata = np.unique(codes, axis=1, return_inverse=True)[1].ravel()
    if strata.max() < min(batch.rows / 2, _MOST_STRATA):
        terms = list(strata == np.arange(strata.max() + 1)[:, None])
    else:
        terms = [np.ones(batch.rows)]
        for column, code in zip(columns, codes, strict=True):
            if column.dtype.kind == "U":
                terms += list(code == np.arange(min(code.max(), _MOST_STRATA))[:, None])
            else:
                terms += [np.nan_to_num(column - np.nanmean(column)) ** power for power in (1, 2, 3)]
    basis, _, aliased = orthonormalise(np.array(terms, float)[None], None)
    explained = ((basis @ influence[:, :, None]).transpose(0, 2, 1) @ basis)[:, 0]
    room = max(batch.rows - int((~aliased).sum()), 1)
    return np.asarray((influence - explained) * np.sqrt((batch.rows - 1) / room))


def squares(values: Array, clusters: Array | None) -> Array:
    """The sum of the squares of (B, n) values, or of their totals within clusters."""
    totals = values if clusters is None else cluster_sums(values[:, None], clusters)[:, 0]
    return dot(totals, totals)


def dependence(influence: Array, batch: Batch, read: list[str], clusters: Array | None) -> Array:
    """What `squares` misses of the variance of the influences' sum, because rows were drawn together."""
    lineage = batch.lineage(read)
    variances = [_long_run(influence)] if lineage.serial else []
    for unit in sorted(lineage.units):
        groups = numbered(batch.columns[unit].array, batch.rows)
        count = groups.max(axis=1) + 1
        variances.append(squares(influence, groups) * count / np.maximum(count - 1, 1))
    if not variances:
        return np.zeros(1)
    missed: Array = np.max(variances, axis=0) - squares(influence, clusters)
    return missed if clusters is None else np.maximum(missed, 0)


def _long_run(values: Array) -> Array:
    """The variance of the sum of a centred series.

    The series is whitened by its lag-one correlation r, less that estimate's bias of −(1 + 3r)/n. What is
    left has a nearly flat spectrum, whose height at 0 is the mean square of its slowest cosine components.
    """
    from scipy import fft  # which few studies need

    rows = values.shape[1]
    r = np.nan_to_num(dot(values[:, 1:], values[:, :-1]) / dot(values, values))
    r = np.clip(r + (1 + 3 * r) / rows, -0.99, 1 - 2 / rows)
    white = np.concatenate([values[:, :1], values[:, 1:] - r[:, None] * values[:, :-1]], axis=1)
    white[:, 0] *= np.sqrt(1 - r * r)
    slowest = fft.dct(white, norm="ortho")[:, 1 : 2 + int(rows**0.5)]
    return np.asarray(rows * dot(slowest, slowest) / max(slowest.shape[1], 1) / (1 - r) ** 2)
