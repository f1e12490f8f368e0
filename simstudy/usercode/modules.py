"""Importing users' modules from their text, apart from all others.

Each load has its own copies. So two studies may each have a helpers.py, and an edited one is never stale.
"""

import builtins
import itertools
import linecache
import random
import sys
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_copies = itertools.count()


@dataclass(frozen=True)
class ModuleSource:
    file: str
    text: str
    is_package: bool


def register_text(file: str, text: str) -> None:
    """Let tracebacks and debuggers show the lines that run, whether or not the file is on this disk."""
    linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)


class Importer:
    """Stands in for `import` within the `sources`, and passes every other name on to Python."""

    def __init__(self, sources: Mapping[str, ModuleSource]) -> None:
        self.sources, self.prefix = sources, f"_simstudy_{next(_copies)}_"
        self.loaded: dict[str, ModuleType] = {}

    @staticmethod
    def absolute(name: str, package: str, level: int) -> str:
        """The dotted name that `from ..name import` means within a package."""
        parts = package.split(".") if level else []
        return ".".join(filter(None, [*parts[: len(parts) - level + 1], name]))

    def module(self, name: str) -> ModuleType:
        if name not in self.sources:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        above, _, last = name.rpartition(".")
        parent = self.module(above) if above else None
        if name not in self.loaded:
            source, module = self.sources[name], ModuleType(self.prefix + name)
            # In sys.modules because dataclasses and pickle look a class's module up there.
            self.loaded[name] = sys.modules[module.__name__] = module
            package = name if source.is_package else above
            vars(module).update(
                __file__=source.file, __builtins__={**vars(builtins), "__import__": self._hook(package)}
            )
            register_text(source.file, source.text)
            with warnings.catch_warnings():
                exec(compile(source.text, source.file, "exec", dont_inherit=True), vars(module))
            if parent:
                setattr(parent, last, module)
        return self.loaded[name]

    def _hook(self, package: str) -> Callable[..., ModuleType]:
        def hook(
            name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
        ) -> ModuleType:
            name = self.absolute(name, package, level)
            if (top := name.partition(".")[0]) not in self.sources:
                if level:
                    raise ImportError("this file is in no package, so import without the leading dot")
                return builtins.__import__(name, globals, locals, fromlist)
            module = self.module(name)
            for item in fromlist or ():
                if f"{name}.{item}" in self.sources and not hasattr(module, item):
                    self.module(f"{name}.{item}")
            return module if fromlist else self.module(top)

        return hook

    def generators(self) -> list[Any]:
        """Those that the modules made as they were imported, as in `rng = np.random.default_rng()`."""
        items = (item for module in self.loaded.values() for item in vars(module).values())
        return list({id(item): item for item in items if isinstance(item, GENERATORS)}.values())
