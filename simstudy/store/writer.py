"""Writing a results folder."""

from pathlib import Path

from simstudy.keys import key
from simstudy.store.folder import REPLICATES
from simstudy.store.manifest import write_atomically
from simstudy.store.pieces import open_piece, segments_of


def add_piece(folder: Path, content: bytes) -> None:
    segments = segments_of(open_piece(content))
    first = segments[0]
    name = f"{first.scenario:06d}-{first.start:010d}-{key(segments)[:12]}.parquet"
    (folder / REPLICATES).mkdir(parents=True, exist_ok=True)
    write_atomically(folder / REPLICATES / name, content)
