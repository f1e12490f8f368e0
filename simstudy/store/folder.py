"""Reading a results folder. Nothing in it is ever run or unpickled."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from simstudy.outcome import RESULTS
from simstudy.store.manifest import Manifest, ScenarioRecord, read_manifest
from simstudy.store.pieces import Segment, open_piece, segments_of
from simstudy.store.rows import Cell, Rows, gather

REPLICATES = "replicates"
MEASURED = ("truth", *RESULTS, "status")


@dataclass(frozen=True)
class Stored:
    """Where a segment lies."""

    segment: Segment
    path: Path
    group: int


def scan(directory: Path) -> list[Stored]:
    found = []
    for path in sorted(directory.glob("*.parquet")):
        with open_piece(path) as piece:
            found += [Stored(segment, path, group) for group, segment in enumerate(segments_of(piece))]
    return found


class Folder:
    """A results folder, open for reading one scenario at a time."""

    def __init__(self, path: Path, manifest: Manifest | None = None) -> None:
        self.path, self.manifest = path, manifest or read_manifest(path)
        self._index: dict[str, list[Stored]] = {}
        for stored in sorted(scan(path / REPLICATES), key=lambda each: each.segment.start):
            self._index.setdefault(stored.segment.key, []).append(stored)
        self._open = lru_cache(maxsize=4)(open_piece)

    def read(
        self,
        scenario: ScenarioRecord,
        columns: Sequence[str] = MEASURED,
        methods: Sequence[str] | None = None,
    ) -> dict[Cell, Rows]:
        """The scenario's rows for each method and estimand, in the study's order. `status` is always among them."""
        wanted = list(dict.fromkeys([*columns, "status"]))
        parts = [
            (stored.segment, self._open(stored.path).read_row_group(stored.group, wanted, use_threads=False))
            for method, key in scenario.keys.items()
            if methods is None or method in methods
            for stored in self._index.get(key, [])
        ]
        return gather(parts)
