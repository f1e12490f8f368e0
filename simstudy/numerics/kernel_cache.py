"""Compiled kernels on disk, in the user's cache folder or else in SIMSTUDY_CACHE_DIR.

Numba's own cache is keyed on one file's path and text, so it keeps an old answer when a function in another
file changes. Here a file is named after everything that went into it, and is never changed. So installs share
the folder, processes may write at once, and it can be deleted at any time.
"""

import hashlib
import os
import pickle
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

NOTICE = "Compiling for this computer. That is done once, and takes some seconds."

_announce: ContextVar[Callable[[], object] | None] = ContextVar("announce", default=None)


@contextmanager
def on_compiling(announce: Callable[[], object]) -> Iterator[None]:
    """Call `announce` before the first kernel inside that is not in the cache."""
    token = _announce.set(cache(announce))
    try:
        yield
    finally:
        _announce.reset(token)


def digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:24]


def _spelled(kind: Any) -> object:
    """Numba's name for a named tuple leaves out its fields, whose order the machine code relies on."""
    return str(kind), list(getattr(kind, "fields", ())), [_spelled(k) for k in getattr(kind, "types", ())]


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("SIMSTUDY_CACHE_DIR") or user_cache_path("simstudy", False))


class KernelCache:
    """What a Numba dispatcher asks of its cache. `name` covers the kernel's code and all that it reads."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.cache_path = cache_folder()

    def _file(self, signature: Any, codegen: Any) -> Path:
        import llvmlite
        import numba
        import numpy

        versions = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__, numpy.__version__
        settings = sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_"))
        build = digest(([_spelled(kind) for kind in signature], codegen.magic_tuple(), versions, settings))
        return self.cache_path / f"{self.name}_{build}.kernel"

    def load_overload(self, signature: Any, context: Any) -> Any:
        from numba.core.compiler import CompileResult
        from numba.core.runtime import rtsys

        rtsys.initialize(context)  # all that machine code needs. The compiler takes 0.15 s more to set up
        try:
            saved = pickle.loads(self._file(signature, context.codegen()).read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            if announce := _announce.get():
                announce()
            return None
        return CompileResult._rebuild(context, *saved)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        from numba.core.serialize import dumps

        if compiled.library.has_dynamic_globals:  # addresses in this process
            return
        file = self._file(signature, compiled.codegen)
        draft = file.with_name(uuid.uuid4().hex)
        with suppress(OSError):  # with nowhere to write, each process compiles for itself
            self.cache_path.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(dumps(compiled._reduce()))
            draft.replace(file)
