"""A function that is ready to call."""

import inspect
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from simstudy.usercode.inputs import file_hash, files_read, inputs_of, is_file
from simstudy.usercode.libraries import installation, is_own
from simstudy.usercode.watching import Uses


class Parameter(NamedTuple):
    """`kind` is one of inspect.Parameter's. That class refuses R's names, such as lambda and na.rm."""

    kind: int
    required: bool


@dataclass(frozen=True)
class Seen:
    """Hashes of the `files` that a function has used, and of those it `read` itself; and its `libraries`."""

    files: dict[str, str | None] = field(default_factory=dict)
    read: dict[str, str | None] = field(default_factory=dict)
    libraries: dict[str, str] = field(default_factory=dict)

    def __or__(self, other: "Seen") -> "Seen":
        return Seen(other.files | self.files, other.read | self.read, self.libraries | other.libraries)


@dataclass(frozen=True)
class Loaded:
    """`generators` are the random generators that live as long as the function does. `code` are its files."""

    function: Callable[..., Any]
    generators: Sequence[Any] = ()
    uses: Uses = field(default_factory=Uses)
    code: Collection[str] = ()
    _installations: dict[str, str | None] = field(default_factory=dict, init=False)

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return self.uses.during(self.function, *arguments, **keywords)

    def warm_up(self) -> None:
        """Do whatever a call would have to do first, so that it does not count against a timeout."""

    def parameters(self) -> dict[str, Parameter]:
        bound = self.function.keywords if isinstance(self.function, partial) else {}
        starred = inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD
        return {
            name: Parameter(each.kind, each.default is each.empty and each.kind not in starred)
            for name, each in inspect.signature(self.function).parameters.items()
            if name not in bound
        }

    def inputs(self) -> set[str]:
        """What it has used so far, besides its `code`."""
        return inputs_of(self.uses, self.code)

    def seen(self) -> Seen:
        files = {path: file_hash(path) for path in sorted(filter(is_file, self.inputs()))}
        return Seen(files, {path: file_hash(path) for path in self.files_read()}, self.libraries())

    def files_read(self) -> list[str]:
        """Those of its inputs that enter its digest: the files that it opened itself."""
        return files_read(self.uses, self.code)

    def installation(self, package: str) -> str | None:
        return installation(package)

    def libraries(self) -> dict[str, str]:
        """The versions of the packages that the user's own code has imported so far."""
        for name in self.uses.reached(through=is_own).keys() - self._installations.keys():
            self._installations[name] = installation(name)
        return {name: each.split()[0] for name, each in sorted(self._installations.items()) if each}
