"""Stored replicates as arrays: what the store hands to summaries and figures."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from simstudy.arrays import Array
from simstudy.outcome import RESULTS, STATUSES
from simstudy.store.pieces import Segment, open_piece, segments_of

Cell = tuple[str, str]  # a method and an estimand
MEASURED = ("truth", *RESULTS, "status")


@dataclass(frozen=True)
class Rows:
    """One method's results for one estimand in one scenario, in the order of the replicates.

    `columns` are named as in the Parquet files. `status` holds the codes of `Status`, and a count that
    is missing is NaN.
    """

    columns: Mapping[str, Array]

    def __getitem__(self, name: str) -> Array:
        return self.columns[name]

    def __len__(self) -> int:
        return len(self.columns["status"])

    def take(self, index: Array | slice) -> "Rows":
        return Rows({name: values[index] for name, values in self.columns.items()})


def _decode(name: str, column: pa.Array) -> Array:
    values: Array
    if not isinstance(column, pa.DictionaryArray):
        values = column.to_numpy(zero_copy_only=False)
    elif name == "status":
        values = np.array([STATUSES.index(text) for text in column.dictionary.to_pylist()], np.int8).take(
            column.indices.to_numpy()
        )
    else:
        values = np.array(column.dictionary.to_pylist(), object).take(column.indices.to_numpy())
    return values


def gather(parts: Sequence[tuple[Segment, pa.Table]]) -> dict[Cell, Rows]:
    """Join one scenario's segments, given in order, into rows for each method and estimand."""
    chunks: dict[Cell, dict[str, list[Array]]] = {}
    for segment, table in parts:
        for name in table.column_names:
            values = _decode(
                name, table[name].combine_chunks() if table[name].num_chunks > 1 else table[name].chunk(0)
            )
            for estimand, part in zip(
                segment.estimands, values.reshape(len(segment.estimands), -1), strict=True
            ):
                chunks.setdefault((segment.method, estimand), {}).setdefault(name, []).append(part)
    return {
        cell: Rows({name: np.concatenate(each) for name, each in columns.items()})
        for cell, columns in chunks.items()
    }


def decode(pieces: Iterable[bytes], columns: Sequence[str] = MEASURED) -> dict[str, dict[Cell, Rows]]:
    """The rows of pieces that are in memory, by content key."""
    parts: dict[str, list[tuple[Segment, pa.Table]]] = {}
    for piece in map(open_piece, pieces):
        for group, segment in enumerate(segments_of(piece)):
            parts.setdefault(segment.key, []).append((segment, piece.read_row_group(group, columns)))
    return {key: gather(sorted(held, key=lambda part: part[0].start)) for key, held in parts.items()}
