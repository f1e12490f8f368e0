"""Reading a results folder. Nothing in it is ever run or unpickled."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from simstudy.errors import InputError
from simstudy.measures.rows import ABSENT, MEASURED, Cell, Chunk, Replicates, Rows
from simstudy.store import format_1
from simstudy.store.chunks import Run, chunks_in, replicates_in
from simstudy.store.manifest import DamagedError, Manifest, ScenarioRecord, read_manifest
from simstudy.store.pieces import SCHEMA, Segment, open_piece, segments_of
from simstudy.store.rows import gather

REPLICATES = "replicates"
_REPAIR = "Run the study again: only what is missing is computed"


@dataclass(frozen=True)
class Stored:
    """Where a segment lies."""

    segment: Segment
    path: Path
    group: int


@contextmanager
def _opened(path: Path) -> Iterator[pa.NativeFile]:
    try:
        # Arrow would read a leading ~ as the home folder, and takes only UTF-8 as text.
        with pa.OSFile(os.fsencode(path.absolute())) as file:
            yield file
    except (OSError, pa.ArrowException, ValueError, KeyError, TypeError) as error:
        if getattr(error, "errno", None):  # the system's refusal, which says nothing against the file
            raise
        raise DamagedError(f"{path}: this file is damaged. {_REPAIR}") from None


def pieces_in(directory: Path) -> list[Path]:
    return sorted(directory.glob("[!.]*.parquet"))


def stored_in(path: Path) -> list[Stored]:
    with _opened(path) as file:
        return [Stored(segment, path, group) for group, segment in enumerate(segments_of(open_piece(file)))]


def _footer(path: Path) -> pq.FileMetaData:
    with _opened(path) as file:
        return pq.read_metadata(file)


class Reader:
    """Reads segments. It keeps the last few files' footers, but no file open."""

    def __init__(self) -> None:
        self._footer = lru_cache(maxsize=16)(_footer)

    def table(self, stored: Stored, columns: Sequence[str] | None = None) -> pa.Table:
        with _opened(stored.path) as file:
            footer = self._footer(stored.path)
            piece = open_piece(file, footer)
            if footer.num_columns < len(SCHEMA):
                return format_1.with_labels(piece.read_row_group(stored.group)).select(
                    columns or SCHEMA.names
                )
            wanted = columns and [SCHEMA.names.index(name) for name in columns]
            return piece.reader.read_row_group(stored.group, wanted, use_threads=False)

    def run(self, stored: Stored, span: range) -> Run:
        return Run(stored.segment, span, partial(self._rows, stored))

    def _rows(self, stored: Stored, columns: Sequence[str]) -> Chunk:
        return gather([stored.segment], [self.table(stored, columns)])


class Folder:
    """A results folder, open for reading one scenario at a time."""

    def __init__(self, path: Path, manifest: Manifest | None = None) -> None:
        self.path, self.manifest = path, manifest or read_manifest(path)
        if shard := self.manifest.shard:
            raise InputError(
                f"{path}: this is shard {shard[0]} of {shard[1]}. Join the shards with simstudy merge"
            )
        found = [stored for piece in pieces_in(path / REPLICATES) for stored in stored_in(piece)]
        self._index: dict[str, list[Stored]] = {}
        for stored in sorted(found, key=lambda each: each.segment.start):
            self._index.setdefault(stored.segment.key, []).append(stored)
        self._reader = Reader()
        if self.manifest.complete and self.manifest.is_simulated:
            self._check_whole()

    def _check_whole(self) -> None:
        for scenario in self.manifest.scenarios:
            for method, key in scenario.keys.items():
                held = sum(stored.segment.size for stored in self._index.get(key, []))
                if held != scenario.replicates:
                    raise DamagedError(
                        f"{self.path / REPLICATES}: scenario {scenario.number} has {held:,} replicates of "
                        f"{method}, not {scenario.replicates:,}. {_REPAIR}"
                    )

    def table(self) -> pa.Table:
        """All the replicates, in no particular order. Unlike other Parquet readers, this notices damage."""
        tables = []
        for path in pieces_in(self.path / REPLICATES):
            with _opened(path) as file:
                table = pq.read_table(file, page_checksum_verification=True)
                tables.append(table if table.num_columns == len(SCHEMA) else format_1.with_labels(table))
        return pa.concat_tables(tables)

    def _held(self, scenario: ScenarioRecord, methods: Sequence[str] | None = None) -> list[Stored]:
        keys = (key for method, key in scenario.keys.items() if methods is None or method in methods)
        return [stored for key in keys for stored in self._index.get(key, [])]

    def _runs(
        self, scenario: ScenarioRecord, methods: Sequence[str] | None = None
    ) -> tuple[list[Run], range]:
        runs = [self._reader.run(stored, stored.segment.span) for stored in self._held(scenario, methods)]
        return runs, range(max((run.span.stop for run in runs), default=0))

    def replicates(self, scenario: ScenarioRecord, columns: Sequence[str] = MEASURED) -> Replicates:
        """What measures read."""
        return replicates_in(
            *self._runs(scenario), columns, values=scenario.values, likelihoods=scenario.likelihoods
        )

    def chunks(
        self,
        scenario: ScenarioRecord,
        columns: Sequence[str] = MEASURED,
        methods: Sequence[str] | None = None,
    ) -> Iterator[dict[Cell, Rows]]:
        """What `read` gives, for CHUNK replicates at a time. An unfinished run may leave a cell none."""
        for chunk in chunks_in(*self._runs(scenario, methods), list(dict.fromkeys([*columns, "status"]))):
            yield {
                cell: rows if (held := rows["status"] != ABSENT).all() else rows.take(held)
                for cell, rows in chunk.items()
            }

    def read(
        self,
        scenario: ScenarioRecord,
        columns: Sequence[str] = MEASURED,
        methods: Sequence[str] | None = None,
    ) -> dict[Cell, Rows]:
        """The scenario's rows for each method and estimand, in the study's order, always with `status`."""
        wanted, found = list(dict.fromkeys([*columns, "status"])), self._held(scenario, methods)
        return gather([each.segment for each in found], (self._reader.table(each, wanted) for each in found))
