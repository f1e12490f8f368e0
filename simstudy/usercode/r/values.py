"""Python's values as R's, and what an R function returned as a Python function would return it."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from simstudy.arrays import Array
from simstudy.errors import InputError
from simstudy.outcome import NUMBERS
from simstudy.usercode.r.serialize import (
    DOUBLE,
    INTEGER,
    LIST,
    LOGICAL,
    NA_DOUBLE,
    NA_INTEGER,
    NOTHING,
    TEXT,
    Vector,
    texts,
    vector,
)

_FIELDS = (*NUMBERS, "df", "status")


def is_table(value: Any) -> bool:
    """Whether this is a data set's columns by name. No other dict holds arrays."""
    return isinstance(value, dict) and hasattr(next(iter(value.values()), None), "dtype")


def to_r(value: Any) -> bytes:
    """A dict becomes a named list, and a number that is in no data frame a double."""
    if value is None:
        return NOTHING
    if is_table(value):
        return data_frame(value)
    if isinstance(value, Mapping):
        return named_list(value)
    if (
        isinstance(value, list)
        and (kinds := set(map(type, value))) - {int, float}
        and kinds not in ({str}, {bool})
    ):
        return vector(LIST, [to_r(each) for each in value])
    array = np.asarray(value)
    return _array(array.astype(float) if array.dtype.kind in "iu" else array)


def named_list(values: Mapping[str, Any]) -> bytes:
    return vector(LIST, [to_r(each) for each in values.values()], {"names": texts(*values)})


def _array(array: Array) -> bytes:
    shape = {"dim": vector(INTEGER, array.shape)} if array.ndim > 1 else None
    cells, kind = array.ravel("F"), array.dtype.kind
    if kind == "b":
        return vector(LOGICAL, cells, shape)
    if kind in "iu" and np.abs(cells).max(initial=0) < 2**31:
        return vector(INTEGER, cells, shape)
    if kind in "iuf":
        return vector(DOUBLE, np.where(np.isnan(cells), NA_DOUBLE, cells), shape)
    return vector(TEXT, [each if isinstance(each, str) else None for each in cells.tolist()], shape)


def _column(cells: Any) -> bytes:
    if isinstance(cells, pd.Categorical):
        codes = np.where(cells.codes < 0, NA_INTEGER, cells.codes.astype(int) + 1)
        kind = texts(*["ordered"] * bool(cells.ordered), "factor")
        return vector(INTEGER, codes, {"levels": texts(*levels_of(cells)), "class": kind})
    if isinstance(cells, pd.arrays.BooleanArray):
        return vector(LOGICAL, cells.to_numpy("i4", na_value=NA_INTEGER))
    return _array(np.asarray(cells))


def levels_of(cells: pd.Categorical) -> list[str]:
    """As R labels them, so 2.0 is "2"."""
    levels = cells.categories.tolist()
    spelt = (str(each).upper() if isinstance(each, bool) else each for each in levels)
    return [each if isinstance(each, str) else str(each).removesuffix(".0") for each in spelt]


def matrices(columns: list[str]) -> dict[str, list[int]]:
    """The positions of the columns that make each of R's: X[0], X[1] and so on are one matrix X."""
    grouped: dict[str, list[int]] = {}
    for position, name in enumerate(columns):
        stem, bracket, index = name.partition("[")
        element = bracket and index.endswith("]") and index[:-1] == str(len(grouped.get(stem, [])))
        grouped.setdefault(stem if element else name, []).append(position)
    return grouped


def data_frame(table: Mapping[str, Any]) -> bytes:
    names, cells = list(table), list(table.values())
    grouped = matrices(names)
    columns = [
        _column(cells[positions[0]])
        if name == names[positions[0]]
        else _array(np.column_stack([cells[each] for each in positions]))
        for name, positions in grouped.items()
    ]
    rows = vector(INTEGER, [NA_INTEGER, -len(cells[0])])  # R's short form of 1, ..., n
    return vector(LIST, columns, {"names": texts(*grouped), "row.names": rows, "class": texts("data.frame")})


def _cells(item: Vector) -> Any:
    """An atomic vector's values, with NaN or None where they are missing."""
    values = item.values
    if item.kind == TEXT:
        values = np.array(values, object)
    elif item.kind == DOUBLE:
        values = np.where(np.isnan(values), np.nan, values)  # NA is a NaN that raises a warning in sums
    else:
        missing = values == NA_INTEGER
        if levels := item.attributes.get("levels"):
            ordered = "ordered" in item.attributes["class"].values
            return pd.Categorical.from_codes(
                np.where(missing, 1, values) - 1 - missing, levels.values, ordered
            )
        values = values.astype(bool if item.kind == LOGICAL else int)
        if missing.any():
            values = (
                np.where(missing, None, values) if item.kind == LOGICAL else np.where(missing, np.nan, values)
            )
    shape = item.attributes.get("dim")
    return values.reshape(shape.values, order="F") if shape else values


def _named(item: Vector | None, example: str) -> dict[str, Any]:
    """The elements of a list or a vector. NULLs, as from an `if` without `else`, are left out."""
    names = item.names if item else []
    if item is None or len(names) != len(item.values) or not all(names):
        what = "something without a name" if item else "NULL"
        raise InputError(f"the function returned {what}, but must return a named list, as in {example}")
    if len(set(names)) < len(names):
        raise InputError(f'the function returned the name "{max(names, key=names.count)}" twice')
    values = item.values if item.kind == LIST else _cells(item).ravel().tolist()
    return {
        name: value
        for name, value in zip(names, values, strict=True)
        if value is not None or item.kind != LIST
    }


def data_from(returned: Vector | None) -> dict[str, Any]:
    """In a list, an element of length 1 holds for the whole replicate."""
    found = _named(returned, "list(y = rnorm(n)), or a data frame")
    assert returned is not None
    is_frame = "class" in returned.attributes and "data.frame" in returned.attributes["class"].values
    for name, item in found.items():
        if not isinstance(item, Vector) or item.kind == LIST:
            raise InputError(f"{name} must be a vector, a factor or a matrix in a list or a data frame")
        cells = _cells(item)
        found[name] = cells if is_frame or cells.shape != (1,) else cells[0]
    return found


def results_from(returned: Vector | None) -> dict[str, Any]:
    found = _named(returned, "list(ESTIMAND = list(estimate = ..., se = ...))")
    for name, item in found.items():
        if not isinstance(item, Vector):
            continue
        # c(estimate = coef(fit)["x"]) has the name estimate.x, and coef(fit)["x"] alone the name x.
        stems = [each.partition(".")[0] for each in map(str, item.names)]
        if item.kind != LIST and (not stems or (len(stems) == 1 and stems[0] not in _FIELDS)):
            found[name] = _number(item)
            continue
        fields = _named(item, f"list({name} = list(estimate = ..., se = ...))")
        short = {each: stem for each, stem in zip(item.names, stems, strict=True) if stems.count(stem) == 1}
        found[name] = {
            short[each] if short.get(each) in _FIELDS and item.kind != LIST else each: _number(value)
            for each, value in fields.items()
        }
    return found


def _number(item: Any) -> Any:
    if not isinstance(item, Vector):
        return item
    if item.kind == DOUBLE and len(item.values) == 1:
        return math.nan if math.isnan(value := item.values.item()) else value
    if item.kind == LIST:
        return {}  # which is refused, as any other thing that is no number
    cells = np.asarray(_cells(item))
    return cells.item() if cells.size == 1 else cells
