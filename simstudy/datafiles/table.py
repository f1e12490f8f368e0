"""A table is a DataFrame of float64, booleans, text and categories, indexed by its file's row numbers.

Its `attrs`, which pandas hands on to any selection of rows or columns, hold what the types cannot say.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from simstudy.errors import InputError


@dataclass
class Notes:
    """What reading found out, by column. Only a column that is used has to be sound, so faults wait here."""

    stored_as_text: set[str] = field(default_factory=set)
    labels: dict[str, Mapping[float, str]] = field(default_factory=dict)
    """Stata's value labels."""
    unreadable: dict[str, tuple[int, str]] = field(default_factory=dict)
    """The row number of a cell whose value is not known, and why."""
    respelled: dict[str, tuple[str, str]] = field(default_factory=dict)
    """Two spellings of one number, such as 1.1 and 1.10, which as codes might be two things."""


def notes(table: pd.DataFrame) -> Notes:
    found: Notes = table.attrs.setdefault("notes", Notes())
    return found


def place(table: pd.DataFrame, position: int | None = None) -> str:
    """As in `fish.csv: row 12`, for the row at a position of the table."""
    file = str(table.attrs.get("file", "data"))
    return file if position is None else f"{file}: row {table.index[position]}"


def cell_error(table: pd.DataFrame, name: str, position: int, cause: str) -> InputError:
    cell = str(table[name].iloc[position])[:40]
    return InputError(f'{place(table, position)}: {name} is "{cell}", {cause}')
