"""Which files a user's code reads, so that editing one counts as editing the code."""

import hashlib
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from simstudy.errors import RunError
from simstudy.usercode.libraries import is_installed

_SYSTEM = ("/dev/shm", "/dev", "/etc", "/proc", "/sys", "/usr/lib", "/usr/share")
_TICK = 2 * 10**9  # nanoseconds, on the coarsest file systems
_opened: ContextVar[dict[str, bool] | None] = ContextVar("opened", default=None)  # and whether for writing


def _stamp(path: str) -> tuple[int, ...]:
    with suppress(OSError):
        status = Path(path).stat()
        return status.st_mtime_ns, status.st_ctime_ns, status.st_size
    return ()


@lru_cache(maxsize=4096)
def _hash(path: Path, stamp: tuple[int, ...]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def file_hash(path: str) -> str | None:
    with suppress(OSError):
        if Path(path).is_file() and (stamp := _stamp(path)):
            # A file that was written just now could be written again within one tick of its clock.
            settled = time.time_ns() - max(stamp[:2]) > _TICK
            return (_hash if settled else _hash.__wrapped__)(Path(path).absolute(), stamp)
    return None


def guard(hashes: Iterable[tuple[str, str]]) -> Callable[[], None]:
    """Raise RunError unless the files have these hashes. Gives a check that none has been written since."""
    before = {(path, digest): _stamp(path)[:1] for path, digest in set(hashes)}

    def check() -> None:
        for (path, digest), modified in before.items():
            # By its time as well, since an edit may have been read and then undone.
            if _stamp(path)[:1] != modified or file_hash(path) != digest:
                raise RunError(
                    f"{path} changed during the run, and your code uses it, so the work in hand was dropped. "
                    "Run the same command again. If your code writes this file, delete it first."
                )

    check()
    return check


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in ("open", "sqlite3.connect", "subprocess.Popen") or (opened := _opened.get()) is None:
        return
    writing = event == "open" and bool(arguments[2] & (os.O_WRONLY | os.O_RDWR))
    if event == "open" and sys._getframe(1).f_code.co_filename.startswith("<frozen importlib"):
        return  # a module, which is read or not according to Python's caches
    names = list(arguments[:1])
    if event == "subprocess.Popen":  # as the script in ["Rscript", "analysis.R"]
        command = arguments[1]
        names = (command.split() if isinstance(command, str) else command)[1:]
    for name in names:
        if isinstance(name, str | bytes | os.PathLike):
            opened[os.fsdecode(name)] = opened.get(os.fsdecode(name), False) or writing


@cache
def _listen() -> None:
    sys.addaudithook(_hear)  # a hook cannot be removed, so there is only ever one


@dataclass
class Seen:
    """The hash of each of the user's files that was only read, and the real paths of those written."""

    files: dict[str, str] = field(default_factory=dict)
    written: set[str] = field(default_factory=set)


@contextmanager
def watching(code: Iterable[str], named: Iterable[str] = ()) -> Iterator[Seen]:
    """Gives what is filled in afterwards. `code` are the user's files, and those `named` count as read."""
    _listen()
    opened, seen = dict.fromkeys(named, False), Seen()
    sources = set(map(os.path.realpath, code))  # which a traceback or a debugger reads
    # A study may itself lie in a hidden folder or in /dev/shm, or name a file in a hidden folder.
    own = {_reserved(path) for path in (Path.cwd(), *map(Path, sources))} | {None}
    at_home = {path for path in map(Path, opened) if path.is_relative_to(home_folder())}
    start, token = time.time(), _opened.set(opened)
    try:
        yield seen
    finally:
        _opened.reset(token)
        seen.written.update(os.path.realpath(name) for name, writing in opened.items() if writing)
        for path in dict.fromkeys(Path(name).absolute() for name in opened):
            only_read = _is_input(path, start) and os.path.realpath(path) not in seen.written | sources
            if only_read and (_reserved(path) in own or path in at_home) and (digest := file_hash(str(path))):
                seen.files[str(path)] = digest


def _is_input(path: Path, start: float) -> bool:
    """Not a library's own file, and not something that was made during the watch."""
    if not os.path.isfile(path):  # noqa: PTH113  (any text can be asked about)
        return False
    return not (is_installed(path) or start < path.stat().st_mtime < time.time())


def _reserved(path: Path) -> Path | None:
    """The folder of the system, or of settings and caches, that holds the path, if any."""
    if path.is_relative_to(home := home_folder()) and path != home:
        top = path.relative_to(home).parts[0]
        return home / top if top.startswith(".") else None
    return next((Path(folder) for folder in _SYSTEM if path.is_relative_to(folder)), None)


def home_folder() -> Path:
    # Not Path.home(), which raises for a container's user who has none.
    return Path(os.path.expanduser("~")).resolve()  # noqa: PTH111
