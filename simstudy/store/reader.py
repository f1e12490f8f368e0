"""Finding and reading the segments of pieces on disk."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from simstudy.arrays import Array
from simstudy.measures.rows import Chunk
from simstudy.store import format_1
from simstudy.store.chunks import Run
from simstudy.store.manifest import DamagedError
from simstudy.store.pieces import layout_of, open_piece
from simstudy.store.row_groups import SCHEMA
from simstudy.store.rows import cells_of, to_arrays
from simstudy.store.segments import Segment

REPAIR = "Run the study again: only what is missing is computed"
_KEPT = 16  # footers, and row groups that segments share. A scenario's methods may each lie in another


@dataclass(frozen=True)
class Stored:
    """Where a segment lies: in some `rows` of a row group, which it may share with others."""

    segment: Segment
    path: Path
    group: int
    rows: range
    shares: bool


@contextmanager
def _opened(path: Path) -> Iterator[pa.NativeFile]:
    try:
        # Arrow would read a leading ~ as the home folder, and takes only UTF-8 as text.
        with pa.OSFile(os.fsencode(path.absolute())) as file:
            yield file
    except (OSError, pa.ArrowException, ValueError, KeyError, TypeError) as error:
        if getattr(error, "errno", None):  # the system's refusal, which says nothing against the file
            raise
        raise DamagedError(f"{path}: this file is damaged. {REPAIR}") from None


def pieces_in(directory: Path) -> list[Path]:
    return sorted(directory.glob("[!.]*.parquet"))


def stored_in(path: Path) -> list[Stored]:
    with _opened(path) as file:
        layout = layout_of(open_piece(file))
    return [
        Stored(segment, path, group, rows, len(held) > 1)
        for group, held in enumerate(layout)
        for segment, rows in held.items()
    ]


def whole_table(path: Path) -> pa.Table:
    with _opened(path) as file:
        table = pq.read_table(file, page_checksum_verification=True)
        return table if table.num_columns == len(SCHEMA) else format_1.with_labels(table)


def _footer(path: Path) -> pq.FileMetaData:
    with _opened(path) as file:
        return pq.read_metadata(file)


class Reader:
    """Reads segments. It keeps what the next few are likely to need, but no file open."""

    def __init__(self) -> None:
        self._footer = lru_cache(_KEPT)(_footer)
        self._shared_table = lru_cache(_KEPT)(self._table)
        self._shared_arrays = lru_cache(_KEPT)(self._arrays)
        self._verified: set[tuple[Path, int, tuple[str, ...]]] = set()

    def table(self, stored: Stored) -> pa.Table:
        read = self._shared_table if stored.shares else self._table
        return read(stored.path, stored.group, tuple(SCHEMA.names)).slice(stored.rows.start, len(stored.rows))

    def cells(self, stored: Stored, columns: Sequence[str]) -> Chunk:
        """Their arrays are views, which must not be changed."""
        read = self._shared_arrays if stored.shares else self._arrays
        return cells_of(stored.segment, read(stored.path, stored.group, tuple(columns)), stored.rows)

    def run(self, stored: Stored, span: range) -> Run:
        return Run(stored.segment, span, partial(self.cells, stored))

    def _table(self, path: Path, group: int, columns: tuple[str, ...]) -> pa.Table:
        """Checksums take most of the time, so those that have held are not checked in later passes."""
        with _opened(path) as file:
            piece = open_piece(file, self._footer(path), (path, group, columns) not in self._verified)
            if piece.metadata.num_columns < len(SCHEMA):
                return format_1.with_labels(piece.read_row_group(group)).select(columns)
            table = piece.read_row_group(group, columns, use_threads=False)
        self._verified.add((path, group, columns))
        return table

    def _arrays(self, path: Path, group: int, columns: tuple[str, ...]) -> dict[str, Array]:
        return to_arrays(self._table(path, group, columns))
