"""Tables as CSV that a spreadsheet opens as text and numbers, never as formulas."""

import io
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd

from simstudy.store.manifest import write_atomically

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


def csv_text(table: pd.DataFrame) -> str:
    text = io.StringIO()
    _map_texts(table, _guarded).to_csv(text, index=False, lineterminator="\n")
    return text.getvalue()


def write_csv(path: Path, table: pd.DataFrame) -> None:
    write_atomically(path, csv_text(table).encode())


def read_csv(path: Path, texts: Sequence[str]) -> pd.DataFrame:
    """Read what `write_csv` wrote. The columns `texts` stay text even where they look like numbers or NA."""
    table = pd.read_csv(
        path,
        converters=dict.fromkeys(texts, str),
        keep_default_na=False,
        na_values=[""],
        float_precision="round_trip",
    )
    return _map_texts(table, _unguarded)
