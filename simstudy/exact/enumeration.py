"""Exact measures: fit one data set for each total, and weight the results by the totals' probabilities."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from simstudy.arrays import Array
from simstudy.draw.batch import Batch
from simstudy.draw.seeds import stream
from simstudy.exact.cases import Case, FitByTotal
from simstudy.exact.weighted import exact_measures
from simstudy.expressions import Value, constant
from simstudy.keys import key
from simstudy.methods.apply import apply_method
from simstudy.methods.request import Request
from simstudy.outcome import RESULTS, Outcome

Answers = dict[tuple[str, str], Array]  # for an estimand and a measure, (G,) values

_MOST_TOTALS = 20_000
# Work is counted in data values, totals times rows. Starting a fit costs as much as _OVERHEAD of them.
_OVERHEAD, _MOST_FOR_CASE, _MOST_FOR_STUDY = 100_000, 10_000_000, 150_000_000
_TILE_VALUES = 400_000


def enumerate_cases(cases: Sequence[Case]) -> list[Answers]:
    """Each case's answers: none if it is too much work. Cases with the same analysis share their fits."""
    answers: list[Answers] = [{} for _ in cases]
    for positions in _affordable_groups(cases):
        members = [cases[position] for position in positions]
        by_total, rate = members[0].by_total, np.concatenate([case.rate for case in members])
        edges = np.cumsum([0, *(len(case.rate) for case in members)])
        truths = {
            name: np.concatenate([case.truths.get(name, case.rate * np.nan) for case in members])
            for name in by_total.method.estimands
        }
        found = _measures(by_total, rate, truths)
        for position, case, start, stop in zip(positions, members, edges[:-1], edges[1:], strict=True):
            answers[position] = {
                (name, measure): values[start:stop]
                for (name, measure), values in found.items()
                if name in case.truths and not (measure == "rejection" and name in case.untested)
            }
    return answers


def _affordable_groups(cases: Sequence[Case]) -> list[list[int]]:
    """The positions of the cases that share each analysis, cheapest first, until the work runs out."""
    groups: dict[str, dict[int, tuple[float, float]]] = defaultdict(dict)
    for position, case in enumerate(cases):
        total = case.by_total.total
        lows, highs = total.window(case.rate)
        low, high = lows.min(), highs.max()
        if high - low < min(_MOST_TOTALS, _MOST_FOR_CASE / total.rows) and high < 2.0**53:
            groups[key(vars(case.by_total) | {"total": vars(total)})][position] = low, high

    def work(windows: dict[int, tuple[float, float]]) -> float:
        low, high = np.array([*windows.values()]).T
        totals = min(high.max() - low.min() + 1, (high - low + 1).sum())
        return float(_OVERHEAD + totals * cases[next(iter(windows))].by_total.total.rows)

    ranked = sorted((work(windows), list(windows)) for windows in groups.values())
    spent = accumulate(cost for cost, _ in ranked)
    return [
        positions for (_, positions), so_far in zip(ranked, spent, strict=True) if so_far <= _MOST_FOR_STUDY
    ]


def _measures(by_total: FitByTotal, rate: Array, truths: dict[str, Array]) -> Answers:
    low, high = by_total.total.window(rate)
    needed = np.unique(np.concatenate([np.arange(a, b + 1) for a, b in set(zip(low, high, strict=True))]))
    outcome = _fit_totals(by_total, needed)
    found: Answers = defaultdict(lambda: np.empty(len(rate)))
    tile = _TILE_VALUES // int((high - low).max() + 1)
    for start in range(0, len(rate), tile):
        part = slice(start, start + tile)
        totals, chance, cut = by_total.total.distribution(rate[part])
        index = np.searchsorted(needed, totals)
        for row, name in enumerate(outcome.estimands):
            results = {field: outcome.numbers[field][row].take(index) for field in RESULTS}
            results["status"] = outcome.status[row].take(index)
            measures = exact_measures(results, chance, cut, truths[name][part, None], by_total.level)
            for measure, values in measures.items():
                found[name, measure][part] = values
    return found


def _fit_totals(by_total: FitByTotal, totals: Array) -> Outcome:
    """The method's results on data sets that spread each total evenly over the rows."""
    rows = by_total.total.rows
    values = {name: constant(value) for name, value in by_total.values.items()}
    columns = {name: constant(value) for name, value in by_total.columns.items()}
    targets = {name: np.array([h0]) for name, h0 in by_total.h0.items()}
    outcome, tile = Outcome.empty(by_total.method.estimands, len(totals)), max(_TILE_VALUES // rows, 1)
    for start in range(0, len(totals), tile):
        each, spare = np.divmod(totals[start : start + tile, None], rows)
        y = Value(each + (np.arange(rows) < spare), column=True)
        batch = Batch(len(each), rows, {**columns, by_total.response: y}, values)
        request = Request(by_total.level, targets, stream, range(batch.size))
        outcome.put(slice(start, start + tile), apply_method(by_total.method, batch, request))
    for field in by_total.unknown:
        outcome.numbers[field][:] = np.nan
    return outcome
