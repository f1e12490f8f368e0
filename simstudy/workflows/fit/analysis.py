"""What `fit` takes from a study: its methods, the values that they use, and each h0."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from simstudy.expressions import names
from simstudy.methods.protocol import Method
from simstudy.plan.expressions import to_expression
from simstudy.study import grid, schema
from simstudy.study.build import StudyLike, open_study
from simstudy.study.methods import option_factors, read_methods
from simstudy.study.overrides import overridden
from simstudy.study.validate import validate


@dataclass(frozen=True)
class Analysis:
    """`values` are the constants and the factors with one level. An h0 that needs another is NaN."""

    methods: Mapping[str, Method]
    values: Mapping[str, Any]
    h0: Mapping[str, float]
    level: float
    seed: int
    study: schema.Study


def read_analysis(
    study: StudyLike,
    columns: Collection[str],
    rows: int,
    settings: Mapping[str, Any],
    options: Mapping[str, Any],
) -> Analysis:
    """A column of the data goes before a factor of the same name, and n is the data's number of rows."""
    source, problems = open_study(study)
    source = overridden(source, options, settings)
    checked = validate(source, problems)
    cells = [values for _, values in grid.scenario_values(checked, source)]
    declared, unsolved = grid.declared(checked), grid.derived_from(checked, grid.solved_constants(checked))
    values = {
        name: cells[0][name]
        for name in declared
        if name not in unsolved and all(name in cell and cell[name] == cells[0].get(name) for cell in cells)
    } | {"n": rows}
    varied = {
        name: next(cell[name] for cell in cells if name in cell)
        for name in declared
        if name not in values and any(name in cell for cell in cells)
    }
    methods = read_methods(checked, varied | values, columns, source, problems, process=None)
    used = [name for method in methods.values() for name in method.reads((), varied)]
    for name, level in varied.items():
        if (name in used and name not in columns) or name in option_factors(checked):
            section = next((s for s in ("factors", "constants") if name in getattr(checked, s)), "scenarios")
            problems.add(
                source.place(section, name),
                f"the study {'solves for' if name in unsolved else 'varies'} {name}, and a method uses it. "
                f"Give its value, as in --set {name}={level}",
            )
    h0 = {}
    for name, estimand in checked.estimands.items():
        if isinstance(estimand, schema.Estimand) and estimand.h0 is not None:
            with problems.noting():
                stated = to_expression(estimand.h0, source.place("estimands", name, "h0"))
                if {*varied, *checked.data, *checked.fixed}.intersection(names(stated)):
                    h0[name] = np.nan
                    continue
                h0[name] = grid.number_of(stated, values, "h0")
    problems.raise_any()
    # A fixed default, so that a bootstrap of the same data gives the same interval.
    return Analysis(methods, values, h0, checked.level, 1 if checked.seed is None else checked.seed, checked)
