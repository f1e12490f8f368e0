"""Reading CSV, Excel, Parquet and Stata files. None of these readers runs code."""

import csv
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, count, islice
from operator import itemgetter
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa

from simstudy.datafiles.cells import from_text
from simstudy.datafiles.excel import read_sheet
from simstudy.datafiles.frames import tidy
from simstudy.datafiles.layout import HEAD, find_separator, find_table, split
from simstudy.datafiles.table import notes
from simstudy.errors import InputError, at

_OTHER_FORMATS = (".xls", ".xlsb", ".ods", ".numbers", ".rds", ".rda", ".rdata", ".sav", ".sas7bdat", ".pkl")


Data: TypeAlias = str | os.PathLike[str] | pd.DataFrame | Mapping[str, Any]


def as_table(data: Data, *, sheet: str | None = None, encoding: str | None = None) -> pd.DataFrame:
    """A file, a DataFrame or a mapping of columns, as a table."""
    if isinstance(data, str | os.PathLike):
        return read_table(data, sheet=sheet, encoding=encoding)
    try:
        frame = pd.DataFrame(data)
    except ValueError as error:
        raise InputError(
            f"data: give a list of values for each column, all of one length ({error})"
        ) from None
    if frame.empty:
        raise InputError("data: there are no rows of data")
    return tidy(frame)


def parse_columns(columns: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """Equally long columns of cells that have no types, read as those of a text file are."""
    if not (count := max(map(len, columns.values()), default=0)):
        raise InputError("data: there are no rows of data")
    cells = {name: pa.array(column, pa.large_string()) for name, column in columns.items()}
    return from_text(cells, range(1, count + 1))


def read_table(
    path: str | os.PathLike[str], *, sheet: str | None = None, encoding: str | None = None
) -> pd.DataFrame:
    """A data file as a table. Numbers with an unreadable cell stay text, which `to_columns` refuses."""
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
            with _reading("an Excel file"):
                table = read_sheet(path, sheet)
        elif suffix == ".dta":
            with _reading("a Stata file"):
                table = _read_stata(path)
        elif suffix in (".parquet", ".pq") or path.is_dir():
            with _reading("Parquet"):
                table = tidy(pd.read_parquet(path))
        else:
            table = _read_text(path, encoding)
        if table.empty:
            raise InputError("there are no rows of data")
    table.attrs["file"] = str(path)
    return table


def _read_stata(path: Path) -> pd.DataFrame:
    with pd.read_stata(path, convert_categoricals=False, iterator=True) as reader:
        table, sets = tidy(reader.read()), reader.value_labels()
        # pandas has no public way to tell which set of labels a variable uses.
        used = zip(table.columns, reader._lbllist, strict=True)
    notes(table).labels = {name: sets[each] for name, each in used if each in sets}
    return table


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
    counter = count()
    try:
        with path.open(encoding=encoding or "utf-8-sig", newline="") as file:
            head = list(islice(file, HEAD))
            if any("\0" in line for line in head):
                raise UnicodeError
            separator = find_separator(head, "\t;|," if path.suffix.lower() == ".csv" else "\t;|, ")
            rows = zip(counter, split(chain(head, file), separator), strict=False)
            layout = find_table(map(itemgetter(1), rows))
            return from_text(layout.cells, layout.rows, point_is_usual=separator != ";")
    except UnicodeError:
        raise InputError(
            f'this is not {encoding or "UTF-8"} text. Save it as "CSV UTF-8", or name its encoding, '
            "as in --encoding cp1252"
        ) from None
    except LookupError:
        raise InputError(f'unknown encoding "{encoding}"') from None
    except csv.Error as error:
        raise InputError(f"row {next(counter)}: the quotes around a cell do not match ({error})") from None
    except OSError as error:
        raise InputError(error.strerror) from None
