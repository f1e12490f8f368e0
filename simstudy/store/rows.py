"""Stored replicates as arrays: what the store hands to summaries and figures."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa

from simstudy.arrays import Array
from simstudy.measures.rows import MEASURED, Cell, Rows
from simstudy.outcome import STATUSES
from simstudy.store.pieces import Segment, open_piece, segments_of


def _decode(name: str, column: pa.Array) -> Array:
    values: Array
    if not isinstance(column, pa.DictionaryArray):
        values = column.to_numpy(zero_copy_only=False)
    elif name == "status":
        values = np.array([STATUSES.index(text) for text in column.dictionary.to_pylist()], np.int8).take(
            column.indices.to_numpy()
        )
    else:  # a null is ""
        texts = np.array([*column.dictionary.to_pylist(), ""], object)
        values = texts.take(column.indices.fill_null(-1).to_numpy())
    return values


def gather(segments: Sequence[Segment], tables: Iterable[pa.Table]) -> dict[Cell, Rows]:
    """Join one scenario's segments, given in order, into rows for each method and estimand.

    The `tables` are taken one at a time, so that only one need be in memory.
    """
    sizes: Counter[Cell] = Counter()
    for segment in segments:
        sizes.update({(segment.method, estimand): segment.size for estimand in segment.estimands})
    cells: dict[Cell, dict[str, Array]] = {cell: {} for cell in sizes}
    filled = dict.fromkeys(sizes, 0)
    for segment, table in zip(segments, tables, strict=True):
        for name, column in zip(table.column_names, table.columns, strict=True):
            values = _decode(name, column.combine_chunks() if column.num_chunks > 1 else column.chunk(0))
            for estimand, part in zip(segment.estimands, values.reshape(-1, segment.size), strict=True):
                columns = cells[cell := (segment.method, estimand)]
                if name not in columns:
                    columns[name] = np.empty(sizes[cell], part.dtype)
                elif part.dtype.kind == "f":  # a count with gaps, after some without
                    columns[name] = columns[name].astype(float, copy=False)
                columns[name][filled[cell] : filled[cell] + segment.size] = part
        for estimand in segment.estimands:
            filled[segment.method, estimand] += segment.size
    return {cell: Rows(columns) for cell, columns in cells.items()}


def decode(pieces: Iterable[bytes], columns: Sequence[str] = MEASURED) -> dict[str, dict[Cell, Rows]]:
    """The rows of pieces that are in memory, by content key."""
    parts: dict[str, list[tuple[Segment, pa.Table]]] = {}
    for piece in map(open_piece, pieces):
        for group, segment in enumerate(segments_of(piece)):
            parts.setdefault(segment.key, []).append((segment, piece.read_row_group(group, columns)))
    for held in parts.values():
        held.sort(key=lambda part: part[0].start)
    return {key: gather(*zip(*held, strict=True)) for key, held in parts.items()}
