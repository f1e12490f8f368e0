"""From replicates to all their measures. Nothing here knows where the replicates are kept."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from simstudy.arrays import Array
from simstudy.measures import delta, picks, registry
from simstudy.measures.averages import NOTHING, Measured, Values
from simstudy.measures.comparisons import pairs
from simstudy.measures.own import OwnMeasure, read_measure
from simstudy.measures.registry import Measure
from simstudy.measures.rows import ABSENT, CHUNK, MEASURED, Cell, Chunk, Replicates, Rows
from simstudy.measures.sample import Columns, Job, Sample, in_passes
from simstudy.measures.terms import succeeded

Measures = dict[str, Measured]
Chunks = Sequence[Chunk]  # one of each scenario
Contrast = tuple[str, str, str]  # an estimand, a method and its reference


@dataclass(frozen=True)
class Questions:
    """What a study asks of its replicates. `only` limits the measures to some."""

    level: float
    outcomes: Collection[str] = ()
    own: Mapping[str, OwnMeasure] = field(default_factory=dict)
    only: Collection[str] | None = None

    @classmethod
    def of(cls, level: float, outcomes: Collection[str], texts: Mapping[str, Any]) -> "Questions":
        return cls(
            level, outcomes, {name: read_measure(text, f"measures.{name}") for name, text in texts.items()}
        )

    @property
    def columns(self) -> list[str]:
        """Those that the measures of single methods read."""
        return list(
            dict.fromkeys([*MEASURED, *(c for each in self.own.values() for c, _ in each.fields.values())])
        )

    @property
    def names(self) -> list[str]:
        """The measures of single methods."""
        return list(registry.MEASURES | (registry.OUTCOME_MEASURES if self.outcomes else {})) + list(self.own)

    def is_rate(self, name: str) -> bool:
        return self.own[name].is_rate if name in self.own else name in registry.RATES

    def asks(self, name: str) -> bool:
        return self.only is None or name in self.only


@dataclass
class Summary:
    """One scenario's. A whole method's measure has the estimand "". `common` is empty if nothing failed."""

    measures: dict[Cell, Measures] = field(default_factory=dict)
    comparisons: dict[Contrast, Measures] = field(default_factory=dict)
    common: dict[Cell, Measures] = field(default_factory=dict)


def measure(rows: Rows, level: float) -> Measures:
    """Every built-in measure of one cell. One that these rows cannot give is NaN, with `used` 0."""
    return measure_cells(Replicates.of({("", ""): rows}), Questions(level))["", ""]


def measure_cells(replicates: Replicates, questions: Questions) -> dict[Cell, Measures]:
    """The measures of each method by itself."""
    work, found = _Work([replicates], questions), Summary()
    work.add_measures([found.measures])
    work.run()
    return found.measures


def summarise(scenarios: Sequence[Replicates], questions: Questions) -> list[Summary]:
    """Everything, for scenarios that have equally many replicates. Many small ones are quicker together."""
    work, summaries = _Work(scenarios, questions), [Summary() for _ in scenarios]
    work.add_measures([each.measures for each in summaries])
    work.add_comparisons([each.comparisons for each in summaries])
    work.add_picks([each.measures for each in summaries])
    work.run()
    # A method can look good by failing on the hard data sets.
    troubled = {}
    for scenario, summary in zip(scenarios, summaries, strict=True):
        rates = {cell: summary.measures[cell]["failure_rate"] for cell in scenario.cells}
        if any(rate.value > 0 for rate in rates.values()):
            uneven = {cell[1] for cell, rate in rates.items() if rate.value > 0 or rate.used < scenario.size}
            summary.common.update({cell: dict(summary.measures[cell]) for cell in scenario.cells})
            troubled[id(summary)] = _on_common(scenario, uneven), summary.common
    if troubled:
        again, tables = zip(*troubled.values(), strict=True)
        work = _Work(again, questions)
        work.add_measures(tables, whole_methods=False)
        work.run()
    for summary in summaries:
        summary.common = {
            cell: {name: each for name, each in found.items() if name not in registry.PICKS}
            for cell, found in summary.common.items()
        }
    return summaries


def _on_common(scenario: Replicates, estimands: Collection[str]) -> Replicates:
    """Some estimands' cells, on the replicates where every method succeeded."""

    def chunks() -> Iterator[Chunk]:
        for chunk in scenario.chunks():
            common = {
                estimand: reduce(np.logical_and, (succeeded(chunk[c]) for c in chunk if c[1] == estimand))
                for estimand in estimands
            }
            yield {
                cell: Rows(
                    {**rows.columns, "status": np.where(common.get(cell[1], True), rows["status"], ABSENT)}
                )
                for cell, rows in chunk.items()
            }

    return replace(scenario, chunks=chunks, cells=[cell for cell in scenario.cells if cell[1] in estimands])


