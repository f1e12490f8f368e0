"""The value of a study's own measure, and its Monte Carlo SE by the delta method.

The gradient is by central differences. The measure is evaluated in 2K + 1 rows for its K means: first as they
are, then with each in turn moved up and down.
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
from simstudy.measures.own import Average, OwnMeasure
from simstudy.measures.rows import ABSENT, Cell, Chunk
from simstudy.measures.sample import Part, Sample, Term, once
from simstudy.measures.tails import is_dominated
from simstudy.measures.terms import finite, succeeded
from simstudy.outcome import RESULTS, STATUSES

_STATUS_TEXTS = np.array(STATUSES)


def cells_read(measure: OwnMeasure, cell: Cell) -> dict[str, Cell]:
    return {name: (cell[0], estimand or cell[1]) for name, (_, estimand) in measure.fields.items()}


def fields_of(measure: OwnMeasure, cells: Sequence[Cell], chunk: Chunk) -> dict[str, Array]:
    """The (1, W) columns of a measure's sample, for a cell or for two that are compared.

    Two are compared on the replicates where both succeeded.
    """
    rows = [{name: chunk[each] for name, each in cells_read(measure, cell).items()} for cell in cells]
    every = [each for side in rows for each in side.values()]
    kept = reduce(
        np.logical_and, (succeeded(each) if cells[1:] else each["status"] != ABSENT for each in every)
    )
    columns = {}
    for side, named in enumerate(rows):
        for name, each in named.items():
            field = measure.fields[name][0]
            mask = kept & succeeded(each) if field in RESULTS else kept
            columns[f"{side} {name}"] = only(mask, each[field].astype(float, copy=False))[None]
    return columns | {"kept": kept[None]}


class Evaluation:
    """A measure on one `side` of a sample whose columns are from `fields_of`."""

    def __init__(self, measure: OwnMeasure, values: Mapping[str, Any], side: int = 0) -> None:
        self.measure, self.side = measure, side
        self.constants = {name: constant(value) for name, value in values.items()}
        self.arguments = [once(partial(self._argument, k)) for k in range(len(measure.averages))]
        self.plain = [finite(partial(_first_row, term)) for term in self.arguments]

    def _evaluate(self, node: Node, values: Mapping[str, Value]) -> Value:
        with at(self.measure.expression.place):
            value = evaluate(node, Scope({**self.constants, **values}))
            if value.is_text or value.rank:
                raise InputError(
                    f"a measure needs numbers, but has {'text' if value.is_text else 'a vector'}"
                )
        return value

    def _argument(self, k: int, part: Part) -> Array:
        """(1 or 2K + 1, W). NaN is NA, and what arithmetic failed on is infinite, so that it is noted."""
        values = {each.name: Value(_moved(part.sample, self, j)) for j, each in self._inner(k)}
        for name, (field, _) in self.measure.fields.items():
            array = part[f"{self.side} {name}"]
            missing = np.isnan(array)
            if field == "status":
                array = _STATUS_TEXTS.take(np.where(missing, 0, array).astype(int))
            values[name] = with_missing(array, True, missing if missing.any() else None)
        value = self._evaluate(self.measure.averages[k].argument, values)
        stated = part["kept"] if value.missing is None else part["kept"] & ~value.missing
        return np.where(stated, np.where(np.isnan(value.array), np.inf, value.array), np.nan)

    def _inner(self, k: int) -> list[tuple[int, Average]]:
        return [(j, each) for j, each in enumerate(self.measure.averages[:k]) if each.inner]

    def result(self, sample: Sample) -> Array:
        """(2K + 1, 1)."""
        means = {each.name: Value(_moved(sample, self, k)) for k, each in enumerate(self.measure.averages)}
        return np.broadcast_to(self._evaluate(self.measure.root, means).array, (2 * len(means) + 1, 1))

    def influence(self, part: Part) -> Array:
        """Each replicate's part in the measure's error. Alone, a mean then has the SE s/√R."""
        result, total = self.result(part.sample), np.zeros(part["kept"].shape)
        for k, term in enumerate(self.plain):
            found = mean_of(part.sample, term)
            slope = np.where(
                found.mcse > 0,
                (result[2 * k + 1] - result[2 * k + 2]) / (2 * _step(part.sample, self, k)),
                found.mcse,
            )
            weight = (
                slope
                * _correction(self.measure.averages[k], found)
                / np.sqrt(found.used)
                / np.sqrt(found.used - 1)
            )
            total += np.where(np.isnan(term(part)), 0, (term(part) - found.value) * weight)
        return total

    def values(self, sample: Sample) -> Values:
        """Without the SE. `used` is that of the mean with the fewest replicates."""
        used = reduce(np.minimum, (mean_of(sample, term).used for term in self.plain))
        partial_ = sample.count(_left_out(self)) > 0
        dominated = reduce(np.logical_or, (is_dominated(sample, term, True) for term in self.plain))
        return Values(self.result(sample)[:1], used * np.nan, used, partial_, dominated)


def _first_row(term: Term, part: Part) -> Array:
    return term(part)[:1]


def _correction(average: Average, found: Values) -> Array:
    return found.used / (found.used - 1) if average.is_variance else np.array(1.0)


def _step(sample: Sample, evaluation: Evaluation, k: int) -> Array:
    """An inner mean moves by a whole SE, since a condition on it changes in jumps."""
    found = mean_of(sample, evaluation.plain[k])
    step = found.mcse * (1 if evaluation.measure.averages[k].inner else 1e-3)
    return np.fmax(step, 1e-9 * abs(found.value))


@once
def _moved(sample: Sample, evaluation: Evaluation, k: int) -> Array:
    """A mean in each of the 2K + 1 rows."""
    averages, found = evaluation.measure.averages, mean_of(sample, evaluation.plain[k])
    rows = np.repeat(found.value, 2 * len(averages) + 1, axis=0)
    if any(each.inner for each in averages[:k]):
        rows[:] = mean_of(sample, finite(evaluation.arguments[k])).value
    rows[2 * k + 1 : 2 * k + 3] += _step(sample, evaluation, k) * [[1], [-1]]
    return np.asarray(rows * _correction(averages[k], found))


@once
def _left_out(evaluation: Evaluation) -> Term:
    return lambda part: reduce(np.logical_or, (np.isinf(term(part)[:1]) for term in evaluation.arguments))


@once
def _influence(first: Evaluation, second: Evaluation | None) -> Term:
    def influence(part: Part) -> Array:
        total = first.influence(part) - (second.influence(part) if second else 0)
        return only(part["kept"], total)

    return influence


def _error(sample: Sample, influence: Term, used: Array) -> Array:
    """The root of the influence values' sum of squares. It is NaN if any of them is."""
    found = mean_of(sample, finite(influence))
    whole = (found.used == sample.count(_kept)) & (used > 1)
    return np.where(whole, found.mcse * np.sqrt(found.used) * np.sqrt(found.used - 1), np.nan)


