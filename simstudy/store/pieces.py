"""The Parquet files of replicates. A piece holds segments, one a row group, and an index of their keys."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from simstudy.arrays import Array
from simstudy.outcome import LABELS, NUMBERS, RESULTS, STATUSES, Outcome, Status

_TEXT = pa.dictionary(pa.int32(), pa.string())
_TEXTS = ("method", "estimand", "status", "message", *LABELS)
SCHEMA = pa.schema(
    [
        ("scenario", pa.int32()),
        ("replicate", pa.int64()),
        ("method", _TEXT),
        ("estimand", _TEXT),
        *((name, pa.float64()) for name in ("truth", *RESULTS, "loglik")),
        ("n_used", pa.int32()),
        ("n_parameters", pa.int32()),
        ("status", _TEXT),
        ("message", _TEXT),
        *((name, _TEXT) for name in LABELS),
    ]
)
_TEXT_COLUMNS = [SCHEMA.names.index(name) for name in _TEXTS]  # by position, since format 1 lacks the last
_INDEX = b"simstudy.segments"
PIECE_ROWS = 500_000  # about as many rows as are held in memory to write one file
SEGMENT_ROWS = 500  # as many rows as take the memory of one segment's metadata


@dataclass(frozen=True)
class Segment:
    """One method's rows for replicates start to stop − 1 (from 0) of one scenario.

    `key` hashes everything that the numbers depend on. Rows run through the replicates of each of the
    `estimands` in turn. The replicates in `lost` have rows that tell of a crash or a timeout, and a later
    run tries them again.
    """

    key: str
    scenario: int
    method: str
    estimands: tuple[str, ...]
    start: int
    stop: int
    lost: tuple[int, ...] = ()

    @property
    def size(self) -> int:
        return self.stop - self.start

    @property
    def span(self) -> range:
        return range(self.start, self.stop)


def _column(values: Array, kind: pa.DataType, present: Array | None = None) -> pa.Array:
    # From the buffer, because pa.array would import pandas in every worker.
    validity = None if present is None else pa.py_buffer(np.packbits(present.ravel(), bitorder="little"))
    data = np.ascontiguousarray(values, f"{'f' if kind == pa.float64() else 'i'}{kind.byte_width}")
    return pa.Array.from_buffers(kind, data.size, [validity, pa.py_buffer(data)])


@lru_cache(maxsize=32)  # most come again in every segment
def _dictionary(texts: tuple[str, ...]) -> pa.Array:
    encoded = [text.encode("utf-8", "replace") for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(texts), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded)))


def _texts(codes: Array, texts: Sequence[str], present: Array | None = None) -> pa.Array:
    indices = _column(codes, pa.int32(), present)
    return pa.DictionaryArray.from_arrays(indices, _dictionary(tuple(texts)), safe=False)


def _numbers(values: Array, kind: pa.DataType, kept: Array | None = None) -> pa.Array:
    """NaN becomes null, unless it is `kept`. DuckDB and polars would count NaN in `p_value > 0.05`."""
    absent = np.isnan(values)
    if not absent.any():
        return _column(values, kind)
    return _column(
        values if kind == pa.float64() else np.nan_to_num(values),
        kind,
        ~absent if kept is None else ~absent | kept,
    )


def _label(outcome: Outcome, name: str) -> pa.Array:
    if name not in outcome.extras:
        return pa.nulls(outcome.status.size, _TEXT)
    return _texts(outcome.extras[name], outcome.texts, outcome.extras[name] > 0)


def to_table(segment: Segment, outcome: Outcome, truths: Mapping[str, Array]) -> pa.Table:
    """A segment's rows. `truths` has a (B|1,) array for each estimand that has a true value."""
    count, size = len(segment.estimands), segment.size
    numbers = outcome.numbers
    truth = np.empty((count, size))
    for row, name in enumerate(segment.estimands):
        truth[row] = truths.get(name, np.nan)
    is_open = outcome.status == Status.INFINITE  # an estimate that the data leave open is NaN
    columns = [
        _column(np.full(count * size, segment.scenario, np.int32), pa.int32()),
        _column(np.tile(np.arange(segment.start + 1, segment.stop + 1), count), pa.int64()),
        _texts(np.zeros(count * size, np.int32), [segment.method]),
        _texts(np.repeat(np.arange(count, dtype=np.int32), size), segment.estimands),
        _numbers(truth, pa.float64()),
        _numbers(numbers["estimate"], pa.float64(), is_open),
        *(_numbers(numbers[name], SCHEMA.field(name).type) for name in NUMBERS[1:]),
        _texts(outcome.status, STATUSES),
        _texts(outcome.message, outcome.texts),
        *(_label(outcome, name) for name in LABELS),
    ]
    return pa.Table.from_arrays(columns, schema=SCHEMA)


