"""The value of a study's own measure, and its Monte Carlo SE by the delta method.

The gradient is by central differences. So a measure with K means is evaluated in P = 2K + 1 ways, along a
first axis: with the means as they are, then with each in turn moved up and down.
"""

from collections.abc import Mapping, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from simstudy.arrays import Array
from simstudy.errors import InputError, at
from simstudy.expressions import Node, Scope, Value, constant, evaluate
from simstudy.expressions.values import with_missing
from simstudy.measures.averages import Values, only
from simstudy.measures.moments import mean_of
from simstudy.measures.own import TEXTS, OwnMeasure
from simstudy.measures.rows import ABSENT, Cell, Chunk
from simstudy.measures.sample import Part, Sample, Term, once, together
from simstudy.measures.tails import is_dominated
from simstudy.measures.terms import finite, succeeded
from simstudy.outcome import RESULTS, STATUSES

_STATUS_TEXTS = np.array(STATUSES)


def fields_of(measure: OwnMeasure, cells: Sequence[Cell], chunk: Chunk) -> dict[str, Array]:
    """The columns that a measure reads: for a cell, or for two on the replicates where both succeeded."""
    sides = [{name: chunk[each] for name, each in measure.cells_read(cell).items()} for cell in cells]
    every = [rows for side in sides for rows in side.values()]
    kept = reduce(
        np.logical_and, (succeeded(rows) if cells[1:] else rows["status"] != ABSENT for rows in every)
    )
    columns = {"kept": kept}
    for number, side in enumerate(sides):
        for name, rows in side.items():
            field = measure.fields[name][0]
            values = _STATUS_TEXTS.take(rows[field], mode="clip") if field == "status" else rows[field]
            if field not in TEXTS:
                values = only(succeeded(rows) | (field not in RESULTS), values.astype(float, copy=False))
            columns[f"{number} {name}"] = values.astype(str, copy=False) if field in TEXTS else values
    return columns


def _kept(part: Part) -> Array:
    return part["kept"]


