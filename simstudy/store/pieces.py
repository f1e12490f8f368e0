"""The Parquet files of replicates. A piece's metadata lists its segments, in the order of its rows."""

import json
from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from simstudy.store.row_groups import COUNTS, SCHEMA, TEXTS, RowGroup
from simstudy.store.segments import PIECE_ROWS, Segment, batches, weight

_TEXT_COLUMNS = [SCHEMA.names.index(name) for name in TEXTS]  # by position, since format 1 lacks the last
_INDEX = b"simstudy.segments"


def encode(groups: Iterable[RowGroup]) -> bytes:
    """A piece, as the bytes of its file."""
    sink, index = pa.BufferOutputStream(), list[Segment]()
    with pq.ParquetWriter(
        sink,
        SCHEMA,
        compression={name: "snappy" if name in ("truth", "p_value") else "none" for name in SCHEMA.names},
        use_dictionary=[*TEXTS, "scenario", *COUNTS],
        column_encoding={"replicate": "DELTA_BINARY_PACKED"},
        write_statistics=["scenario"],
        write_page_checksum=True,
        write_batch_size=16_384,
        store_schema=False,  # so that other readers see plain text columns
    ) as writer:
        for segments, table in groups:
            index += segments
            writer.write_table(table, row_group_size=table.num_rows)
        writer.add_key_value_metadata({_INDEX: json.dumps(index, default=vars)})
    data: bytes = sink.getvalue().to_pybytes()
    return data


def pack(groups: Iterable[RowGroup]) -> Iterator[bytes]:
    """Pieces of up to PIECE_ROWS rows each."""
    return map(encode, batches(groups, lambda group: weight(group.segments), PIECE_ROWS))


def open_piece(
    source: pa.NativeFile | bytes, footer: pq.FileMetaData | None = None, verify: bool = True
) -> pq.ParquetFile:
    stream = pa.BufferReader(source) if isinstance(source, bytes) else source
    return pq.ParquetFile(
        stream,
        metadata=footer,
        pre_buffer=False,
        read_dictionary=_TEXT_COLUMNS,
        page_checksum_verification=verify,
    )


def segments_of(piece: pq.ParquetFile) -> list[Segment]:
    entries = json.loads(piece.metadata.metadata[_INDEX])
    return [
        Segment(**{**entry, "estimands": tuple(entry["estimands"]), "lost": tuple(entry["lost"])})
        for entry in entries
    ]


def layout_of(piece: pq.ParquetFile) -> list[dict[Segment, range]]:
    """For each row group, its segments with their rows in it."""
    waiting, layout = segments_of(piece)[::-1], []
    for group in range(piece.num_row_groups):
        size, row, held = piece.metadata.row_group(group).num_rows, 0, {}
        while waiting and row + waiting[-1].rows <= size:
            segment = waiting.pop()
            held[segment] = range(row, row := row + segment.rows)
        layout.append(held)
    if waiting:
        raise ValueError("the index does not match the rows")
    return layout
