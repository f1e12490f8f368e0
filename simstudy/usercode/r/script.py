"""A function in an R script. Each script has a process of its own, so that two never mask each other."""

import hashlib
import inspect
import warnings
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from simstudy.arrays import Array
from simstudy.errors import InputError, unknown
from simstudy.keys import key
from simstudy.usercode.faults import Error
from simstudy.usercode.inputs import file_hash, files_read
from simstudy.usercode.loaded import Loaded, Parameter
from simstudy.usercode.r.process import RProcess
from simstudy.usercode.r.serialize import INTEGER, LIST, NOTHING, texts, vector
from simstudy.usercode.watching import Uses

_LECUYER = 10407  # R's code for L'Ecuyer-CMRG, with its default ways to draw normals and samples
_intercepting = ContextVar("intercepting", default=False)
_sessions: "WeakValueDictionary[str, Session]" = WeakValueDictionary()


@dataclass(frozen=True)
class RScript:
    """`folder` is the study's, and R's working directory."""

    file: str
    text: str
    name: str
    folder: Path

    @property
    def texts(self) -> dict[str, str]:
        return {self.file: self.text}

    @property
    def digest(self) -> str:
        return key(self.name, self.text)

    @cached_property
    def key(self) -> str:
        return key(self.name, self.texts, self.folder)

    def load(self) -> Loaded:
        session = _sessions.get(shared := key(self.texts, self.folder))
        if session is None or session.is_stale():
            session = _sessions[shared] = Session(self)
        functions = session.ask("functions").values
        if self.name not in functions:
            raise InputError(f"{Path(self.file).name}: {unknown('function', self.name, functions)}")
        function = RFunction(session, self)
        return LoadedR(function, [function])


def read_script(path: Path, name: str, folder: Path) -> RScript:
    try:
        return RScript(str(path.resolve()), path.read_text(encoding="utf-8-sig"), name, folder.resolve())
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 text. Save it as UTF-8") from None


@dataclass
class Call(BaseException):
    """A call of a method in R, with the state of R's generator. It is raised past all that catch faults."""

    script: RScript
    parameters: list[str]
    data: Any
    keywords: Mapping[str, Any]
    state: Array | None


def first_call(work: Callable[[], object]) -> Call | None:
    """Do the work as far as its first call of R, which is not made."""
    token = _intercepting.set(True)
    try:
        work()
    except Call as call:
        return call
    finally:
        _intercepting.reset(token)
    return None


class Session:
    """The script, run in an R process, which is started again after a crash. `uses` has the files opened."""

    def __init__(self, script: RScript) -> None:
        self.script, self.uses = script, Uses()
        self.packages: dict[str, str] = {}  # with the installation of each
        self.hashes: dict[str, str | None] = {}
        self._process: RProcess | None = None

    def start(self) -> RProcess:
        if not (self._process and self._process.close.alive):
            self._process = RProcess(self.script.folder)
            with warnings.catch_warnings(action="ignore"):  # or they would fall on one replicate
                self.ask("run", texts(self.script.text), texts(Path(self.script.file).name))
        return self._process

    def ask(self, task: str, *arguments: bytes) -> Any:
        """Have serve.R do one of its tasks. R's warnings and errors are raised here."""
        reply = self.start().ask(vector(LIST, [texts(task), *arguments]))
        value, warned, error, files, packages = reply.values
        if files:
            self.uses.opened |= {str(Path(path)): False for path in files.values}
            self.hashes |= {path: file_hash(path) for path in self.files() if path not in self.hashes}
        if packages:
            self.packages |= zip(packages.names, packages.values, strict=True)
        for text in warned.values if warned else ():
            warnings.warn(Warning(text), stacklevel=1)
        if error:
            message, *calls = error.values
            raised = (MemoryError if message.startswith("cannot allocate") else Error)(message)
            raised.add_note("\n".join(f"  in {call}" for call in calls))
            raise raised
        return value

    def files(self) -> list[str]:
        return files_read(self.uses, self.script.texts)

    def installation(self, package: str) -> str | None:
        found: str | None = self.ask("installation", texts(package)).values[0]
        return found

    def is_stale(self) -> bool:
        edited = any(file_hash(path) != each for path, each in self.hashes.items())
        return edited or any(self.installation(name) != each for name, each in list(self.packages.items()))


class RFunction:
    """It is a method if a data set's columns come first. It also stands for R's random generator."""

    def __init__(self, session: Session, script: RScript) -> None:
        self.session, self.script, self.name = session, script, script.name
        self.state: Array | None = None  # for R's generator, until it is sent

    def seed(self, words: str) -> None:
        """Six whole numbers from 1 to 2³⁰ are a state of L'Ecuyer's generator. set.seed has only 32 bits."""
        state = np.frombuffer(hashlib.sha256(words.encode()).digest(), "<u4", 7) // 4 + 1
        state[0] = _LECUYER
        self.state = state

    def _take_state(self) -> bytes:
        state, self.state = self.state, None
        return NOTHING if state is None else vector(INTEGER, state)

    def random(self) -> float:
        return float(self.session.ask("random", self._take_state()).values[0])

    def __call__(self, /, *data: Any, **keywords: Any) -> Any:
        from simstudy.usercode.r import values  # which imports pandas

        if data and _intercepting.get():
            parameters = self.session.ask("required", texts(self.name)).names
            raise Call(self.script, parameters, data[0], keywords, self.state)
        first = values.data_frame(data[0]) if data else NOTHING
        returned = self.session.ask(
            "call", self._take_state(), texts(self.name), first, values.named_list(keywords)
        )
        return values.results_from(returned) if data else values.data_from(returned)


@dataclass(frozen=True)
class LoadedR(Loaded):
    function: RFunction

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return self.function(*arguments, **keywords)

    def warm_up(self) -> None:
        self.function.session.start()

    def parameters(self) -> dict[str, Parameter]:
        required, kinds = self.function.session.ask("required", texts(self.function.name)), inspect.Parameter
        return {
            name: Parameter(kinds.VAR_KEYWORD, False)
            if name == "..."
            else Parameter(kinds.POSITIONAL_OR_KEYWORD, bool(each))
            for name, each in zip(required.names, required.values, strict=True)
        }

    def inputs(self) -> set[str]:
        return {*self.function.session.files(), *self.function.session.packages}

    def files_read(self) -> list[str]:
        return []  # a script's functions share their process, so it is not known which of them read a file

    def installation(self, package: str) -> str | None:
        return self.function.session.installation(package)

    def libraries(self) -> dict[str, str]:
        packages = sorted(self.function.session.packages.items())
        return {"R" if name == "base" else f"R {name}": each.split()[0] for name, each in packages}