def encode(parts: Iterable[tuple[Segment, pa.Table]]) -> bytes:
    """A piece, as the bytes of its file."""
    sink, segments = pa.BufferOutputStream(), []
    with pq.ParquetWriter(
        sink,
        SCHEMA,
        compression={name: "snappy" if name in ("truth", "p_value") else "none" for name in SCHEMA.names},
        use_dictionary=[*_TEXTS, "scenario", "n_used", "n_parameters"],
        column_encoding={"replicate": "DELTA_BINARY_PACKED"},
        write_statistics=["scenario"],
        write_page_checksum=True,
        write_batch_size=16_384,
        store_schema=False,  # so that other readers see plain text columns
    ) as writer:
        for segment, table in parts:
            segments.append(vars(segment))
            writer.write_table(table, row_group_size=table.num_rows)
        writer.add_key_value_metadata({_INDEX: json.dumps(segments)})
    data: bytes = sink.getvalue().to_pybytes()
    return data


def weight(segments: Iterable[Segment]) -> int:
    """The memory that writing them takes, in rows."""
    return sum(SEGMENT_ROWS + segment.size * len(segment.estimands) for segment in segments)


def pack(parts: Iterable[tuple[Segment, pa.Table]]) -> Iterator[bytes]:
    """Pieces of about PIECE_ROWS rows each."""
    batch, rows = [], 0
    for segment, table in parts:
        batch.append((segment, table))
        if (rows := rows + weight([segment])) >= PIECE_ROWS:
            yield encode(batch)
            batch, rows = [], 0
    if batch:
        yield encode(batch)


def open_piece(source: pa.NativeFile | bytes, footer: pq.FileMetaData | None = None) -> pq.ParquetFile:
    stream = pa.BufferReader(source) if isinstance(source, bytes) else source
    return pq.ParquetFile(
        stream,
        metadata=footer,
        pre_buffer=False,
        read_dictionary=_TEXT_COLUMNS,
        page_checksum_verification=True,
    )


def segments_of(piece: pq.ParquetFile) -> list[Segment]:
    entries = json.loads(piece.metadata.metadata[_INDEX])
    return [
        Segment(**{**entry, "estimands": tuple(entry["estimands"]), "lost": tuple(entry["lost"])})
        for entry in entries
    ]


def excerpt(segment: Segment, table: pa.Table, span: range, scenario: int) -> tuple[Segment, pa.Table]:
    """Some of a segment's replicates, under the number that their scenario now has."""
    lost = tuple(replicate for replicate in segment.lost if replicate in span)
    part = replace(segment, scenario=scenario, start=span.start, stop=span.stop, lost=lost)
    if part.size < segment.size:
        firsts = range(span.start - segment.start, table.num_rows, segment.size)
        table = pa.concat_tables([table.slice(first, part.size) for first in firsts]).combine_chunks()
    if "scenario" in table.column_names:
        numbers = _column(np.full(table.num_rows, scenario, np.int32), pa.int32())
        table = table.set_column(table.column_names.index("scenario"), SCHEMA.field("scenario"), numbers)
    return part, table
