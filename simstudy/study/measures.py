"""A study's own measures and its outcomes, checked before anything is run."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from simstudy.errors import InputError
from simstudy.measures.own import FIELDS, OwnMeasure, read_measure
from simstudy.measures.registry import BUILT_IN
from simstudy.measures.rows import Replicates, Rows
from simstudy.measures.summary import Questions, measure_cells
from simstudy.plan.source import Problems


def check_measures(
    texts: Mapping[str, Any],
    place_of: Callable[[str], str],
    scenarios: Sequence[Mapping[str, Any]],
    estimands: Collection[str] | None,
    problems: Problems,
) -> None:
    """`scenarios` are each one's factors and constants. `estimands` is None if only running shows them."""
    shared = [name for name in scenarios[0] if all(name in each for each in scenarios)]
    for name, text in texts.items():
        with problems.noting():
            if name in BUILT_IN or name.endswith("_difference"):
                kind = (
                    "a built-in measure" if name in BUILT_IN else "how a comparison of two methods is named"
                )
                raise InputError(f'{place_of(name)}: "{name}" is {kind}. Give yours another name')
            measure = read_measure(text, place_of(name), shared, estimands)
            for values in {repr(measure.values_read(each)): each for each in scenarios}.values():
                _try(measure, values)


def _try(measure: OwnMeasure, values: Mapping[str, Any]) -> None:
    """Some mistakes, such as adding a text, show only on evaluating."""
    rows = Rows({name: np.arange(2) for name in FIELDS})
    cells = {("", estimand or "any"): rows for _, estimand in measure.fields.values()}
    measure_cells(Replicates.of(cells, values=values), Questions(0.95, own={"": measure}, only=[""]))
