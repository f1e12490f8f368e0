"""The tables of a results folder: their names, their columns, and reading them."""

from pathlib import Path
from typing import Any

import pandas as pd

from simstudy.errors import InputError, quoted
from simstudy.store.csv_files import read_csv
from simstudy.store.manifest import Manifest

SUMMARY = "summary.csv"
COMPARISONS = "comparisons.csv"
COMMON = "common.csv"
EXACT = "exact.csv"
CURVES = "curves.csv"

_MEASURED = ("scenario", "method", "estimand", "measure", "value", "mcse", "used", "exact", "note")
# A table with `scenario` has `scenario_id` and the factors after it, and the curves have the factors first.
COLUMNS = {
    SUMMARY: _MEASURED,
    COMPARISONS: ("scenario", "estimand", "method", "reference", "measure", "value", "mcse", "used", "note"),
    COMMON: _MEASURED,
    EXACT: ("scenario_id", "method", "estimand", "measure", "exact", "source"),
    CURVES: ("along", "method", "estimand", "measure", "exact"),
}
_NUMBERS = {"scenario": int, "used": int, "value": float, "mcse": float, "exact": float}


def as_cell(level: Any) -> Any:
    """A factor's level as a table holds it: a vector becomes text."""
    return str(level) if isinstance(level, list) else level


def factor_table(manifest: Manifest) -> pd.DataFrame:
    """One row a scenario: its number, its id and its factors."""
    rows = [
        {
            "scenario": each.number,
            "scenario_id": each.id,
            **{name: as_cell(value) for name, value in each.factors.items()},
        }
        for each in manifest.scenarios
    ]
    return pd.DataFrame(rows, columns=["scenario", "scenario_id", *manifest.factors])


def with_factors(table: pd.DataFrame, manifest: Manifest) -> pd.DataFrame:
    """A table with each `scenario`'s id and factors. A factor named like another column gets `_level`."""
    return factor_table(manifest).merge(table, on="scenario", suffixes=("_level", ""))


def read_result(folder: Path, name: str, manifest: Manifest) -> pd.DataFrame:
    """One of the tables in COLUMNS. One that may be absent, and is, has its columns and no rows."""
    path, columns = folder / name, list(COLUMNS[name])
    factors = manifest.factors if name == CURVES else []
    if name == SUMMARY and not path.exists():
        raise InputError(
            f"{folder}: there is no {SUMMARY} yet. Make it with: simstudy report {quoted(folder)}"
        )
    labels = [f for f in factors if all(isinstance(s.factors.get(f), str) for s in manifest.scenarios)]
    types = {column: _NUMBERS.get(column, str) for column in columns}
    try:
        if path.exists():
            table = read_csv(
                path.read_bytes(), [*labels, *(column for column in columns if column not in _NUMBERS)]
            )
        else:
            table = pd.DataFrame(columns=[*factors, *columns])
        table = table.astype(types)
    except (ValueError, KeyError):
        raise InputError(f"{path}: this is damaged, or was not written by simstudy") from None
    # The manifest keeps the factors' types, which CSV loses.
    return with_factors(table[columns], manifest) if "scenario" in columns else table
