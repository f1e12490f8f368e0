"""Stored replicates as arrays: what the store hands to summaries and figures."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pyarrow as pa

from simstudy.arrays import Array
from simstudy.measures.rows import MEASURED, Cell, Chunk, Rows
from simstudy.outcome import STATUSES
from simstudy.store.pieces import layout_of, open_piece
from simstudy.store.row_groups import COUNTS
from simstudy.store.segments import Segment


def to_arrays(table: pa.Table) -> dict[str, Array]:
    return {
        name: _to_array(name, column.combine_chunks() if column.num_chunks > 1 else column.chunk(0))
        for name, column in zip(table.column_names, table.columns, strict=True)
    }


def _to_array(name: str, column: pa.Array) -> Array:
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
    return values.astype(float, copy=False) if name in COUNTS else values


def cells_of(segment: Segment, arrays: Mapping[str, Array], rows: range) -> Chunk:
    """The segment that has these rows of a row group, as views of its arrays."""
    return {
        (segment.method, estimand): Rows(
            {name: each[row : row + segment.size] for name, each in arrays.items()}
        )
        for estimand, row in zip(segment.estimands, rows[:: segment.size], strict=True)
    }


def end_to_end(chunks: Iterable[Chunk]) -> dict[Cell, Rows]:
    parts: dict[Cell, list[Rows]] = {}
    for chunk in chunks:
        for cell, rows in chunk.items():
            parts.setdefault(cell, []).append(rows)
    return {cell: Rows.joined(each) for cell, each in parts.items()}


def decode(pieces: Iterable[bytes], columns: Sequence[str] = MEASURED) -> dict[str, dict[Cell, Rows]]:
    """The rows of pieces that are in memory, by content key."""
    parts: dict[str, dict[int, Chunk]] = {}
    for piece in map(open_piece, pieces):
        for group, held in enumerate(layout_of(piece)):
            arrays = to_arrays(piece.read_row_group(group, columns, use_threads=False))
            for segment, rows in held.items():
                parts.setdefault(segment.key, {})[segment.start] = cells_of(segment, arrays, rows)
    return {key: end_to_end(held[start] for start in sorted(held)) for key, held in parts.items()}
