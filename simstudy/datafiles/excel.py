"""One sheet of an Excel file, with each cell's own type."""

import math
import re
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import pandas as pd

from simstudy.datafiles.frames import from_typed
from simstudy.datafiles.layout import HEAD, find_table
from simstudy.datafiles.table import notes
from simstudy.errors import InputError, unknown

_FORMULA_OR_MERGED = re.compile(
    rb"[<:](?:f|mergeCell)\b|<\0"
)  # their tags, or XML in UTF-16, which hides them


@dataclass(frozen=True)
class _Unreadable:
    """Stands for a cell whose value is not known. `shown` is all that the search for the table sees."""

    shown: str
    cause: str

    def __str__(self) -> str:
        return self.shown


def read_sheet(path: Path, sheet: str | None) -> pd.DataFrame:
    grid = _grid(path, sheet)
    layout = find_table([("" if cell is None else str(cell)) for cell in row] for row in grid)
    rows, columns, unreadable = [grid[row - 1] for row in layout.rows], {}, {}
    for name, position in layout.positions.items():
        columns[name] = [row[position] for row in rows]
        for row, cell in zip(layout.rows, columns[name], strict=True):
            if isinstance(cell, _Unreadable):
                unreadable[name] = (int(row), cell.cause)
                break
    table = from_typed(pd.DataFrame(columns, index=layout.rows, dtype=object))
    notes(table).unreadable = unreadable
    return table


def _grid(path: Path, sheet: str | None) -> list[list[Any]]:
    from openpyxl import load_workbook  # type: ignore[import-untyped]  # slow to import

    # openpyxl gives either the values that formulas last had, or the formulas and the merged ranges.
    with closing(load_workbook(path, read_only=True, data_only=True)) as book:
        title, rows = _chosen(book, sheet)
    if not rows:
        return []
    width = max(map(len, rows))
    grid = [[*map(_value, row), *[None] * (width - len(row))] for row in rows]
    with ZipFile(path) as parts:
        if not any(
            _FORMULA_OR_MERGED.search(parts.read(name)) for name in parts.namelist() if name.endswith(".xml")
        ):
            return grid
    written = load_workbook(path)[title]
    formulas = [
        cell
        for row in rows
        for cell in row
        if hasattr(cell, "row") and written.cell(cell.row, cell.column).data_type == "f"
    ]
    # A program that cannot calculate stores no value, or 0 for every formula. A result of "" has type "str".
    all_zero = all(cell.value == 0 and cell.data_type == "n" for cell in formulas)
    for cell in formulas:
        if all_zero or (cell.value is None and cell.data_type != "str"):
            cause = (
                "is a formula with no stored result. Recalculate and save it in Excel, or paste its values"
            )
            grid[cell.row - 1][cell.column - 1] = _Unreadable("0", cause)
    _fill_merged(grid, written.merged_cells.ranges)
    return grid


def _chosen(book: Any, sheet: str | None) -> tuple[str, list[Any]]:
    """The title and the rows of the sheet that is named, or else of the only one with data."""
    if sheet is not None and sheet not in book.sheetnames:
        raise InputError(unknown("sheet", sheet, book.sheetnames))
    sheets = {}
    for each in book.worksheets:
        if each.title == sheet or (sheet is None and each.sheet_state == "visible"):
            each.reset_dimensions()  # some programs record them wrongly
            sheets[each.title] = list(each.iter_rows())
    # A sheet of notes holds next to no numbers.
    tables = [
        title
        for title, rows in sheets.items()
        if sum(any(isinstance(cell.value, int | float) for cell in row) for row in rows[:HEAD]) > 1
    ] or [title for title, rows in sheets.items() if rows]
    if len(tables) > 1:
        raise InputError(f"several sheets hold data: {', '.join(tables)}. Name one with --sheet")
    return (tables[0], sheets[tables[0]]) if tables else ("", [])


def _value(cell: Any) -> Any:
    if cell.data_type != "e":
        return cell.value
    if cell.value == "#N/A":
        return math.nan
    return _Unreadable(
        str(cell.value), f"is the error {cell.value}. Correct it, or empty it if it is missing"
    )


def _fill_merged(grid: list[list[Any]], ranges: Any) -> None:
    """A cell merged downwards belongs to each of its rows. One merged sideways has no one column."""
    # A row with nothing of its own only makes the row above it taller, and is no second observation.
    occupied = [any(cell is not None for cell in row) for row in grid]
    for merged in ranges:
        left, top, right, bottom = merged.bounds
        if top > len(grid) or left > len(grid[0]) or (value := grid[top - 1][left - 1]) is None:
            continue
        cells = [value]
        if right > left:
            cause = f"is part of the merged cells {merged.coord}, which span columns. Unmerge them"
            cells = [_Unreadable(str(value), cause), *[_Unreadable("", cause)] * (right - left)]
        cells = cells[: len(grid[0]) - left + 1]
        for row in range(top - 1, min(bottom, len(grid))):
            if occupied[row]:
                grid[row][left - 1 : left - 1 + len(cells)] = cells
