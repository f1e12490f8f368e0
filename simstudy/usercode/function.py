"""A user's function, from a file or from Python."""

import inspect
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from simstudy.errors import InputError, unknown
from simstudy.keys import Identity, key
from simstudy.usercode.faults import blamed
from simstudy.usercode.inputs import file_hash, is_file
from simstudy.usercode.loaded import Loaded, Parameter
from simstudy.usercode.r.script import RScript, read_script
from simstudy.usercode.snapshot import Snapshot, take_snapshot
from simstudy.usercode.sources import Sources, read_sources
from simstudy.usercode.watching import Uses, forget_modules

F = TypeVar("F", bound=Callable[..., Any])
Code = Sources | Snapshot | RScript

_MARK = "_simstudy_batched"
_KEPT = 64
_loaded: dict[str, Loaded] = {}  # by the key of the code
_found: dict[str, tuple["UserFunction", Mapping[str, str | None]]] = {}  # with the inputs of its loading


def batched(function: F) -> F:
    """Mark a function as taking many replicates at once, as arrays with one row for each."""
    setattr(function, _MARK, True)
    return function


@dataclass(frozen=True)
class UserFunction:
    """A user's function, in a form that can be sent to a worker that shares no disk.

    `label` is how the study names it. `digest` covers its code, and the files that it is seen to read
    on loading and on trial. It is a part of the key of any work. The function's other inputs are noted as
    they are used, and seed nothing. `libraries` has the versions of the packages that it imports itself,
    and `files` the hashes of the files and modules that it has used, which must not change during a run.
    """

    label: str = field(repr=False)
    digest: str
    code: Code = field(repr=False, compare=False)
    parameters: Mapping[str, Parameter] = field(repr=False, compare=False)
    batched: bool = field(repr=False)
    libraries: Mapping[str, str] = field(default_factory=dict, repr=False, compare=False)
    files: Mapping[str, str | None] = field(default_factory=dict, repr=False, compare=False)
    place: str = field(default="", repr=False, compare=False)

    @property
    def is_r(self) -> bool:
        return isinstance(self.code, RScript)

    @property
    def seeding_advice(self) -> str:
        """For a function that does not use the random numbers that it is given."""
        if self.is_r:
            return "Do not call set.seed in it"
        return (
            "Give it a parameter named rng and draw from that, without setting a seed or making a generator"
        )

    def takes(self, names: Iterable[str], skip: int = 0) -> list[str]:
        """Those of `names` that the function has a parameter for, after its first `skip`."""
        kinds = {parameter.kind for parameter in self.parameters.values()}
        # With *args as well it is a wrapper, which hands on whatever it is given.
        takes_all = inspect.Parameter.VAR_KEYWORD in kinds and inspect.Parameter.VAR_POSITIONAL not in kinds
        order = list(self.parameters)
        return [name for name in names if name in order[skip:] or (takes_all and name not in order)]

    def names(self, parameter: str, skip: int = 0) -> bool:
        """Whether the function asks for `parameter` by name."""
        return parameter in list(self.parameters)[skip:]

    def needs(self, parameter: str) -> bool:
        """Whether it does so without a default."""
        return self.names(parameter) and self.parameters[parameter].required

    def check_call(self, offered: Collection[str], first: str = "") -> None:
        """Raise InputError unless a call can be made from the names `offered`, after `first` by position."""
        parameters = list(self.parameters.items())
        if first and (not parameters or parameters[0][1].kind >= inspect.Parameter.KEYWORD_ONLY):
            raise InputError(f"{self.label} needs a first parameter, for {first}")
        if self.is_r and self.names("rng"):
            raise InputError(f"{self.label} needs no rng: R's own generator is seeded for each replicate")
        for name, each in parameters[bool(first) :]:
            if each.required and each.kind == inspect.Parameter.POSITIONAL_ONLY:
                raise InputError(f'{self.label}: "{name}" is filled in by name, so put it after the /')
            if each.required and name not in offered:
                cause = unknown("name", name, offered)
                raise InputError(f"{self.label} has a parameter that cannot be filled: {cause}")

    def load(self) -> Loaded:
        """The function itself, which each process loads once."""
        return _load(self.code, self.label)

    def states(self, inputs: Iterable[str]) -> dict[str, str | None]:
        """How some inputs stand now: a hash, or None for one that is not there."""
        return {name: file_hash(name) if is_file(name) else self.load().installation(name) for name in inputs}

    @property
    def identity(self) -> Identity:
        """This seeds the function's random stream. An R function keeps its stream through any edit."""
        if isinstance(self.code, RScript):
            return Identity("RFunction", function=self.code.name)
        return Identity("UserFunction", digest=self.digest)


def _load(code: Code, label: str) -> Loaded:
    if code.key not in _loaded:
        uses = Uses()
        with blamed(f"loading {label} failed"):
            _loaded[code.key] = replace(uses.during(code.load), uses=uses, code=list(code.texts))
        if len(_loaded) > _KEPT:
            _found.pop(oldest := next(iter(_loaded)), None)
            del _loaded[oldest]
    return _loaded[code.key]


def inputs_used() -> dict[str, set[str]]:
    """All that each function has used in this process so far, by the key of its code."""
    return {name: loaded.inputs() for name, loaded in _loaded.items()}


def unload() -> None:
    """Make every function start afresh, without whatever it has cached."""
    _loaded.clear()
    _found.clear()
    forget_modules()


def find_function(reference: str | Callable[..., Any], folder: Path) -> UserFunction:
    """Resolve `file.py:name` or `file.R:name`, relative to `folder`, or take a function given from Python."""
    if callable(reference):
        snapshot = take_snapshot(reference)
        if _loaded.pop(snapshot.key, None):
            forget_modules()
        label = getattr(getattr(reference, "func", reference), "__name__", type(reference).__name__)
        return _described(label, snapshot, Loaded(reference))
    code = _read_code(reference, folder)
    function, states = _found.get(code.key, (None, {}))
    if function is None or function.states(function.load().inputs() | states.keys()) != states:
        _loaded.pop(code.key, None)
        forget_modules()
        function = _described(reference, code, _load(code, reference))
        _found[code.key] = function, function.states(function.load().inputs())
    return replace(function, label=reference)


def _read_code(reference: str, folder: Path) -> Sources | RScript:
    file, _, name = str(reference).rpartition(":")
    path, name = folder / file, name.strip()
    in_r = path.suffix in (".R", ".r")
    if not (name if in_r else path.suffix == ".py" and name.isidentifier()):
        raise InputError(
            f'"{reference}" must be a file and a function in it, as in analysis.py:welch or fit.R:mixed'
        )
    if not path.is_file():
        others = (each.name for each in path.parent.glob("*.[Rr]" if in_r else "*.py"))
        raise InputError(f"{unknown('file', path.name, others)} (looked in {path.parent})")
    return read_script(path, name, folder) if in_r else read_sources(path, name)


def _described(label: str, code: Code, loaded: Loaded) -> UserFunction:
    try:
        parameters = loaded.parameters()
    except (TypeError, ValueError):
        raise InputError(f"{label} does not say what parameters it has. Call it from a def") from None
    function = loaded.function
    is_batched = any(hasattr(each, _MARK) for each in (function, getattr(function, "func", None)))
    seen = loaded.seen()
    digest = key(code.digest, is_batched, {}, list(seen.read.values()))  # the form that seeds a stream
    return UserFunction(label, digest, code, parameters, is_batched, seen.libraries, seen.files)
