"""From a table's columns to what methods read. Only a column that is used has to be sound."""

from collections import Counter
from collections.abc import Collection

import numpy as np
import pandas as pd

from simstudy.arrays import Array
from simstudy.datafiles import refusals
from simstudy.datafiles.cells import arrow_text, from_text
from simstudy.datafiles.frames import categories_of
from simstudy.datafiles.table import cell_error, notes
from simstudy.expressions import Value
from simstudy.expressions.values import Kind


def to_columns(
    table: pd.DataFrame, categories: Collection[str] = (), *, for_categories: str = "write C({})"
) -> dict[str, Value]:
    """Every column of a table, each (1, n). Pass only the columns that are used.

    A column that is mostly numbers but was not read as such raises InputError with the row, unless it is
    among the `categories`. `for_categories` tells the user how to put it there.
    """
    columns = {}
    for name, column in table.items():
        kind: Kind = bool if column.dtype.kind == "b" else None
        if isinstance(column.dtype, pd.CategoricalDtype):
            kind = categories_of(column)
        is_text = not holds_numbers(column)
        refusals.refuse_unreadable(table, name)
        if name in categories:
            refusals.refuse_merged_codes(table, name)
        elif is_text and not kind:
            stored = name in notes(table).stored_as_text
            refuse = refusals.refuse_measurements_as_text if stored else refusals.refuse_unread_numbers
            refuse(table, name, f". For categories, {for_categories.format(name)}")
        refusals.refuse_stray_spellings(table, name)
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
    """A column that has to be numbers, so that text can only be their digits. NaN is missing."""
    refusals.refuse_unreadable(table, name)
    column = table[name]
    if name in notes(table).stored_as_text or isinstance(column.dtype, pd.CategoricalDtype):
        column = from_text({name: arrow_text(column)}, table.index)[name]
    if not holds_numbers(column):
        refusals.refuse_unread_numbers(table, name)
        raise cell_error(table, name, int(column.notna().argmax()), "which is not a number")
    numbers: Array = column.astype(float).to_numpy()
    return numbers


def labels_of(table: pd.DataFrame, name: str) -> pd.Series:
    """A column that names things. Stata's codes give way to their labels, and no two codes are merged."""
    refusals.refuse_unreadable(table, name)
    refusals.refuse_stray_spellings(table, name)
    column, labels = table[name], notes(table).labels.get(name, {})
    codes = column.dropna().unique() if labels else ()
    if not any(code in labels for code in codes):
        return column
    names = {code: labels.get(code) or f"{code:.15g}" for code in codes}
    uses = Counter(names.values())
    return column.map(
        {code: label if uses[label] == 1 else f"{label} ({code:.15g})" for code, label in names.items()}
    )
