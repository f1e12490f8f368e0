"""Making sure that a folder may take results, and keeping other runs out of it."""

import errno
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from filelock import FileLock, SoftFileLease, Timeout

from simstudy.errors import InputError, RunError
from simstudy.store.folder import PENDING, REPLICATES, UNUSED
from simstudy.store.manifest import FILE, DamagedError, Manifest, read_manifest
from simstudy.store.reader import pieces_in
from simstudy.store.writer import PIECE_NAME

LOCK = ".simstudy.lock"
LEASE = ".simstudy.lease"
_LEASE_SECONDS = 30.0  # long enough for a network file system to show that the marker was renewed
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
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
    has_pieces = any(PIECE_NAME.fullmatch(path.name) for path in pieces_in(folder / REPLICATES))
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
