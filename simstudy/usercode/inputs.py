"""A function's inputs: the files, modules and packages that it used. Changing one counts as an edit."""

import hashlib
import os
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from simstudy.errors import RunError
from simstudy.usercode.libraries import is_installed, own_modules
from simstudy.usercode.watching import Uses

_SYSTEM = ("/dev/shm", "/dev", "/etc", "/proc", "/sys", "/usr/lib", "/usr/share")
_TICK = 2 * 10**9  # nanoseconds, on the coarsest file systems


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


def guard(hashes: Iterable[tuple[str, str | None]]) -> Callable[[], None]:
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


def files_read(uses: Uses, code: Iterable[str]) -> list[str]:
    """The user's files that were only read: not a library's, nor any that was written meanwhile.

    `code` are the function's own files, which a traceback or a debugger reads.
    """
    if not uses.opened:
        return []
    sources = set(map(os.path.realpath, code))
    others = sources | {os.path.realpath(path) for path, writing in uses.opened.items() if writing}
    # A study may itself lie in a hidden folder or in /dev/shm.
    own = {_reserved(path) for path in (Path.cwd(), *map(Path, sources))} | {None}
    return [
        path
        for path in list(uses.opened)
        if os.path.isfile(path)  # noqa: PTH113  (any text can be asked about)
        and os.path.realpath(path) not in others
        and _reserved(Path(path)) in own
        and not is_installed(path)
        and not uses.start < Path(path).stat().st_mtime <= time.time()  # Windows' clock ticks slowly
    ]


def inputs_of(uses: Uses, code: Collection[str]) -> set[str]:
    """The paths of the user's files and modules that were used, and the names of the packages."""
    packages = uses.reached()
    ran = {file for each in (uses, *packages.values()) for file in each.ran}
    ran |= {file for name, file in own_modules().items() if name.partition(".")[0] in packages}
    modules = {os.path.realpath(file) for file in ran - set(code) if not is_installed(file)}
    read = (path for each in (uses, *packages.values()) for path in files_read(each, code))
    return {*filter(os.path.isfile, modules), *read, *packages}


def is_file(name: str) -> bool:
    """Whether an input is a file, or else a package."""
    return Path(name).is_absolute()


def _reserved(path: Path) -> Path | None:
    """The folder of the system, or of settings and caches, that holds the path, if any."""
    if path.is_relative_to(home := home_folder()) and path != home:
        top = path.relative_to(home).parts[0]
        # Windows keeps its /tmp among the settings.
        is_settings = top == "AppData" and not path.is_relative_to(home / "AppData/Local/Temp")
        return home / top if top.startswith(".") or is_settings else None
    return next((Path(folder) for folder in _SYSTEM if path.is_relative_to(folder)), None)


def home_folder() -> Path:
    # Not Path.home(), which raises for a container's user who has none.
    return Path(os.path.expanduser("~")).resolve()  # noqa: PTH111
