"""The fine grids along which exact answers are traced as curves."""

import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from simstudy.arrays import Array
from simstudy.plan.mechanism import canonical
from simstudy.study.plan import Plan, Scenario

_POINTS = 120
_MOST_LINES = 24  # along one factor; a figure with more is unreadable


@dataclass(frozen=True)
class Line:
    """A scenario, with the factor `along` running over a `grid` that includes its levels."""

    scenario: Scenario
    along: str
    grid: Array


def find_lines(plan: Plan) -> list[Line]:
    """A line through each set of scenarios that differ in one numeric factor alone."""
    if "along" in plan.factors:  # curves.csv has a column of that name
        return []
    study, lines = plan.study, []
    written = repr([[*part.values()] for part in (study.factors, study.constants, *study.scenarios)])
    for along in plan.factors:
        # A value worked out from this factor, as in n: 2 * m, would not follow it along the grid.
        if along in re.findall(r"\w+", written):
            continue
        groups = defaultdict(list)
        for scenario in plan.scenarios:
            level = scenario.factors.get(along)
            if isinstance(level, int | float) and not isinstance(level, bool) and np.isfinite(level):
                others = {name: canonical(value) for name, value in scenario.values.items() if name != along}
                groups[repr(sorted(others.items()))].append(scenario)
        varied = [members for members in groups.values() if len(members) > 1]
        if len(varied) <= _MOST_LINES:
            lines += [Line(members[0], along, _grid(members, along)) for members in varied]
    return lines


def _grid(scenarios: list[Scenario], along: str) -> Array:
    """Each gap between two levels is cut into as many steps, so levels that double get a grid that does."""
    levels = np.unique([float(scenario.factors[along]) for scenario in scenarios])
    steps = max(_POINTS // (len(levels) - 1), 1)
    between = np.linspace(levels[:-1], levels[1:], steps + 1)[1:-1].ravel()
    return np.union1d(levels, np.rint(between) if along == "n" else [float(f"{x:.12g}") for x in between])
