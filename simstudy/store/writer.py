"""Adding pieces to a results folder, each under a name that ends in its checksum."""

import re
import zlib
from pathlib import Path

from simstudy.keys import key
from simstudy.store.atomic import write_atomically
from simstudy.store.folder import REPLICATES
from simstudy.store.pieces import open_piece, segments_of
from simstudy.store.stale import read_stale, write_stale

PIECE_NAME = re.compile(r"\d{6}-\d{10}-[0-9a-f]{12}-([0-9a-f]{8})\.parquet")


def _checksum(content: bytes) -> str:
    return f"{zlib.crc32(content):08x}"


def add_piece(folder: Path, content: bytes, directory: str = REPLICATES) -> Path:
    """Write a piece under a name that sorts by scenario and replicate, and ends in its checksum."""
    segments = segments_of(open_piece(content))
    first, digest = segments[0], key([vars(each) for each in segments])
    name = f"{first.scenario:06d}-{first.start:010d}-{digest[:12]}-{_checksum(content)}.parquet"
    (folder / directory).mkdir(parents=True, exist_ok=True)
    write_atomically(folder / directory / name, content)
    if (stale := read_stale(folder)).pop(name, None):  # its work was done again, and came out the same
        write_stale(folder, stale)
    return folder / directory / name


def is_intact(piece: Path) -> bool:
    named = PIECE_NAME.fullmatch(piece.name)
    return named is not None and named[1] == _checksum(piece.read_bytes())
