"""All the work that a folder holds, by key.

Pieces lie in replicates/, in pending/ (new work, while replicates/ still holds finished results) or in
unused/.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from simstudy.measures.rows import MEASURED, Cell, Replicates, Rows
from simstudy.store.chunks import replicates_in
from simstudy.store.folder import PENDING, REPLICATES, UNUSED
from simstudy.store.reader import Reader, Stored, pieces_in, stored_in
from simstudy.store.rows import end_to_end
from simstudy.store.spans import Spans, within, without
from simstudy.store.stale import Stale, read_stale, write_stale
from simstudy.store.writer import is_intact


class Want(NamedTuple):
    """The replicates wanted under one key, and the number of their scenario."""

    scenario: int
    spans: Spans


@dataclass
class Inventory:
    """The intact pieces, each with its segments, and the damaged ones. What is `stale` is passed over."""

    pieces: dict[Path, list[Stored]] = field(default_factory=dict)
    damaged: list[Path] = field(default_factory=list)
    stale: Stale = field(default_factory=dict)
    _index: dict[str, list[Stored]] = field(default_factory=dict)

    @classmethod
    def of(cls, paths: Iterable[Path], stale: Stale | None = None) -> "Inventory":
        inventory = cls()
        for path in paths:
            inventory.add(path)
        inventory.stale = stale or {}
        return inventory

    def add(self, path: Path) -> None:
        self.stale.pop(path.name, None)  # it was computed again, and came out the same
        if path not in self.pieces:
            self.pieces[path] = stored_in(path)
            for stored in self.pieces[path]:
                self._index.setdefault(stored.segment.key, []).append(stored)

    def _held(self, key: str) -> list[Stored]:
        return [each for each in self._index.get(key, []) if key not in self.stale.get(each.path.name, ())]

    def sound(self, key: str) -> Spans:
        """The replicates that need not be computed."""
        everything = [range(max((each.segment.stop for each in self._held(key)), default=0))]
        return without(everything, self.missing(key, everything))

    def missing(self, key: str, spans: Spans) -> Spans:
        """Those of `spans` that were never computed, or were lost to a crash or a timeout."""
        return without(spans, (span for stored in self._held(key) for span in _sound(stored)))

    def choose(self, key: str, spans: Spans) -> Iterator[tuple[Stored, range]]:
        """Where to take each replicate from, once. A lost one is taken only if nothing better is held."""
        never_sound = self.missing(key, spans)
        for stored in self._held(key):
            segment = stored.segment
            usable = within(spans, segment.span)
            if segment.lost:
                usable = without(usable, without(_singles(segment.lost), never_sound))
            spans = without(spans, usable)
            yield from ((stored, span) for span in usable)

    def surplus(self, wanted: Mapping[str, Want]) -> int:
        """The number of fits that are not wanted, and have not been set aside yet."""
        segments = (
            each.segment for key in self._index for each in self._held(key) if each.path.parent.name != UNUSED
        )
        left = (
            without([each.span], wanted[each.key].spans if each.key in wanted else []) for each in segments
        )
        return sum(len(span) for spans in left for span in spans)

    def replicates(
        self, keys: Iterable[str], span: range, reader: Reader, columns: Sequence[str], **about: Any
    ) -> Replicates:
        runs = [reader.run(stored, part) for key in keys for stored, part in self.choose(key, [span])]
        return replicates_in(runs, span, columns, **about)

    def read(
        self, key: str, spans: Spans, reader: Reader, columns: Sequence[str] = MEASURED
    ) -> dict[Cell, Rows]:
        chosen = sorted(self.choose(key, spans), key=lambda each: each[1].start)
        return end_to_end(reader.run(stored, span).cells(columns) for stored, span in chosen)


def _singles(replicates: Sequence[int]) -> Spans:
    return [range(replicate, replicate + 1) for replicate in replicates]


def _sound(stored: Stored) -> Spans:
    return without([stored.segment.span], _singles(stored.segment.lost))


def take_inventory(folder: Path) -> Inventory:
    inventory = Inventory()
    for directory in (REPLICATES, PENDING, UNUSED):
        for path in pieces_in(folder / directory):
            if is_intact(path):
                inventory.add(path)
            elif directory != UNUSED:
                inventory.damaged.append(path)
    inventory.stale = read_stale(folder)
    return inventory


def strike(folder: Path, inventory: Inventory, keys: Collection[str]) -> None:
    """Never use again what the folder now holds under these keys."""
    keys = set(keys)
    for path, held in inventory.pieces.items():
        if struck := {each.segment.key for each in held} & keys:
            inventory.stale[path.name] = sorted(struck.union(inventory.stale.get(path.name, ())))
    write_stale(folder, inventory.stale)
