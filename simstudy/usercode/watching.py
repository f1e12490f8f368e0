"""Hearing which files a user's code opens and which modules it imports, as it does so."""

import builtins
import importlib
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache, wraps
from itertools import pairwise
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from simstudy.usercode.libraries import is_own, own_modules

T = TypeVar("T")
_WORD = re.compile(r"\"([^\"]*)\"|'([^']*)'|(\S+)")  # of a command line


@dataclass(eq=False)
class Uses:
    """What a function did, or the import of a package.

    `opened` says of each file whether it was for writing. `ran` are files of Python.
    """

    opened: dict[str, bool] = field(default_factory=dict)
    ran: set[str] = field(default_factory=set)
    packages: dict[str, "Uses"] = field(default_factory=dict)
    start: float = field(default_factory=time.time)

    def reached(self, through: Callable[[str], bool] = bool) -> dict[str, "Uses"]:
        """The packages that it imported, and those that any of them imported which it may go `through`."""
        found: dict[str, Uses] = {}
        waiting = list(self.packages.items())
        while waiting:
            name, uses = waiting.pop()
            if name not in found:
                found[name] = uses
                waiting += uses.packages.items() if through(name) else ()
        return found

    def during(self, function: Callable[..., T], /, *arguments: Any, **keywords: Any) -> T:
        """Call a function, and take note of what it does.

        Python announces only a module's first import, so the two ways to import are wrapped meanwhile.
        """
        _listen()
        before, token = (builtins.__import__, importlib.import_module), _current.set(self)
        builtins.__import__, importlib.import_module = _import, _import_module
        try:
            return function(*arguments, **keywords)
        finally:
            builtins.__import__, importlib.import_module = before
            _current.reset(token)


_current: ContextVar[Uses | None] = ContextVar("uses", default=None)
_packages: dict[str, Uses] = {}  # a package is imported once, and counts for all who ask for it
_IMPORT, _IMPORT_MODULE = builtins.__import__, importlib.import_module


def _import(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
    return _noting("" if level else name, _IMPORT, name, globals, locals, fromlist, level)


def _import_module(name: str, package: str | None = None) -> ModuleType:
    return _noting(package or "" if name.startswith(".") else name, _IMPORT_MODULE, name, package)


def _noting(module: str, do_import: Callable[..., T], *arguments: Any) -> T:
    package, uses = module.partition(".")[0], _current.get()
    if uses is None or package in ("", "simstudy", "__main__") or package in sys.stdlib_module_names:
        return do_import(*arguments)
    if package not in _packages:
        _packages[package] = Uses()
        if package in sys.modules and is_own(package) and _any_edited():
            _forget(package)  # a notebook imported it, perhaps before the edit
    token = _current.set(uses.packages.setdefault(package, _packages[package]))
    try:
        return do_import(*arguments)
    finally:
        _current.reset(token)


def _any_edited() -> bool:
    import psutil

    begun = psutil.Process().create_time()
    with suppress(OSError):
        return any(Path(file).stat().st_mtime > begun for file in own_modules().values())
    return True


def _forget(package: str) -> None:
    for name, file in own_modules().items():
        if name.partition(".")[0] == package and file.endswith(".py"):
            # Python takes its bytecode for new if an edit kept the file's size, and its time to the second.
            with suppress(OSError, AttributeError, TypeError):
                Path(sys.modules.pop(name).__cached__).unlink()


def forget_modules() -> None:
    """Make users' code import its own modules anew."""
    for package, uses in list(_packages.items()):
        if is_own(package):
            del _packages[package]
            if uses.ran:
                _forget(package)


def note_opened(path: str, writing: bool = False) -> None:
    if uses := _current.get():
        path = os.path.abspath(path)  # noqa: PTH100  (any text can be asked about)
        uses.opened[path] = uses.opened.get(path, False) or writing


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _EVENTS or (uses := _current.get()) is None:
        return
    if event == "exec":
        if (file := getattr(arguments[0], "co_filename", "")).endswith(".py"):
            uses.ran.add(file)
    elif event in ("subprocess.Popen", "os.system"):
        command, folder = (arguments[0], None) if event == "os.system" else arguments[1:3]
        for word in _words(command):
            note_opened(os.path.join(os.fsdecode(folder or ""), word))  # noqa: PTH118
    # A module's file is opened or not according to Python's caches.
    elif not sys._getframe(1).f_code.co_filename.startswith("<frozen importlib"):
        with suppress(TypeError):  # a descriptor
            writing = event == "open" and bool(arguments[2] & (os.O_WRONLY | os.O_RDWR))
            note_opened(os.fsdecode(arguments[0]), writing)


_EVENTS = frozenset(["open", "sqlite3.connect", "exec", "subprocess.Popen", "os.system"])


def _words(command: Any) -> Iterator[str]:
    """What may name a file in a command such as ["sh", "fit.sh"]. On Windows it arrives as one line."""
    if isinstance(command, str | bytes | os.PathLike):
        command = ["".join(each) for each in _WORD.findall(os.fsdecode(command))]
    words = list(map(os.fsdecode, command))
    yield from (word for word in words[:1] if not Path(word).is_absolute())  # else an installed program
    for before, word in pairwise(words):
        yield from _words(word) if before in ("-c", "/c") else [word]


@cache
def _listen() -> None:
    sys.addaudithook(_hear)  # a hook cannot be removed, so there is only ever one
    _announce_parquet()


def _announce_parquet() -> None:
    """Arrow opens files unheard, and pandas reads Parquet through this function of its."""
    import pyarrow.parquet as pq

    read_table = pq.read_table

    @wraps(read_table)
    def announcing(source: Any, *arguments: Any, **keywords: Any) -> Any:
        if _current.get() and isinstance(source, str | os.PathLike):
            for path in (source, *sorted(Path(source).rglob("*"))):
                note_opened(os.fspath(path))
        return read_table(source, *arguments, **keywords)

    pq.read_table = announcing
