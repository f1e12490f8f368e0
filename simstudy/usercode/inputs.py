"""Which files a user's code reads, so that editing one counts as editing the code."""

import hashlib
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

from simstudy.usercode.libraries import is_installed

_SYSTEM = ("/dev", "/etc", "/proc", "/sys", "/usr/lib", "/usr/share")
_opened: ContextVar[dict[str, bool] | None] = ContextVar("opened", default=None)  # and whether for writing


def file_hash(path: str) -> str | None:
    with suppress(OSError):
        if Path(path).is_file():
            with Path(path).open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()[:32]
    return None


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


@contextmanager
def watching() -> Iterator[dict[str, str]]:
    """Gives a mapping which afterwards has the hash of each of the user's files that was only read."""
    _listen()
    opened: dict[str, bool] = {}
    files: dict[str, str] = {}
    start, token = time.time(), _opened.set(opened)
    try:
        yield files
    finally:
        _opened.reset(token)
    written = {Path(name).absolute() for name, writing in opened.items() if writing}
    for path in dict.fromkeys(Path(name).absolute() for name in opened):
        if path not in written and _is_input(path, start) and (digest := file_hash(str(path))):
            files[str(path)] = digest


def _is_input(path: Path, start: float) -> bool:
    """Not a library's own file or cache, and not something that was made during the watch."""
    if not os.path.isfile(path):  # noqa: PTH113  (any text can be asked about)
        return False
    settings = path.is_relative_to(Path.home()) and path.relative_to(Path.home()).parts[0].startswith(".")
    system = any(path.is_relative_to(folder) for folder in _SYSTEM)
    return not (settings or system or is_installed(path) or start < path.stat().st_mtime < time.time())