def _kept(part: Part) -> Array:
    return part["kept"]


def own_value(evaluation: Evaluation, sample: Sample) -> Values:
    if evaluation.measure.is_rate:  # with the SE of the built-in rates
        share, _, used, *_ = mean_of(sample, evaluation.plain[0])
        return Values(
            share, np.sqrt(share * (1 - share) / used), used, sample.count(_left_out(evaluation)) > 0
        )
    found = evaluation.values(sample)
    return found._replace(mcse=_error(sample, _influence(evaluation, None), found.used))


def own_difference(method: Evaluation, reference: Evaluation, sample: Sample) -> Values:
    first, second = method.values(sample), reference.values(sample)
    used = np.minimum(first.used, second.used)
    mcse = _error(sample, _influence(method, reference), used)
    dominated = (first.dominated | second.dominated) & (not method.measure.is_rate)
    return Values(first.value - second.value, mcse, used, first.partial | second.partial, dominated)


def own_lacking(evaluation: Evaluation, sample: Sample) -> Values:
    """The share of replicates left out for want of a result, and not by the measure's own rule."""
    return sample.share(_lacking(evaluation), _kept)


@once
def _lacking(evaluation: Evaluation) -> Term:
    def lacking(part: Part) -> Array:
        skipped = reduce(np.logical_or, (np.isnan(term(part)) for term in evaluation.plain))
        wanting = reduce(np.logical_or, (np.isnan(part[f"0 {name}"]) for name in evaluation.measure.fields))
        return np.asarray((skipped & wanting) | _left_out(evaluation)(part))

    return lacking
