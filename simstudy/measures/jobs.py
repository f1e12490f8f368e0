"""The measures of some scenarios, gathered into jobs that share their passes over the replicates."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from simstudy.measures import delta, picks, registry
from simstudy.measures.averages import NOTHING, Measured, Values
from simstudy.measures.comparisons import pairs
from simstudy.measures.own import OwnMeasure
from simstudy.measures.questions import Questions
from simstudy.measures.registry import Measure
from simstudy.measures.rows import CHUNK, MEASURED, Cell, Chunk, Replicates, chunk_size
from simstudy.measures.sample import Columns, Job, Sample, in_passes, once

T = TypeVar("T")
Measures = dict[str, Measured]
Contrast = tuple[str, str, str]  # an estimand, a method and its reference
Chunks = Sequence[Chunk]  # one of each scenario
Answers = Sequence[Measured | None]  # for each of a job's G subjects. None gives no row


class _Subject(NamedTuple):
    """A cell, or two that are compared, of the scenario at a `position`. Its measures go into `found`."""

    position: int
    cells: Sequence[Cell]
    found: Measures


class Jobs:
    """For scenarios with equally many replicates. `run` fills the tables that were given, one a scenario."""

    def __init__(self, scenarios: Sequence[Replicates], questions: Questions) -> None:
        self._scenarios, self._questions, self._size = scenarios, questions, scenarios[0].size
        self._start = next(self._chunks(), [])
        self._jobs: list[Job[Answers]] = []
        self._places: list[Sequence[Sequence[Measures]]] = []

    def add_measures(self, tables: Sequence[dict[Cell, Measures]], whole_methods: bool = True) -> None:
        def subjects(measure: OwnMeasure | None) -> list[_Subject]:
            return [
                _Subject(position, [cell], table.setdefault(cell, {}))
                for position, table in enumerate(tables)
                for cell in self._cells(position, measure)
            ]

        self._add_built_in(subjects(None), registry.MEASURES, registry.OUTCOME_MEASURES)
        for name, measure in self._questions.own.items():
            if whole_methods or measure.is_per_estimand:
                self._add_own(subjects(measure), name, measure)

    def add_comparisons(self, tables: Sequence[dict[Contrast, Measures]]) -> None:
        def subjects(measure: OwnMeasure | None) -> list[_Subject]:
            return [
                _Subject(position, cells, table.setdefault(contrast, {}))
                for position, table in enumerate(tables)
                for contrast, cells in _contrasts(self._cells(position, measure))
            ]

        self._add_built_in(subjects(None), registry.COMPARISONS, registry.OUTCOME_COMPARISONS)
        for name, measure in self._questions.own.items():
            self._add_own(subjects(measure), f"{name}_difference", measure)

    def add_picks(self, tables: Sequence[dict[Cell, Measures]]) -> None:
        """Scenarios go together if they have the same rivals."""
        alike: dict[str, list[int]] = {}
        for position, scenario in enumerate(self._scenarios):
            if len(scenario.likelihoods) > 1:
                alike.setdefault(repr((scenario.cells, scenario.likelihoods)), []).append(position)
        for group in (group for positions in alike.values() for group in self._in_groups(positions)):
            first, n = self._scenarios[group[0]], [self._scenarios[each].values.get("n") for each in group]
            for methods, apart in picks.rivalries(first.cells, first.likelihoods):
                described = [first.likelihoods[name] for name in methods]
                judge = once(partial(picks.obstacles, likelihoods=described, n=n, apart=apart))
                self._add(
                    partial(_fits, group, methods),
                    {
                        name: partial(_picked, each, judge, len(methods))
                        for name, each in registry.PICKS.items()
                    },
                    [
                        [tables[position].setdefault(cell, {}) for cell in first.cells if cell[0] == name]
                        for name in methods
                        for position in group
                    ],
                )

    def run(self) -> None:
        for places, answers in zip(self._places, in_passes(self._jobs, self._chunks), strict=True):
            for name, results in answers.items():
                for targets, result in zip(places, results, strict=True):
                    for target in targets:
                        if result:
                            target[name] = result
        self._jobs, self._start = [], []

    def _chunks(self) -> Iterator[Chunks]:
        return zip(*(scenario.chunks() for scenario in self._scenarios), strict=True)

    def _cells(self, position: int, measure: OwnMeasure | None) -> Sequence[Cell]:
        """For one of the study's own measures, those that have all that it reads."""
        cells = self._scenarios[position].cells
        if measure is None:
            return cells
        cells = [cell for cell in cells if measure.methods is None or cell[0] in measure.methods]
        tried = cells if measure.is_per_estimand else dict.fromkeys((method, "") for method, _ in cells)
        return [
            cell for cell in tried if self._start[position].keys() >= {*measure.cells_read(cell).values()}
        ]

    def _add(
        self,
        view: Callable[[Chunks], Columns],
        computed: Mapping[str, Callable[[Sample], Answers]],
        places: Sequence[Sequence[Measures]],
    ) -> None:
        if asked := {name: compute for name, compute in computed.items() if self._questions.asks(name)}:
            self._jobs.append((Sample(view, self._start, self._size, self._questions.level), asked))
            self._places.append(places)

    def _in_groups(self, subjects: Sequence[T]) -> list[Sequence[T]]:
        """As many go together as fill a chunk."""
        most = CHUNK // (min(self._size, chunk_size(len(self._start[0]))) if self._start else 1)
        return [subjects[start : start + most] for start in range(0, len(subjects), most)]

    def _add_groups(
        self,
        subjects: Sequence[_Subject],
        view: Callable[[Sequence[_Subject], Chunks], Columns],
        computed: Mapping[str, Callable[[Sample], Values]],
    ) -> None:
        """A comparison that the rows cannot give has no row."""
        for group in self._in_groups(subjects):
            each = {
                name: partial(_each, compute, len(group[0].cells) == 1) for name, compute in computed.items()
            }
            self._add(partial(view, group), each, [[subject.found] for subject in group])

    def _add_built_in(
        self,
        subjects: Sequence[_Subject],
        of_estimands: Mapping[str, Measure],
        of_outcomes: Mapping[str, Measure],
    ) -> None:
        for is_outcome, measures in ((False, of_estimands), (True, of_outcomes)):
            chosen = [
                each for each in subjects if (each.cells[0][1] in self._questions.outcomes) == is_outcome
            ]
            self._add_groups(chosen, _stacked, {name: measure.compute for name, measure in measures.items()})

    def _add_own(self, subjects: Sequence[_Subject], name: str, measure: OwnMeasure) -> None:
        """Scenarios go together if they agree on the factors that the measure names."""
        alike: dict[str, list[_Subject]] = {}
        for subject in subjects:
            alike.setdefault(repr(measure.values_read(self._scenarios[subject.position].values)), []).append(
                subject
            )
        for group in alike.values():
            values = self._scenarios[group[0].position].values
            compute = partial(delta.own_value, first := delta.Evaluation(measure, values))
            if len(group[0].cells) > 1:
                compute = partial(delta.own_difference, first, delta.Evaluation(measure, values, side=1))
            self._add_groups(group, partial(_own_fields, measure), {name: compute})


