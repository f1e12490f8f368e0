"""The tables of a results folder, as CSV that a spreadsheet opens as text and numbers, never as formulas."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from simstudy.errors import InputError, quoted
from simstudy.store.atomic import write_atomically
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
_ROWS_AT_ONCE = 20_000

# An apostrophe tells a spreadsheet that a cell is text. A text that already has one there gets another,
# so that reading can always take one off.
_RISKY = re.compile(r"'*[=+\-@\t\r]")


def _guarded(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _RISKY.match(cell) else cell


def _unguarded(cell: object) -> object:
    return cell[1:] if isinstance(cell, str) and cell.startswith("'") and _RISKY.match(cell) else cell


def _map_texts(table: pd.DataFrame, change: Callable[[object], object]) -> pd.DataFrame:
    table = table.copy(deep=False)
    for name in table.columns:
        if not pd.api.types.is_numeric_dtype(table[name]) and any(
            change(cell) is not cell for cell in table[name].unique()
        ):
            table[name] = table[name].map(change)
    return table.rename(columns=change)


def _cells(column: pd.Series) -> list[object]:
    """Spelling numbers is most of the work of a table, so each is spelt once."""
    if column.dtype != float:
        return list(column.astype(object).where(column.notna(), "").tolist())
    codes, numbers = pd.factorize(column + 0.0)
    return list(np.array([*map(repr, numbers.tolist()), ""], object).take(codes).tolist())


def _lines(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def csv_text(table: pd.DataFrame) -> str:
    table = _map_texts(table, _guarded)
    parts = (table.iloc[start : start + _ROWS_AT_ONCE] for start in range(0, len(table), _ROWS_AT_ONCE))
    rows = (zip(*(_cells(column) for _, column in part.items()), strict=True) for part in parts)
    return "".join(map(_lines, chain([[table.columns]], rows)))


def write_csv(path: Path, table: pd.DataFrame) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    text = csv_text(table)
    # Without a byte-order mark Excel takes it for the local code page. Plain ASCII needs none.
    write_atomically(path, text.encode("ascii" if text.isascii() else "utf-8-sig"))


def read_csv(content: bytes, texts: Sequence[str]) -> pd.DataFrame:
    """Read what `write_csv` wrote. The columns `texts` stay text even if they are blank, numbers or NA."""
    table = pd.read_csv(
        io.BytesIO(content), dtype=dict.fromkeys(texts, str), keep_default_na=False, na_values=[""]
    )
    table = table.fillna(dict.fromkeys(texts, ""))
    return _map_texts(table, _unguarded)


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
