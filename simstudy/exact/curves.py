"""Exact answers between a factor's levels, traced on a fine grid."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from simstudy.arrays import Array
from simstudy.exact.answers import Found, stated_by
from simstudy.expressions import Scope, Value
from simstudy.plan.mechanism import canonical
from simstudy.store.tables import as_cell
from simstudy.study.class_questions import is_number
from simstudy.study.grid import derived_from, scope_of
from simstudy.study.methods import option_factors
from simstudy.study.plan import Plan, Scenario
from simstudy.study.theory import Statement

_POINTS = 120
_MOST_LINES = 24  # along one factor; a figure with more is unreadable


@dataclass(frozen=True)
class Line:
    """A scenario, with the factor `along` running over a `grid` that includes its levels.

    It is not `enumerable` along n or a method's option, where each point would need fits of its own.
    """

    scenario: Scenario
    along: str
    grid: Array
    enumerable: bool


def find_lines(plan: Plan) -> list[Line]:
    """A line through each set of scenarios that differ in one numeric factor alone."""
    if "along" in plan.factors:  # curves.csv has a column of that name
        return []
    lines, refitted = [], ("n", *option_factors(plan.study))
    for along in plan.factors:
        # A value worked out from this factor, as in n: 2 * m, would not follow it along the grid.
        if derived_from(plan.study, [along]) != {along}:
            continue
        groups = defaultdict(list)
        for scenario in plan.scenarios:
            if is_number(scenario.factors.get(along)):
                others = {name: canonical(value) for name, value in scenario.values.items() if name != along}
                groups[repr(sorted(others.items()))].append(scenario)
        varied = [members for members in groups.values() if len(members) > 1]
        if len(varied) <= _MOST_LINES:
            lines += [Line(each[0], along, _grid(each, along), along not in refitted) for each in varied]
    return lines


def _grid(scenarios: list[Scenario], along: str) -> Array:
    """Each gap between two levels is cut into as many steps, so levels that double get a grid that does."""
    levels = np.unique([float(scenario.factors[along]) for scenario in scenarios])
    steps = max(_POINTS // (len(levels) - 1), 1)
    between = np.linspace(levels[:-1], levels[1:], steps + 1)[1:-1].ravel()
    return np.union1d(levels, np.rint(between) if along == "n" else [float(f"{x:.12g}") for x in between])


def stated_along(line: Line, theory: Sequence[Statement]) -> Found:
    scope = Scope({**scope_of(line.scenario.values).values, line.along: Value(line.grid[:, None])})
    return stated_by(theory, line.scenario, scope)


def curve_table(line: Line, found: Found) -> pd.DataFrame:
    size = len(line.grid)
    labels = np.repeat(np.array(list(found), dtype=object), size, axis=0)
    factors = {name: as_cell(v) for name, v in line.scenario.factors.items()}
    table = pd.DataFrame(
        {
            **factors,
            line.along: np.tile(line.grid, len(found)),
            "along": line.along,
            **dict(zip(("method", "estimand", "measure"), labels.T, strict=True)),
            "exact": np.concatenate([np.broadcast_to(values, size) for values in found.values()]),
        }
    )
    return table[table["exact"].notna()]