def _stacked(places: Sequence[Sequence[tuple[int, Cell]]], chunks: Chunks) -> Columns:
    """The columns of G cells, (G, W); or of G pairs, (2, G, W)."""
    rows = [chunks[position][cell] for side in zip(*places, strict=True) for position, cell in side]
    shape = (len(places), -1) if len(places[0]) == 1 else (2, len(places), -1)

    def column(name: str) -> Array:
        return np.concatenate([each[name] for each in rows]) if rows[1:] else rows[0][name]

    return {name: column(name).reshape(shape) for name in MEASURED}


class _Work:
    """Jobs that share their passes. `places` has, for each of a job's G cells, where the answers go."""

    def __init__(self, scenarios: Sequence[Replicates], questions: Questions) -> None:
        self.scenarios, self.questions, self.size = scenarios, questions, scenarios[0].size
        self.start = next(self._chunks(), [])
        self.jobs: list[Job[Sequence[Measured | None]]] = []
        self.places: list[Sequence[Sequence[Measures]]] = []

    def _chunks(self) -> Iterator[Chunks]:
        return zip(*(scenario.chunks() for scenario in self.scenarios), strict=True)

    def _add(
        self,
        view: Callable[[Chunks], Columns],
        computed: Mapping[str, Callable[[Sample], Sequence[Measured | None]]],
        places: Sequence[Sequence[Measures]],
    ) -> None:
        if asked := {name: compute for name, compute in computed.items() if self.questions.asks(name)}:
            self.jobs.append((Sample(view, self.start, self.size, self.questions.level), asked))
            self.places.append(places)

    def run(self) -> None:
        for places, answers in zip(self.places, in_passes(self.jobs, self._chunks), strict=True):
            for name, results in answers.items():
                for targets, result in zip(places, results, strict=True):
                    for target in targets if result else ():
                        target[name] = result or NOTHING

    def _add_built_in(
        self,
        subjects: Sequence[tuple[int, Sequence[Cell], Measures]],
        registries: Iterable[Mapping[str, Measure]],
        blanks: bool,
    ) -> None:
        """`registries` are for estimands and for outcomes."""
        most = max(CHUNK // max(self.size, 1), 1)
        for is_outcome, measures in enumerate(registries):
            chosen = [each for each in subjects if (each[1][0][1] in self.questions.outcomes) == is_outcome]
            computed = {name: partial(_each, measure.compute, blanks) for name, measure in measures.items()}
            for group in (chosen[start : start + most] for start in range(0, len(chosen), most)):
                cells = [[(position, cell) for cell in cells] for position, cells, _ in group]
                self._add(partial(_stacked, cells), computed, [[found] for *_, found in group])

    def _add_own(self, position: int, name: str, cells: Sequence[Cell], found: Measures) -> None:
        measure, values = self.questions.own[name], self.scenarios[position].values
        compute = partial(delta.own_value, first := delta.Evaluation(measure, values))
        if paired := len(cells) > 1:
            compute = partial(delta.own_difference, first, delta.Evaluation(measure, values, side=1))
        self._add(
            lambda chunks: delta.fields_of(measure, cells, chunks[position]),
            {name + "_difference" * paired: partial(_each, compute, not paired)},
            [[found]],
        )

    def _own_cells(self, position: int, name: str) -> list[Cell]:
        """Those that have all that a measure reads."""
        measure, cells = self.questions.own[name], self.scenarios[position].cells
        tried = cells if measure.is_per_estimand else dict.fromkeys((method, "") for method, _ in cells)
        held = self.start[position]
        return [
            cell for cell in tried if all(each in held for each in delta.cells_read(measure, cell).values())
        ]

    def add_measures(self, tables: Sequence[dict[Cell, Measures]], whole_methods: bool = True) -> None:
        subjects = [
            (position, [cell], tables[position].setdefault(cell, {}))
            for position, scenario in enumerate(self.scenarios)
            for cell in scenario.cells
        ]
        self._add_built_in(subjects, (registry.MEASURES, registry.OUTCOME_MEASURES), blanks=True)
        for position, table in enumerate(tables):
            for name, measure in self.questions.own.items():
                for cell in (
                    self._own_cells(position, name) if whole_methods or measure.is_per_estimand else ()
                ):
                    self._add_own(position, name, [cell], table.setdefault(cell, {}))

    def add_comparisons(self, tables: Sequence[dict[Contrast, Measures]]) -> None:
        subjects = [
            (position, cells, tables[position].setdefault(contrast, {}))
            for position, scenario in enumerate(self.scenarios)
            for contrast, cells in _contrasts(scenario.cells)
        ]
        self._add_built_in(subjects, (registry.COMPARISONS, registry.OUTCOME_COMPARISONS), blanks=False)
        for position, table in enumerate(tables):
            for name in self.questions.own:
                for contrast, cells in _contrasts(self._own_cells(position, name)):
                    self._add_own(position, name, cells, table.setdefault(contrast, {}))

    def add_picks(self, tables: Sequence[dict[Cell, Measures]]) -> None:
        for position, (scenario, table) in enumerate(zip(self.scenarios, tables, strict=True)):
            for methods, apart in (
                picks.rivalries(scenario.cells, scenario.likelihoods) if len(scenario.likelihoods) > 1 else ()
            ):
                described = [scenario.likelihoods[name] for name in methods]
                judge = partial(
                    picks.obstacle, likelihoods=described, n=scenario.values.get("n"), apart=apart
                )
                self._add(
                    partial(_fits, position, methods),
                    {
                        name: partial(_picked, each, judge, len(methods))
                        for name, each in registry.PICKS.items()
                    },
                    [[table[cell] for cell in scenario.cells if cell[0] == name] for name in methods],
                )


def _contrasts(cells: Iterable[Cell]) -> Iterator[tuple[Contrast, list[Cell]]]:
    methods: dict[str, list[str]] = {}
    for method, estimand in cells:
        methods.setdefault(estimand, []).append(method)
    for estimand, names in methods.items():
        for pair in pairs(names):
            yield (estimand, *pair), [(name, estimand) for name in pair]


def _each(compute: Callable[[Sample], Values], blanks: bool, sample: Sample) -> Sequence[Measured | None]:
    """Without `blanks`, a measure that the rows cannot give has no row."""
    return [each if blanks or each.used else None for each in compute(sample).each()]


def _fits(position: int, methods: Sequence[str], chunks: Chunks) -> Columns:
    return picks.whole_fits(chunks[position], methods)


def _picked(
    measure: Measure, judge: Callable[[Sample], str | None], rivals: int, sample: Sample
) -> Sequence[Measured | None]:
    if (reason := judge(sample)) is None:
        return measure.compute(sample).each()
    return [NOTHING._replace(note=picks.NOT_COMPARED + reason) if reason else None] * rivals
