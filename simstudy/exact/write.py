"""exact.csv and curves.csv."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from simstudy.exact.answers import Place, answers_of, enumerated_at
from simstudy.exact.cramer_rao import cramer_rao
from simstudy.exact.curves import Line, curve_table, find_lines, stated_along
from simstudy.keys import key
from simstudy.plan.source import Problems
from simstudy.store.atomic import write_atomically
from simstudy.store.csv_files import write_csv
from simstudy.store.tables import COLUMNS, CURVES, EXACT
from simstudy.study.content_keys import content_keys
from simstudy.study.plan import Plan
from simstudy.study.theory import Statement, read_theory

_STAMP = ".exact.key"
_MOST_BOUNDS = 200  # scenarios; the report of a larger grid has no room for a bound


def write_exact(plan: Plan, folder: Path) -> None:
    """Write exact.csv and curves.csv, unless those in the folder are still right for this plan."""
    theory = read_theory(plan.study, plan.scenarios, plan.source, Problems())
    packages = (Path(__file__).parents[1] / name for name in ("exact", "measures"))
    code = [path.read_bytes() for package in packages for path in sorted(package.glob("*.py"))]
    lines = find_lines(plan)
    inputs = key(
        code,
        [vars(each) for each in theory],
        [(each.values, content_keys(each), each.keys) for each in plan.scenarios],
        [(line.scenario.id, line.along) for line in lines],
    )

    def stamp() -> bytes:
        files = [path.read_bytes() if path.exists() else None for path in (folder / EXACT, folder / CURVES)]
        return key(inputs, files).encode()

    if (folder / _STAMP).exists() and (folder / _STAMP).read_bytes() == stamp():
        return
    for name, table in zip((EXACT, CURVES), _tables(plan, theory, lines), strict=True):
        if len(table):
            write_csv(folder / name, table)
        else:
            (folder / name).unlink(missing_ok=True)
    write_atomically(folder / _STAMP, stamp())


def _tables(
    plan: Plan, theory: Sequence[Statement], lines: Sequence[Line]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    places: list[Place] = [(each, {}) for each in plan.scenarios]
    places += [(line.scenario, {line.along: line.grid}) for line in lines if line.enumerable]
    enumerated = iter(enumerated_at(places))
    at_points = {scenario.id: next(enumerated) for scenario in plan.scenarios}
    points, curves = [], []
    for scenario in plan.scenarios:
        points += [(scenario.id, *row) for row in answers_of(scenario, at_points[scenario.id], theory)]
        for cell, variance in cramer_rao(scenario).items() if len(plan.scenarios) <= _MOST_BOUNDS else ():
            points.append((scenario.id, *cell, "variance", variance, "cramer_rao"))
            points.append((scenario.id, *cell, "empirical_se", variance**0.5, "cramer_rao"))
    for line in lines:
        found = next(enumerated) if line.enumerable else {}
        # The dots show an enumeration where there is one, so a stated curve would not pass through them.
        dots = at_points[line.scenario.id]
        found |= {label: values for label, values in stated_along(line, theory).items() if label not in dots}
        if found:
            curves.append(curve_table(line, found))
    exact, columns = pd.DataFrame(points, columns=COLUMNS[EXACT]), [*plan.factors, *COLUMNS[CURVES]]
    return exact, pd.concat(curves).reindex(columns=columns) if curves else pd.DataFrame()
