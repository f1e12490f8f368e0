"""A function given from Python, as it stands now: pickled by value, and hashed with all that it uses."""

import ast
import dis
import hashlib
import inspect
import io
import linecache
import marshal
import pickle
import random
import sys
import textwrap
import tokenize
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from simstudy.errors import InputError
from simstudy.keys import key
from simstudy.usercode.faults import one_line
from simstudy.usercode.libraries import is_own
from simstudy.usercode.loaded import Loaded
from simstudy.usercode.mentions import mentioned, texts_in
from simstudy.usercode.modules import GENERATORS, register_text

_CACHED = type(cache(abs))
_CODE = ("co_code", "co_consts", "co_names", "co_varnames", "co_freevars", "co_exceptiontable")
_ARITY = ("co_argcount", "co_posonlyargcount", "co_kwonlyargcount")
_OF_MODULES = ("__builtins__", "__cached__", "__file__", "__loader__", "__path__", "__spec__")
_OF_CLASSES = ("__dict__", "__firstlineno__", "__module__", "__slotnames__", "__weakref__", "_abc_impl")
_BOOKKEEPING = frozenset([*_OF_MODULES, *_OF_CLASSES, "__warningregistry__"])


@dataclass(frozen=True)
class Snapshot:
    """`texts` are those of the files or notebook cells that the code came from."""

    pickled: bytes
    texts: Mapping[str, str]
    digest: str

    @property
    def key(self) -> str:
        return self.digest

    def load(self) -> Loaded:
        for file, text in self.texts.items():
            if not linecache.getlines(file):
                register_text(file, text)
        function, generators, unseen = pickle.loads(self.pickled)
        for owner, name, item in unseen:
            owner.__globals__[name] = item
        return Loaded(function, generators)


def take_snapshot(function: Callable[..., Any]) -> Snapshot:
    walk, file = _Walk(), io.BytesIO()
    by_value: list[ModuleType] = []
    try:
        description = walk.describe(function)
        unseen: list[tuple[FunctionType, str, Any]] = []
        while more := walk.named_in_strings():
            unseen += more
            description = key(description, sorted((name, walk.describe(item)) for _, name, item in more))
        registered = cloudpickle.list_registry_pickle_by_value()
        by_value = [sys.modules[name] for name in walk.own if name in sys.modules and name not in registered]
        for module in by_value:
            cloudpickle.register_pickle_by_value(module)
        _Pickler(file).dump((function, walk.generators, unseen))
    except (TypeError, ValueError, pickle.PicklingError, RecursionError) as error:
        raise InputError(
            f"this function uses something that cannot be sent to a worker ({one_line(error)}). "
            "Make that inside the function, or put the function in a file and name it as file.py:name"
        ) from None
    finally:
        for module in by_value:
            cloudpickle.unregister_pickle_by_value(module)
    texts = {name: "".join(linecache.getlines(name)) for name in walk.files}
    return Snapshot(file.getvalue(), texts, description)


def _global_generator(library: str) -> Any:
    """What np.random.normal and random.gauss draw from."""
    return (np.random.normal if library == "numpy" else random.gauss).__self__  # type: ignore[union-attr]


def _cached(function: Callable[..., Any], settings: Mapping[str, Any]) -> Any:
    return lru_cache(**settings)(function)


def _reduction(item: Any) -> Any:
    """How to pickle the things that would otherwise arrive wrong, or None."""
    for library in ("numpy", "random"):
        # A copy would not be seeded for each replicate. Each of SciPy's distributions holds one.
        if item is _global_generator(library):
            return _global_generator, (library,)
    if isinstance(item, CodeType):  # cloudpickle would drop its file's name, which tracebacks need
        return marshal.loads, (marshal.dumps(item),)
    if isinstance(item, _CACHED) and is_own(item.__module__):
        return _cached, (item.__wrapped__, item.cache_parameters())
    return None


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, item: Any) -> Any:
        return _reduction(item) or super().reducer_override(item)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


