"""Data with types of their own: a DataFrame, Parquet, Stata or Excel. Text among them stays text."""

from collections.abc import Callable
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from simstudy.datafiles.cells import LARGEST_EXACT, arrow_text, from_text, tidy_text
from simstudy.datafiles.layout import clean_names
from simstudy.datafiles.table import notes
from simstudy.expressions.values import Categories


def tidy(frame: pd.DataFrame) -> pd.DataFrame:
    """A frame as a table, with rows counted from 1."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    frame = frame.set_axis(clean_names(frame.columns), axis=1)
    return from_typed(frame.set_axis(pd.RangeIndex(1, len(frame) + 1)))


def from_typed(frame: pd.DataFrame) -> pd.DataFrame:
    """A column of no one type, such as numbers with an "n/a" among them, is read as in a text file."""
    found: dict[str, Any] = {}
    texts, mixed = set(), {}
    for name, column in frame.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            found[name] = plain_categories(column)
        elif column.dtype.kind == "b":
            found[name] = pd.array(column, "boolean")
        elif column.dtype.kind == "f" and column.dtype.itemsize == 4:
            # Through its digits, so that Stata's single-precision 0.1 is 0.1 and not 0.10000000149.
            found[name] = pa.array(column).cast(pa.string()).cast(pa.float64()).to_numpy(False)
        elif column.dtype.kind == "f" or (
            column.dtype.kind in "iu" and column.dropna().between(-LARGEST_EXACT, LARGEST_EXACT).all()
        ):
            found[name] = column.to_numpy(float, na_value=np.nan)
        elif pd.api.types.infer_dtype(column.dropna()) in ("string", "bytes"):
            found[name] = pd.arrays.ArrowExtensionArray(tidy_text(arrow_text(column)))
            texts.add(name)
        else:
            found[name] = column.astype(object)
            mixed[name] = _written(found[name], _unmistakable)
    read = from_text(mixed, frame.index)
    for name, column in read.items():
        is_text = column.dtype.kind not in "bf"
        found[name] = (
            pd.arrays.ArrowExtensionArray(tidy_text(_written(found[name], str))) if is_text else column.array
        )
    table = pd.DataFrame(found, index=frame.index, copy=False)
    notes(table).stored_as_text = texts
    for name, (first, second) in notes(read).respelled.items():
        cause = f'mixes numbers with text, and has both "{first}" and "{second}". Give its cells one type'
        notes(table).unreadable[name] = (frame.index[tidy_text(mixed[name]).to_pylist().index(second)], cause)
    return table


def _written(cells: pd.Series, write: Callable[[object], str]) -> pa.Array:
    return arrow_text(cells.map(write, na_action="ignore"))


def _unmistakable(cell: object) -> str:
    """A true number gets a fourth decimal, so that it never passes for thousands."""
    text = str(cell)
    return f"{text}0" if text[-4:-3] == "." and text[-3:].isdigit() and isinstance(cell, Number) else text


def plain_categories(column: Any) -> pd.Categorical:
    """A categorical column whose levels are numbers, or else are made text, as pd.cut's intervals are."""
    cells = pd.Categorical(column)
    if cells.categories.dtype.kind in "biuf" or cells.categories.inferred_type == "string":
        return cells
    return cells.rename_categories(str)


def categories_of(column: Any) -> Categories:
    return Categories(tuple(column.dtype.categories.tolist()), bool(column.dtype.ordered))
