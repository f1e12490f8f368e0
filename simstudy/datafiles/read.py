"""Reading CSV, Excel, Parquet and Stata files. None of these readers runs code."""

import csv
import os
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain, islice
from pathlib import Path

import pandas as pd

from simstudy.datafiles.cells import typed_frame
from simstudy.datafiles.layout import HEAD, Row, clean_names, find_separator, split, tabulate
from simstudy.errors import InputError, at, unknown

_OTHER_FORMATS = (".xls", ".xlsb", ".ods", ".numbers", ".rds", ".rda", ".rdata", ".sav", ".sas7bdat", ".pkl")


def read_table(
    path: str | os.PathLike[str],
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    labels: bool = False,
) -> pd.DataFrame:
    """A data file as columns of float64, booleans, text or categories, indexed by its own row numbers.

    A column of numbers with a cell that cannot be read stays text, and `to_columns` refuses it. With
    `labels`, Stata's labelled values are given as their labels instead of their codes.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    with at(str(path)):
        if not path.exists():
            raise InputError("there is no such file")
        if sheet is not None and suffix not in (".xlsx", ".xlsm"):
            raise InputError("only an Excel file has sheets")
        if suffix in _OTHER_FORMATS:
            raise InputError(f"{suffix} files cannot be read. Save the data as .csv, .xlsx, .parquet or .dta")
        if suffix in (".xlsx", ".xlsm"):
            table = tabulate(iter(_sheet_rows(path, sheet)))
        elif suffix == ".dta":
            with _reading("a Stata file"):
                table = tidy(pd.read_stata(path, convert_categoricals=labels))
        elif suffix in (".parquet", ".pq") or path.is_dir():
            with _reading("Parquet"):
                table = tidy(pd.read_parquet(path))
        else:
            table = _read_text(path, encoding)
        if table.empty:
            raise InputError("there are no rows of data")
    table.attrs["file"] = str(path)
    return table


def tidy(frame: pd.DataFrame) -> pd.DataFrame:
    """A frame as `read_table` would give it, with rows counted from 1."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    columns = typed_frame(frame.set_axis(clean_names(frame.columns), axis=1))
    return pd.DataFrame(columns, index=pd.RangeIndex(1, len(frame) + 1), copy=False)


@contextmanager
def _reading(kind: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # the libraries raise a dozen kinds for a damaged file
        raise InputError(f"this cannot be read as {kind}: {str(error).strip()[:200]}") from None


def _read_text(path: Path, encoding: str | None) -> pd.DataFrame:
    count = 0

    def counted(rows: Iterator[Row]) -> Iterator[Row]:
        nonlocal count
        for count, row in enumerate(rows, 1):  # noqa: B007
            yield row

    try:
        with path.open(encoding=encoding or "utf-8-sig", newline="") as file:
            head = list(islice(file, HEAD))
            if any("\0" in line for line in head):
                raise UnicodeError
            separator = find_separator(head, "\t;|," if path.suffix.lower() == ".csv" else "\t;|, ")
            return tabulate(counted(split(chain(head, file), separator)), point_is_usual=separator != ";")
    except UnicodeError:
        raise InputError(
            f'this is not {encoding or "UTF-8"} text. Save it as "CSV UTF-8", or name its encoding, '
            "as in --encoding cp1252"
        ) from None
    except LookupError:
        raise InputError(f'unknown encoding "{encoding}"') from None
    except csv.Error as error:
        raise InputError(f"row {count + 1}: the quotes around a cell do not match ({error})") from None
    except OSError as error:
        raise InputError(error.strerror) from None


def _sheet_rows(path: Path, sheet: str | None) -> list[Row]:
    from openpyxl import load_workbook  # type: ignore[import-untyped]  # slow to import

    sheets = {}
    with _reading("an Excel file"), closing(load_workbook(path, read_only=True, data_only=True)) as book:
        if sheet is not None and sheet not in book.sheetnames:
            raise InputError(unknown("sheet", sheet, book.sheetnames))
        for each in book.worksheets:
            if each.title == sheet or (sheet is None and each.sheet_state == "visible"):
                each.reset_dimensions()  # some programs record them wrongly
                sheets[each.title] = list(each.iter_rows(values_only=True))
    # A sheet of notes holds next to no numbers.
    tables = [
        title
        for title, rows in sheets.items()
        if sum(any(isinstance(cell, int | float) for cell in row) for row in rows[:HEAD]) > 1
    ] or [title for title, rows in sheets.items() if rows]
    if len(tables) > 1:
        raise InputError(f"several sheets hold data: {', '.join(tables)}. Name one with --sheet")
    rows = sheets[tables[0]] if tables else []
    width = max(map(len, rows), default=0)
    return [[*map(_cell_text, row), *[""] * (width - len(row))] for row in rows]


def _cell_text(cell: object) -> str:
    if isinstance(cell, float) and len(repr(cell).partition(".")[2]) == 3:
        return f"{cell!r}0"  # a true number, which must never pass for thousands
    return "" if cell is None else str(cell)
