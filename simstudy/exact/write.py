"""exact.csv and curves.csv."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from simstudy.exact.answers import Found, answers_of, enumerated_at, stated_by
from simstudy.exact.lines import Line, find_lines
from simstudy.expressions import Scope, Value
from simstudy.keys import key
from simstudy.plan.source import Problems
from simstudy.store.atomic import write_atomically
from simstudy.store.tables import COLUMNS, CURVES, EXACT, as_cell, write_csv
from simstudy.study.content_keys import content_keys
from simstudy.study.grid import scope_of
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
    count = len(plan.scenarios)
    enumerated = enumerated_at(
        [(each, {}) for each in plan.scenarios] + [(line.scenario, {line.along: line.grid}) for line in lines]
    )
    points = [
        (scenario.id, *row)
        for scenario, found in zip(plan.scenarios, enumerated[:count], strict=True)
        for row in answers_of(scenario, found, theory, bounded=count <= _MOST_BOUNDS)
    ]
    exact = pd.DataFrame(points, columns=COLUMNS[EXACT])
    # The dots show an enumeration where there is one, so a stated curve would not pass through them.
    counted = {each.id: found.keys() for each, found in zip(plan.scenarios, enumerated[:count], strict=True)}
    curves = []
    for line, found in zip(lines, enumerated[count:], strict=True):
        scope = Scope({**scope_of(line.scenario.values).values, line.along: Value(line.grid[:, None])})
        stated = stated_by(theory, line.scenario, scope)
        found |= {
            series: values for series, values in stated.items() if series not in counted[line.scenario.id]
        }
        if found:
            curves.append(_curve(line, found))
    columns = [*plan.factors, *COLUMNS[CURVES]]
    return exact, pd.concat(curves).reindex(columns=columns) if curves else pd.DataFrame()


def _curve(line: Line, found: Found) -> pd.DataFrame:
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
