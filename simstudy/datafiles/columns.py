"""From a table's columns to what methods read. Only a column that is used has to be sound."""

import os
from collections.abc import Collection, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from simstudy.arrays import Array
from simstudy.datafiles.cells import NUMBER, among_numbers, arrow_text, categories_of, matches
from simstudy.datafiles.read import read_table, tidy
from simstudy.errors import InputError
from simstudy.expressions import Value
from simstudy.expressions.values import Kind

Data: TypeAlias = str | os.PathLike[str] | pd.DataFrame | Mapping[str, Any]

# As categories, each of these would get a coefficient for every value.
_DRESSED = {
    rf"[-(]?[$€£¥]? ?(?:{NUMBER}) ?[$€£¥%]?\)?": "Give plain numbers, without %, brackets or a currency",
    r"(?:\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{2,4})(?:[ T][\d:.+Z-]*)?": "Give a date as a number of days",
}


def as_table(
    data: Data, *, sheet: str | None = None, encoding: str | None = None, labels: bool = False
) -> pd.DataFrame:
    """A file, a DataFrame or a mapping of columns, as `read_table` gives it."""
    if isinstance(data, str | os.PathLike):
        return read_table(data, sheet=sheet, encoding=encoding, labels=labels)
    try:
        frame = pd.DataFrame(data)
    except ValueError as error:
        raise InputError(
            f"data: give a list of values for each column, all of one length ({error})"
        ) from None
    if frame.empty:
        raise InputError("data: there are no rows of data")
    return tidy(frame)


def place(table: pd.DataFrame, position: int | None = None) -> str:
    """As in `fish.csv: row 12`, for the row at a position of the table."""
    file = str(table.attrs.get("file", "data"))
    return file if position is None else f"{file}: row {table.index[position]}"


def to_columns(table: pd.DataFrame, categories: Collection[str] = ()) -> dict[str, Value]:
    """Every column of a table from `read_table`, each (1, n). Pass only the columns that are used.

    A column that is mostly numbers but was not read as such raises InputError with the row, unless it is
    among the `categories`.
    """
    columns = {}
    for name, column in table.items():
        kind: Kind = bool if column.dtype.kind == "b" else None
        if isinstance(column.dtype, pd.CategoricalDtype):
            kind = categories_of(column)
        is_text = not holds_numbers(column)
        if is_text and name not in categories and not kind:
            _refuse_unread_numbers(table, name)
        missing = column.isna().to_numpy()[None]
        array = _texts_of(column) if is_text else column.astype(float).to_numpy(copy=True)
        columns[name] = Value(array[None], True, missing if missing.any() else None, kind)
    return columns


def holds_numbers(column: pd.Series) -> bool:
    """True and false count, and so do categories that are numbers."""
    return getattr(column.dtype, "categories", column).dtype.kind in "biuf"


def _texts_of(column: pd.Series) -> Array:
    """A column of text as a NumPy array, with "" where it is missing."""
    codes, levels = pd.factorize(column)
    texts: Array = np.array([*levels, ""], str)[codes]
    return texts


def numbers_of(table: pd.DataFrame, name: str) -> Array:
    """A column that has to be numbers, with NaN where it is missing."""
    column = table[name]
    if column.dtype.kind != "f":
        _refuse_unread_numbers(table, name)
        first = int(column.notna().argmax())
        raise InputError(f'{place(table, first)}: {name} is "{column.iloc[first]}", which is not a number')
    numbers: Array = column.to_numpy()
    return numbers


def _refuse_unread_numbers(table: pd.DataFrame, name: str) -> None:
    cells = among_numbers(arrow_text(table[name]))
    present = cells.is_valid().to_numpy(False)
    numeric = matches(cells, f"{NUMBER}|(?i:true|false)")

    def refuse(rows: Array, cause: str) -> InputError:
        first = int(rows.argmax())
        return InputError(f'{place(table, first)}: {name} is "{cells[first].as_py()[:40]}", {cause}')

    stray = present & ~numeric
    if numeric.any() and not stray.any():
        if (commas := matches(cells, ".*,.*")).any() or matches(cells, r".*\..*").any():
            marked = commas if commas.any() else matches(cells, r".*\..*")
            raise refuse(
                marked,
                "and the file does not show whether that mark parts thousands or decimals. Save the column "
                "with one decimal mark throughout, and no thousands separator",
            )
        raise refuse(numeric, f"which has too many digits for a number. For categories, write C({name})")
    for pattern, advice in _DRESSED.items():
        dressed = matches(cells, pattern) & stray
        if dressed.any() and (dressed | numeric).sum() >= present.sum() / 2:
            raise refuse(dressed, f"which is not a number. {advice}. For categories, write C({name})")
    if numeric.any() and numeric.sum() >= stray.sum():
        raise refuse(
            stray,
            f"but {numeric.sum():,} of its cells are numbers. Correct it, or empty it if it is missing. "
            f"For categories, write C({name})",
        )
