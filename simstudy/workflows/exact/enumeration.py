"""Exact measures: fit one data set for each total, and weight the results by the totals' probabilities."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from simstudy.arrays import Array
from simstudy.draw.batch import Batch
from simstudy.draw.datasets import Target
from simstudy.draw.seeds import stream
from simstudy.expressions import Value, constant
from simstudy.fit.apply import apply_method
from simstudy.fit.builtin import Request
from simstudy.outcome import RESULTS, Outcome
from simstudy.workflows.exact.cases import Analysis, Case
from simstudy.workflows.exact.weighted import exact_measures

Answers = dict[tuple[str, str], Array]  # for an estimand and a measure, (G,) values

_MOST_TOTALS = 20_000
_MOST_VALUES = 10_000_000  # totals times rows
_TILE_VALUES = 400_000


def enumerate_cases(cases: Sequence[Case]) -> list[Answers]:
    """Each case's answers: none if it is too large. Cases with the same analysis share their fits."""
    groups = defaultdict(list)
    for position, case in enumerate(cases):
        if _is_affordable(case):
            groups[repr(case.analysis)].append(position)
    answers: list[Answers] = [{} for _ in cases]
    for positions in groups.values():
        members = [cases[position] for position in positions]
        analysis, rate = members[0].analysis, np.concatenate([case.rate for case in members])
        edges = np.cumsum([0, *(len(case.rate) for case in members)])
        truths = {
            name: np.concatenate([case.truths.get(name, case.rate * np.nan) for case in members])
            for name in analysis.method.estimands
        }
        found = _measures(analysis, rate, truths)
        for position, case, start, stop in zip(positions, members, edges[:-1], edges[1:], strict=True):
            answers[position] = {
                (name, measure): values[start:stop]
                for (name, measure), values in found.items()
                if name in case.truths and not (measure == "rejection" and name in case.untested)
            }
    return answers


def _is_affordable(case: Case) -> bool:
    total = case.analysis.total
    low, high = total.window(case.rate)
    count = high.max() - low.min() + 1
    return bool(count <= _MOST_TOTALS and count * total.rows <= _MOST_VALUES and high.max() < 2.0**53)


def _measures(analysis: Analysis, rate: Array, truths: dict[str, Array]) -> Answers:
    low, high = analysis.total.window(rate)
    needed = np.unique(np.concatenate([np.arange(a, b + 1) for a, b in set(zip(low, high, strict=True))]))
    outcome = _fit_totals(analysis, needed)
    found: Answers = defaultdict(lambda: np.empty(len(rate)))
    tile = _TILE_VALUES // int((high - low).max() + 1)
    for start in range(0, len(rate), tile):
        part = slice(start, start + tile)
        totals, chance, cut = analysis.total.distribution(rate[part])
        index = np.searchsorted(needed, totals)
        for row, name in enumerate(outcome.estimands):
            results = {field: outcome.numbers[field][row].take(index) for field in RESULTS}
            results["status"] = outcome.status[row].take(index)
            measures = exact_measures(results, chance, cut, truths[name][part, None], analysis.level)
            for measure, values in measures.items():
                found[name, measure][part] = values
    return found


def _fit_totals(analysis: Analysis, totals: Array) -> Outcome:
    """The method's results on data sets that spread each total evenly over the rows."""
    rows = analysis.total.rows
    values = {name: constant(value) for name, value in analysis.values.items()}
    columns = {name: constant(value) for name, value in analysis.columns.items()}
    targets = {name: Target(np.array([h0])) for name, h0 in analysis.h0.items()}
    outcome, tile = Outcome.empty(analysis.method.estimands, len(totals)), max(_TILE_VALUES // rows, 1)
    for start in range(0, len(totals), tile):
        each, spare = np.divmod(totals[start : start + tile, None], rows)
        y = Value(each + (np.arange(rows) < spare), column=True)
        batch = Batch(len(each), rows, {**columns, analysis.response: y}, values)
        request = Request(analysis.level, targets, stream, range(batch.size))
        outcome.put(slice(start, start + tile), apply_method(analysis.method, batch, request))
    for field in analysis.unknown:
        outcome.numbers[field][:] = np.nan
    return outcome
