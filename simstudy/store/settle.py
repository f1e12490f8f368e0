"""Putting what a study wants into replicates/, and setting the rest aside.

Work is known by its key wherever it lies, so a run may be killed between any two steps here.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from simstudy.store.claim import claim
from simstudy.store.folder import PENDING, REPLICATES, UNUSED
from simstudy.store.inventory import Inventory, Want
from simstudy.store.manifest import read_manifest
from simstudy.store.pieces import pack
from simstudy.store.reader import Reader, Stored, pieces_in
from simstudy.store.row_groups import excerpt, regrouped
from simstudy.store.segments import PIECE_ROWS, Segment, weight
from simstudy.store.spans import Spans, without
from simstudy.store.stale import read_stale, write_stale
from simstudy.store.writer import add_piece

_MOST_SMALL_PIECES = 100


def settle(folder: Path, inventory: Inventory, wanted: Mapping[str, Want]) -> Inventory:
    """Make replicates/ hold each wanted replicate once, and nothing else. Gives the inventory as it then is.

    A piece that is not wanted just as it stands moves to unused/, and its wanted parts are copied back.
    Small pieces go the same way when there are many, and come back packed together.
    """
    taken: dict[Stored, Spans] = {}
    for key, want in wanted.items():
        for stored, span in inventory.choose(key, want.spans):
            taken.setdefault(stored, []).append(span)

    def as_it_stands(stored: Stored) -> bool:
        segment = stored.segment
        return taken.get(stored) == [segment.span] and wanted[segment.key].scenario == segment.scenario

    def all_wanted(segment: Segment) -> bool:
        return segment.key in wanted and not without([segment.span], wanted[segment.key].spans)

    whole = {path for path, held in inventory.pieces.items() if all(map(as_it_stands, held))}
    small = {
        path for path in whole if weight(each.segment for each in inventory.pieces[path]) < PIECE_ROWS / 4
    }
    if len(small) > _MOST_SMALL_PIECES:
        whole -= small
    set_aside = {path: _move(path, folder / UNUSED) for path in inventory.pieces if path not in whole}
    for path in set(inventory.damaged) - inventory.pieces.keys():  # one may have been written anew
        _move(path, folder / UNUSED, "damaged-")
    kept = [_move(path, folder / REPLICATES) for path in inventory.pieces if path in whole]
    parts = [
        (replace(stored, path=moved), span, wanted[stored.segment.key].scenario)
        for path, moved in set_aside.items()
        for stored in inventory.pieces[path]
        for span in taken.get(stored, [])
    ]
    parts.sort(key=lambda part: (part[2], part[1].start))
    reader = Reader()
    excerpts = (excerpt(each.segment, reader.table(each), span, scenario) for each, span, scenario in parts)
    kept += [add_piece(folder, content) for content in pack(regrouped(excerpts))]
    for path, moved in set_aside.items():
        if all(all_wanted(stored.segment) for stored in inventory.pieces[path]):
            moved.unlink(missing_ok=True)  # replicates/ now has all that it held
        elif moved.exists():
            kept.append(moved)
    for directory in (PENDING, UNUSED):
        with suppress(OSError):
            (folder / directory).rmdir()
    names = {path.name for path in kept}
    write_stale(folder, stale := {name: keys for name, keys in read_stale(folder).items() if name in names})
    return Inventory.of(kept, stale)


def _move(path: Path, directory: Path, prefix: str = "") -> Path:
    if path.parent == directory:
        return path
    directory.mkdir(exist_ok=True)
    return path.replace(directory / f"{prefix}{path.name}")


def delete_unused(folder: Path) -> int:
    """Delete the pieces that were set aside. Gives the bytes freed."""
    read_manifest(folder)
    freed = 0
    with claim(folder):
        for path in pieces_in(folder / UNUSED):
            freed += path.stat().st_size
            path.unlink()
        with suppress(OSError):
            (folder / UNUSED).rmdir()
    return freed