def _contrasts(cells: Iterable[Cell]) -> Iterator[tuple[Contrast, list[Cell]]]:
    methods: dict[str, list[str]] = {}
    for method, estimand in cells:
        methods.setdefault(estimand, []).append(method)
    for estimand, names in methods.items():
        for pair in pairs(names):
            yield (estimand, *pair), [(name, estimand) for name in pair]


def _joined(parts: Sequence[Columns], names: Iterable[str], shape: tuple[int, ...]) -> Columns:
    if len(parts) == 1:
        return {name: parts[0][name][None] for name in names}
    return {name: np.concatenate([each[name] for each in parts]).reshape(*shape, -1) for name in names}


def _stacked(group: Sequence[_Subject], chunks: Chunks) -> Columns:
    """The columns of G cells, (G, W); or of G pairs, (2, G, W)."""
    sides = range(len(group[0].cells))
    parts = [chunks[each.position][each.cells[side]].columns for side in sides for each in group]
    return _joined(parts, MEASURED, (len(group),) if len(sides) == 1 else (2, len(group)))


def _own_fields(measure: OwnMeasure, group: Sequence[_Subject], chunks: Chunks) -> Columns:
    parts = [delta.fields_of(measure, each.cells, chunks[each.position]) for each in group]
    return _joined(parts, parts[0], (len(group),))


def _fits(positions: Sequence[int], methods: Sequence[str], chunks: Chunks) -> Columns:
    return picks.whole_fits([chunks[position] for position in positions], methods)


def _each(compute: Callable[[Sample], Values], blanks: bool, sample: Sample) -> Answers:
    return [each if blanks or each.used else None for each in compute(sample).each()]


def _picked(
    measure: Measure, judge: Callable[[Sample], list[str | None]], rivals: int, sample: Sample
) -> Answers:
    reasons = judge(sample) * rivals
    found = measure.compute(sample).each() if None in reasons else [NOTHING] * len(reasons)
    return [
        each if reason is None else NOTHING._replace(note=picks.NOT_COMPARED + reason) if reason else None
        for each, reason in zip(found, reasons, strict=True)
    ]
