"""A study's own measures and its outcomes, checked before anything is run."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from simstudy.errors import InputError
from simstudy.measures.own import FIELDS, OwnMeasure, check_texts, read_measure
from simstudy.measures.questions import Questions
from simstudy.measures.registry import BUILT_IN
from simstudy.measures.rows import Replicates, Rows
from simstudy.measures.summary import measure_cells
from simstudy.plan.source import Problems, Source
from simstudy.study.plan import Scenario, estimands_by_method
from simstudy.study.schema import Study


def check_outcomes_and_measures(
    study: Study, scenarios: Sequence[Scenario], source: Source, problems: Problems
) -> None:
    for position, name in enumerate(study.outcomes):
        if name in (*study.estimands, *study.outcomes[:position]):
            problems.add(source.place("outcomes"), f'"{name}" is an estimand or an outcome already')
    # A method with a fault is missing, and what it gives would wrongly seem unknown.
    if not scenarios or any(len(each.methods) < len(study.methods) for each in scenarios):
        return
    if study.test_data and not any(
        method.reads_test_rows for each in scenarios for method in each.methods.values()
    ):
        advice = "Write on_test(...) in an estimate, or give a function a parameter named test"
        problems.add(source.place("test_data"), f"no method reads these rows. {advice}")
    if study.measures:
        open_ended = any(method.procedure.open_ended for method in scenarios[0].methods.values())
        rows = None if open_ended else rows_of(scenarios)
        check_measures(
            study.measures,
            partial(source.place, "measures"),
            [each.values for each in scenarios],
            rows,
            study.methods,
            problems,
        )


def rows_of(scenarios: Sequence[Scenario]) -> list[str]:
    """The estimands, outcomes and tests that any method gives."""
    return list(dict.fromkeys(name for names in estimands_by_method(scenarios).values() for name in names))


def check_measures(
    texts: Mapping[str, Any],
    place_of: Callable[[str], str],
    scenarios: Sequence[Mapping[str, Any]],
    estimands: Collection[str] | None,
    methods: Collection[str],
    problems: Problems,
) -> None:
    """`scenarios` are each one's factors and constants. `estimands` is None if only running shows them."""
    shared = [name for name in scenarios[0] if texts and all(name in each for each in scenarios)]
    for name, text in texts.items():
        with problems.noting():
            if name in BUILT_IN or name.endswith("_difference"):
                kind = (
                    "a built-in measure" if name in BUILT_IN else "how a comparison of two methods is named"
                )
                raise InputError(f'{place_of(name)}: "{name}" is {kind}. Give yours another name')
            measure = read_measure(text, place_of(name), shared, estimands)
            check_texts(measure, methods)
            for values in {repr(measure.values_read(each)): each for each in scenarios}.values():
                _try(measure, values)


def _try(measure: OwnMeasure, values: Mapping[str, Any]) -> None:
    """Some mistakes, such as adding a text, show only on evaluating."""
    rows = Rows({name: np.arange(2) for name in FIELDS})
    cells = {("", estimand or "any"): rows for _, estimand in measure.fields.values()}
    measure_cells(Replicates.of(cells, values=values), Questions(0.95, own={"": measure}, only=[""]))
