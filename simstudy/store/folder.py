"""Reading a results folder. Nothing in it is ever run or unpickled."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from simstudy.errors import InputError
from simstudy.measures.rows import ABSENT, MEASURED, Cell, Replicates, Rows
from simstudy.store.chunks import Run, chunks_in, replicates_in
from simstudy.store.manifest import DamagedError, Manifest, ScenarioRecord, read_manifest
from simstudy.store.reader import REPAIR, Reader, Stored, pieces_in, stored_in, whole_table

REPLICATES, PENDING, UNUSED = "replicates", "pending", "unused"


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
                        f"{method}, not {scenario.replicates:,}. {REPAIR}"
                    )

    def table(self) -> pa.Table:
        """All the replicates, in no particular order. Unlike other Parquet readers, this notices damage."""
        return pa.concat_tables(map(whole_table, pieces_in(self.path / REPLICATES)))

    def _runs(
        self, scenario: ScenarioRecord, methods: Sequence[str] | None = None
    ) -> tuple[list[Run], range]:
        keys = (key for method, key in scenario.keys.items() if methods is None or method in methods)
        runs = [
            self._reader.run(each, each.segment.span) for key in keys for each in self._index.get(key, [])
        ]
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
        """The rows of each method and estimand, in the study's order and always with `status`.

        They come CHUNK replicates at a time. An unfinished run may leave a cell none.
        """
        for chunk in chunks_in(*self._runs(scenario, methods), list(dict.fromkeys([*columns, "status"]))):
            yield {
                cell: rows if (held := rows["status"] != ABSENT).all() else rows.take(held)
                for cell, rows in chunk.items()
            }
