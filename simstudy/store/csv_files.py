"""CSV that a spreadsheet opens as text and numbers, never as formulas."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from simstudy.store.atomic import write_atomically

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