@dataclass
class _Walk:
    """Describes objects alike in every process: by no address, file name, line number or order of a set.

    It collects the user's `own` modules and `files`, and random `generators`.
    """

    own: set[str] = field(default_factory=set)
    files: set[str] = field(default_factory=set)
    strings: set[str] = field(default_factory=set)
    generators: list[Any] = field(default_factory=list)
    seen: dict[int, tuple[Any, str]] = field(default_factory=dict)
    scopes: dict[int, tuple[FunctionType, set[str]]] = field(default_factory=dict)  # with the names taken

    def named_in_strings(self) -> list[tuple[FunctionType, str, Any]]:
        """The further globals that only a string names, each with a function whose globals hold it."""
        # np regardless, for a formula that arrives as a factor's value.
        names, found = mentioned(self.strings) | {"np"}, []
        for function, taken in self.scopes.values():
            new = (names & function.__globals__.keys()) - taken - _BOOKKEEPING
            found += [(function, name, function.__globals__[name]) for name in sorted(new)]
            taken |= new
        return found

    def describe(self, item: Any) -> str:
        if isinstance(item, str | PurePath):
            self.strings.add(str(item))
        if type(item) in (type(None), bool, int, float, complex, str):
            return repr(item)
        if isinstance(item, bytes | bytearray):
            return hashlib.sha256(item).hexdigest()
        if id(item) not in self.seen:
            self.seen[id(item)] = item, "itself"  # holding the item keeps its id from being used again
            parts = [self.describe(part) for part in self._parts(item)]
            ordered = sorted(parts) if type(item) in (set, frozenset) else parts
            self.seen[id(item)] = item, key(type(item).__name__, ordered)
        return self.seen[id(item)][1]

    def _is_own(self, module: str | None) -> bool:
        if own := is_own(module):
            self.own.add(module or "")
        return own

    def _parts(self, item: Any) -> Any:
        if type(item) in (list, tuple, set, frozenset):
            return item
        if type(item) is dict:
            return item.items()
        if isinstance(item, FunctionType):
            return self._function(item)
        if isinstance(item, CodeType):
            return [getattr(item, name) for name in (*_CODE, *_ARITY)]
        if isinstance(item, ModuleType):
            return _members(item) if self._is_own(item.__name__) else [item.__name__]
        if isinstance(item, type):
            own = self._is_own(item.__module__)
            return [item.__qualname__, *([item.__bases__, *_members(item)] if own else [item.__module__])]
        if reduction := _reduction(item):
            return reduction[1]
        if isinstance(item, GENERATORS):  # it is seeded for each replicate, so its state is of no account
            self.generators.append(item)
            return []
        if type(item) is np.ndarray:
            return [str(item.dtype), item.shape, item.tolist() if item.dtype.hasobject else item.tobytes()]
        reducer = _Pickler.dispatch_table.get(type(item))
        reduced = reducer(item) if reducer else item.__reduce_ex__(4)
        if isinstance(reduced, str):
            return [reduced]
        return [list(part) if isinstance(part, Iterator) else part for part in reduced]

    def _function(self, function: FunctionType) -> list[Any]:
        code, scope = function.__code__, function.__globals__
        closure = [cell.cell_contents for cell in function.__closure__ or ()]
        if not self._is_own(scope.get("__name__")):
            return [scope["__name__"], code.co_qualname, closure if "<locals>" in code.co_qualname else None]
        self.files.add(code.co_filename)
        self.scopes.setdefault(id(scope), (function, set()))
        # From the source, since bytecode has only the pieces of an f-string.
        with suppress(OSError, SyntaxError, tokenize.TokenError):
            self.strings.update(texts_in(ast.parse(textwrap.dedent(inspect.getsource(code)))))
        steps = list(_instructions(code))
        used = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        found = {name: scope[name] for name in sorted(used - _BOOKKEEPING) if name in scope}
        return [code, function.__defaults__, function.__kwdefaults__, vars(function), closure, found]


def _members(owner: ModuleType | type) -> list[tuple[str, Any]]:
    return [(name, item) for name, item in sorted(vars(owner).items()) if name not in _BOOKKEEPING]