class Evaluation:
    """A measure on one `side` of a sample whose columns are from `fields_of`."""

    def __init__(self, measure: OwnMeasure, values: Mapping[str, Any], side: int = 0) -> None:
        self.measure, self.side = measure, side
        self._constants = {name: constant(value) for name, value in measure.values_read(values).items()}
        self._arguments = [once(partial(self._argument, k)) for k in range(len(measure.averages))]
        self.terms = [finite(partial(_unmoved, argument)) for argument in self._arguments]

    def _evaluate(self, node: Node, means: Mapping[str, Array], part: Part | None = None) -> Array:
        """(P|1, G, W|1). NaN is NA, and what arithmetic failed on is infinite, so that it is noted."""
        fields = {name: part[f"{self.side} {name}"][None] for name in self.measure.fields} if part else {}
        shape = np.broadcast_shapes(*(each.shape for each in (*means.values(), *fields.values())))

        def flat(array: Array) -> Array:
            return np.broadcast_to(array, (*shape[:2], array.shape[2])).reshape(-1, array.shape[2])

        values = self._constants | {name: Value(flat(array)) for name, array in means.items()}
        for name, array in fields.items():
            missing = _absent(array := flat(array))
            values[name] = with_missing(array, True, missing if missing.any() else None)
        with at(self.measure.expression.place):
            value = evaluate(node, Scope(values))
            if value.is_text or value.rank:
                raise InputError(
                    f"a measure needs numbers, but has {'text' if value.is_text else 'a vector'}"
                )
        found = value.array if part is None else np.where(np.isnan(value.array), np.inf, value.array)
        found = found if value.missing is None else np.where(value.missing, np.nan, found)
        return np.broadcast_to(found, (shape[0] * shape[1], shape[2])).reshape(shape)

    def _argument(self, k: int, part: Part) -> Array:
        averages = self.measure.averages
        inner = {each.name: self._mean(part.sample, j) for j, each in enumerate(averages[:k]) if each.inner}
        return only(_kept(part), self._evaluate(averages[k].argument, inner, part))

    @once
    def _mean(self, sample: Sample, k: int) -> Array:
        """(P, G, 1)."""
        nested = any(each.inner for each in self.measure.averages[:k])
        found = mean_of(sample, finite(self._arguments[k]) if nested else self.terms[k]).value
        moved = np.broadcast_to(found, (2 * len(self.terms) + 1, *found.shape[-2:])).copy()
        moved[2 * k + 1] += self._step(sample, k)
        moved[2 * k + 2] -= self._step(sample, k)
        return np.asarray(moved * self._correction(sample, k))

    def _step(self, sample: Sample, k: int) -> Array:
        """An inner mean moves by a whole SE, since a condition on it changes in jumps."""
        found = mean_of(sample, self.terms[k])
        return np.fmax(found.mcse * (1 if self.measure.averages[k].inner else 1e-3), 1e-9 * abs(found.value))

    def _correction(self, sample: Sample, k: int) -> Array | float:
        used = mean_of(sample, self.terms[k]).used
        return used / (used - 1) if self.measure.averages[k].is_variance else 1.0

    @once
    def _result(self, sample: Sample) -> Array:
        """(P, G, 1)."""
        means = {each.name: self._mean(sample, k) for k, each in enumerate(self.measure.averages)}
        return self._evaluate(self.measure.root, means)

    def influence(self, part: Part) -> Array:
        """Each replicate's part in the error. Their squares add up to its variance: s²/R for one mean."""
        sample, total = part.sample, np.zeros(_kept(part).shape)
        for k, term in enumerate(self.terms):
            mean, mcse, used, *_ = mean_of(sample, term)
            up, down = self._result(sample)[2 * k + 1 : 2 * k + 3]
            slope = np.where(mcse > 0, (up - down) / (2 * self._step(sample, k)), mcse)
            weight = slope * self._correction(sample, k) / np.sqrt(used) / np.sqrt(used - 1)
            total += np.where(np.isnan(term(part)), 0, (term(part) - mean) * weight)
        return only(_kept(part), total)

    def not_finite(self, part: Part) -> Array:
        return np.asarray(reduce(np.logical_or, (np.isinf(term(part)[0]) for term in self._arguments)))

    def lacks_result(self, part: Part) -> Array:
        """Where a mean leaves a replicate out for want of a result, and not by the measure's own rule."""
        skipped = reduce(np.logical_or, (np.isnan(term(part)) for term in self.terms))
        wanting = reduce(
            np.logical_or, (_absent(part[f"{self.side} {name}"]) for name in self.measure.fields)
        )
        return np.asarray((skipped & wanting) | self.not_finite(part))

    @once
    def values(self, sample: Sample) -> Values:
        """Without the SE. `used` is that of the mean with the fewest replicates."""
        means = together(*(partial(mean_of, sample, term) for term in self.terms))
        used = reduce(np.minimum, (each.used for each in means))
        left_out = sample.count(self.not_finite) > 0
        tails = (is_dominated(sample, term, True) for term in self.terms if not self.measure.is_rate)
        return Values(
            self._result(sample)[0],
            used * np.nan,
            used,
            left_out,
            reduce(np.logical_or, tails, np.array(False)),
        )


def _absent(field: Array) -> Array:
    return np.isnan(field) if field.dtype.kind == "f" else np.zeros(field.shape, bool)


def _unmoved(term: Term, part: Part) -> Array:
    return np.asarray(term(part)[0])


def _with_error(sample: Sample, *sides: Evaluation) -> tuple[list[Values], Array]:
    """Each side's values, and the root of the influence values' sum of squares, which is NaN if any is."""
    *values, found = together(
        *(partial(side.values, sample) for side in sides), partial(sample.mean, _influence(*sides))
    )
    whole = found.used == sample.count(_kept)
    return values, np.where(whole, found.mcse * np.sqrt(found.used) * np.sqrt(found.used - 1), np.nan)


@once
def _influence(first: Evaluation, second: Evaluation | None = None) -> Term:
    return lambda part: first.influence(part) - (second.influence(part) if second else 0)


def own_value(evaluation: Evaluation, sample: Sample) -> Values:
    if evaluation.measure.is_rate:  # with the SE of the built-in rates
        found = evaluation.values(sample)
        return found._replace(mcse=np.sqrt(found.value * (1 - found.value) / found.used))
    (found,), mcse = _with_error(sample, evaluation)
    return found._replace(mcse=np.where(found.used > 1, mcse, np.nan))


def own_difference(method: Evaluation, reference: Evaluation, sample: Sample) -> Values:
    (first, second), mcse = _with_error(sample, method, reference)
    used = np.minimum(first.used, second.used)
    found = Values(first.value - second.value, np.where(used > 1, mcse, np.nan), used)
    return found.noted(first.partial | second.partial, first.dominated | second.dominated)
