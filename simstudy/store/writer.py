"""Writing a results folder: claiming it, and adding pieces."""

import errno
import re
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from filelock import FileLock, SoftFileLease, Timeout

from simstudy.errors import InputError, RunError
from simstudy.keys import key
from simstudy.store.atomic import write_atomically
from simstudy.store.folder import REPLICATES
from simstudy.store.manifest import FILE, DamagedError, Manifest, read_manifest
from simstudy.store.pieces import open_piece, segments_of
from simstudy.store.reader import pieces_in
from simstudy.store.stale import read_stale, write_stale

PENDING = "pending"
UNUSED = "unused"
LOCK = ".simstudy.lock"
LEASE = ".simstudy.lease"
_LEASE_SECONDS = 30.0  # long enough for a network file system to show that the marker was renewed
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
_PIECE = re.compile(r"\d{6}-\d{10}-[0-9a-f]{12}-([0-9a-f]{8})\.parquet")
_TEMPORARY = re.compile(r"\..+\.\d+\.tmp")


def inspect(folder: Path) -> Manifest | None:
    """The folder's manifest, if it has one. A folder that holds another's files is refused."""
    if not folder.exists():
        if folder.is_symlink():
            raise InputError(f"{folder}: this is a link to a folder that is not there")
        return None
    if not folder.is_dir():
        raise InputError(f"{folder}: this is a file. Name a folder for the results")
    if (folder / FILE).exists():
        try:
            return read_manifest(folder)
        except DamagedError:
            pass
    has_pieces = any(_PIECE.fullmatch(path.name) for path in pieces_in(folder / REPLICATES))
    others = [path.name for path in folder.iterdir() if not path.name.startswith(".")]
    if others and not has_pieces:
        raise InputError(
            f"{folder}: this folder holds files that simstudy did not write, such as {min(others)}. "
            "Name a new or empty folder"
        )
    return None


def _lock(folder: Path) -> AbstractContextManager[object]:
    """The operating system's lock, which ends with the process, however that ends.

    Some clusters' file systems have none. There a marker file is renewed while the run lives, and another
    machine takes it over after seeing it stand still.
    """
    try:
        return FileLock(folder / LOCK, fallback_to_soft=False).acquire(blocking=False)
    except OSError as error:
        if error.errno not in _NO_FLOCK:
            raise
    lease = SoftFileLease(folder / LEASE, lease_duration=_LEASE_SECONDS)
    return lease.acquire(timeout=1.2 * _LEASE_SECONDS)


@contextmanager
def claim(folder: Path) -> Iterator[Manifest | None]:
    """Create the folder if need be, and keep other runs out of it. Gives its manifest, if it has one."""
    inspect(folder)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = _lock(folder)
    except Timeout as held:
        marker = f". If none is running, delete {folder / LEASE}" if held.lock_file.endswith(LEASE) else ""
        raise RunError(
            f"{folder}: another run is using this folder. Wait for it, or name another{marker}"
        ) from None
    with lock:
        previous = inspect(folder)
        for directory in (REPLICATES, PENDING, UNUSED, *(["."] if previous else [])):
            for path in (folder / directory).glob(".*.tmp"):
                if _TEMPORARY.fullmatch(path.name):
                    path.unlink()
        yield previous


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
    named = _PIECE.fullmatch(piece.name)
    return named is not None and named[1] == _checksum(piece.read_bytes())
