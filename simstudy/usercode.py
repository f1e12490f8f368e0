"""Users' Python: naming a function, loading it in any process, and hashing it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from simstudy.errors import InputError


@dataclass(frozen=True)
class UserFunction:
    """A user's function, in a form that can be sent to a worker that shares no disk.

    `label` is how the study names it. `digest` changes whenever its results could.
    """

    label: str = field(repr=False)
    digest: str

    def takes(self, names: Iterable[str]) -> list[str]:
        """Those of `names` that the function has a parameter for."""
        raise NotImplementedError

    def load(self) -> Callable[..., Any]:
        raise NotImplementedError


def find_function(reference: str | Callable[..., Any], folder: Path) -> UserFunction:
    """Resolve `file.py:name`, relative to `folder`, or take a function given from Python."""
    raise InputError("users' functions are not built yet")
