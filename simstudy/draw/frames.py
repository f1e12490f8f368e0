"""A batch's data sets in the forms that users' code takes."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pandas as pd

from simstudy.arrays import Array
from simstudy.draw.batch import Batch
from simstudy.expressions.values import Categories, Kind

_WARNS_OF_SLICES = pd.__version__.startswith("2.")  # when a column of one is set


def column_array(batch: Batch, name: str) -> Array:
    """A fresh copy of a column as (B, n, ...). Missing numbers are NaN, and missing text is None."""
    value = batch.columns[name]
    array = np.broadcast_to(value.array, (batch.size, batch.rows, *value.array.shape[2:]))
    if value.is_text:
        return array.copy() if value.missing is None else np.where(array == "", None, array)  # type: ignore[call-overload]
    return _narrowed(array, value.kind, name in batch.whole)


def _narrowed(array: Array, kind: Kind, whole: bool) -> Array:
    exact = whole and np.abs(array).max() < 2**53  # which padding is not
    return array.astype((bool if kind is bool else np.int64) if exact else float, order="C")


def _for_pandas(cells: Array, kind: Kind) -> Any:
    if isinstance(kind, Categories):
        return pd.Categorical(cells, list(kind.levels), kind.ordered)
    # As numbers, these would pick rows 0 and 1 when used as a mask.
    return pd.array(cells, "boolean") if kind is bool and cells.dtype != bool else cells


def to_arrays(batch: Batch) -> dict[str, Array]:
    return {name: column_array(batch, name) for name in batch.columns}


def _stacked(batch: Batch, positions: Sequence[int]) -> tuple[dict[str, Any], list[slice]]:
    """These data sets end to end, and the rows of each. A vector column X becomes X[0], X[1] and so on."""
    some = batch.take(np.asarray(positions))
    padding = some.padding
    flat = {}
    for name, array in to_arrays(some).items():
        cells = array.reshape(-1, *array.shape[2:]) if padding is None else array[~padding]
        kind = some.columns[name].kind
        if padding is not None and name in some.whole:
            cells = _narrowed(cells, kind, True)
        for element in np.ndindex(cells.shape[1:]):
            flat[name + "".join(f"[{i}]" for i in element)] = _for_pandas(
                cells[(slice(None), *element)], kind
            )
    lengths = [some.rows] * some.size if some.lengths is None else some.lengths.tolist()
    return flat, [slice(*edges) for edges in pairwise(accumulate(lengths, initial=0))]


def to_tables(batch: Batch, positions: Sequence[int]) -> Iterator[dict[str, Any]]:
    """The columns of each data set's DataFrame, without the cost of making one."""
    flat, parts = _stacked(batch, positions)
    return ({name: cells[rows] for name, cells in flat.items()} for rows in parts)


def to_frames(batch: Batch, positions: Sequence[int]) -> Iterator[pd.DataFrame]:
    """A DataFrame of its own for each of these data sets."""
    flat, parts = _stacked(batch, positions)
    stacked = pd.DataFrame(flat)  # cutting up one long frame is several times as fast as making each anew
    for rows in parts:
        frame = stacked[rows].copy() if _WARNS_OF_SLICES else stacked[rows]
        frame.index = pd.RangeIndex.from_range(range(rows.stop - rows.start))
        yield frame


def to_frame(batch: Batch, position: int) -> pd.DataFrame:
    """One data set, as a user's method sees it."""
    return next(to_frames(batch, [position]))
