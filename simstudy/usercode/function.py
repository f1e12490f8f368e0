"""A user's function, from a file or from Python."""

import inspect
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from simstudy.errors import InputError, unknown
from simstudy.keys import Identity, key
from simstudy.usercode.faults import blamed
from simstudy.usercode.inputs import Seen, file_hash, watching
from simstudy.usercode.libraries import survey
from simstudy.usercode.modules import Loaded
from simstudy.usercode.named import named_files
from simstudy.usercode.snapshot import Snapshot, take_snapshot
from simstudy.usercode.sources import Sources, read_sources

F = TypeVar("F", bound=Callable[..., Any])

_MARK = "_simstudy_batched"
_KEPT = 64
_loaded: dict[str, Loaded] = {}
_found: dict[str, "_Found"] = {}


def batched(function: F) -> F:
    """Mark a function as taking many replicates at once, as arrays with one row for each."""
    setattr(function, _MARK, True)
    return function


@dataclass(frozen=True)
class UserFunction:
    """A user's function, in a form that can be sent to a worker that shares no disk.

    `label` is how the study names it. `digest` changes whenever its results could, except through the
    versions of the `libraries` that it imports. `files` has the hashes of those that the digest covers and
    that workers read for themselves. `named` are the files that its code names, and so may read.
    """

    label: str = field(repr=False)
    digest: str
    code: Sources | Snapshot = field(repr=False, compare=False)
    signature: inspect.Signature = field(repr=False, compare=False)
    batched: bool = field(repr=False)
    libraries: Mapping[str, str] = field(repr=False, compare=False)
    files: Mapping[str, str] = field(repr=False, compare=False)
    named: tuple[str, ...] = field(repr=False, compare=False)
    place: str = field(default="", repr=False, compare=False)

    def takes(self, names: Iterable[str], skip: int = 0) -> list[str]:
        """Those of `names` that the function has a parameter for, after its first `skip`."""
        kinds = {parameter.kind for parameter in self.signature.parameters.values()}
        # With *args as well it is a wrapper, which hands on whatever it is given.
        takes_all = inspect.Parameter.VAR_KEYWORD in kinds and inspect.Parameter.VAR_POSITIONAL not in kinds
        order = list(self.signature.parameters)
        return [name for name in names if name in order[skip:] or (takes_all and name not in order)]

    def names(self, parameter: str, skip: int = 0) -> bool:
        """Whether the function asks for `parameter` by name."""
        return parameter in list(self.signature.parameters)[skip:]

    def needs(self, parameter: str) -> bool:
        """Whether it does so without a default."""
        return self.names(parameter) and self.signature.parameters[parameter].default is not None

    def check_call(self, offered: Collection[str], first: str = "") -> None:
        """Raise InputError unless a call can be made from the names `offered`, after `first` by position."""
        parameters = list(self.signature.parameters.values())
        if first and (not parameters or parameters[0].kind >= inspect.Parameter.KEYWORD_ONLY):
            raise InputError(f"{self.label} needs a first parameter, for {first}")
        for each in parameters[bool(first) :]:
            if each.default is not each.empty or each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
                continue
            if each.kind is each.POSITIONAL_ONLY:
                raise InputError(f'{self.label}: "{each.name}" is filled in by name, so put it after the /')
            if each.name not in offered:
                cause = unknown("name", each.name, offered)
                raise InputError(f"{self.label} has a parameter that cannot be filled: {cause}")

    def load(self) -> Loaded:
        """The function itself, which each process loads once."""
        if self.digest not in _loaded:
            with blamed(f"loading {self.label} failed"):
                _keep(_loaded, self.digest, self.code.load())
        return _loaded[self.digest]

    @property
    def identity(self) -> Identity:
        return Identity("UserFunction", digest=self.digest)


def unload() -> None:
    """Make every function start afresh, without whatever it has cached."""
    _loaded.clear()


def _keep(cache: dict[str, Any], name: str, item: object) -> None:
    cache[name] = item
    if len(cache) > _KEPT:
        del cache[next(iter(cache))]


@dataclass(frozen=True)
class _Found:
    """A file's function, what loading it read, and the hashes that the files which it names had then."""

    loaded: Loaded
    seen: Seen
    named: Mapping[str, str | None]

    def is_stale(self, sources: Sources) -> bool:
        edited = any(file_hash(path) != each for path, each in self.seen.files.items())
        return edited or self.named != _named(sources, self.loaded, self.seen)


def _named(sources: Sources, loaded: Loaded, seen: Seen) -> dict[str, str | None]:
    paths = named_files([*sources.strings, *loaded.texts], sources.texts)
    return {path: file_hash(path) for path in paths if path not in seen.written}


def find_function(reference: str | Callable[..., Any], folder: Path) -> UserFunction:
    """Resolve `file.py:name`, relative to `folder`, or take a function given from Python."""
    if callable(reference):
        snapshot = take_snapshot(reference)
        label = getattr(getattr(reference, "func", reference), "__name__", type(reference).__name__)
        return _described(label, snapshot, reference, {}, named_files(snapshot.strings, snapshot.texts))
    file, _, name = str(reference).rpartition(":")
    if not file.endswith(".py") or not name.strip().isidentifier():
        raise InputError(f'"{reference}" must be a file and a function in it, as in analysis.py:welch')
    sources = read_sources(folder / file, name.strip())
    identity = key(sources.name, sources.main, sources.texts)
    if not (found := _found.get(identity)) or found.is_stale(sources):
        with blamed(f"loading {reference} failed"), watching(sources.texts) as seen:
            loaded = sources.load()
        _keep(_found, identity, found := _Found(loaded, seen, _named(sources, loaded, seen)))
    loaded = found.loaded
    function = _described(reference, sources, loaded.function, found.seen.files, found.named)
    _keep(_loaded, function.digest, loaded)
    return function


def _described(
    label: str,
    code: Sources | Snapshot,
    function: Callable[..., Any],
    files: Mapping[str, str],
    named: Iterable[str],
) -> UserFunction:
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        raise InputError(f"{label} does not say what parameters it has. Call it from a def") from None
    bound = function.keywords if isinstance(function, partial) else {}
    # Defaults and annotations are the user's objects, which need not pickle.
    parameters = [
        inspect.Parameter(each.name, each.kind, default=each.empty if each.default is each.empty else None)
        for each in signature.parameters.values()
        if each.name not in bound
    ]
    is_batched = any(hasattr(each, _MARK) for each in (function, getattr(function, "func", None)))
    libraries, hashes, modules = survey(code.imports)  # only now, since the file may have added to sys.path
    digest = key(code.digest, is_batched, hashes, list(files.values()))
    files = {**files, **{path: each for path in modules if (each := file_hash(path))}}
    return UserFunction(
        label, digest, code, inspect.Signature(parameters), is_batched, libraries, files, tuple(named)
    )
