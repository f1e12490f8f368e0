"""A study as written: plain data, and the line on which each key stands."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from simstudy.errors import InputError

Key = tuple[str | int, ...]


@dataclass(frozen=True)
class Source:
    """`file` is None for a study given from Python. Paths in the study are relative to `folder`.

    `options` names the option that gave a key its value, where the file did not.
    """

    document: Mapping[str, Any]
    file: Path | None = None
    folder: Path = field(default_factory=Path.cwd)
    lines: Mapping[Key, int] = field(default_factory=dict)
    options: Mapping[Key, str] = field(default_factory=dict)

    def place(self, *key: str | int) -> str:
        """As in `configs/fish.yaml:12: data.y`. An absent key takes the line of the nearest above it."""
        dotted = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in key).lstrip(".")
        if self.file is None:
            return dotted or "study"
        if option := next((text for start, text in self.options.items() if key[: len(start)] == start), ""):
            return option
        line = next((self.lines[key[:end]] for end in range(len(key), 0, -1) if key[:end] in self.lines), 1)
        return f"{self.file}:{line}: {dotted}" if dotted else f"{self.file}:{line}"


@dataclass
class Problems:
    """Gathers a study's errors, so that all are reported at once."""

    messages: list[str] = field(default_factory=list)
    settled: set[str] = field(default_factory=set)

    def add(self, place: str, message: str, *, final: bool = False) -> None:
        """After a `final` problem, whatever else is said of that place would only follow from it."""
        text = f"{place}: {message}" if place else message
        if not any(text.startswith(f"{each}: ") for each in self.settled):
            self.messages.append(text)
        if final:
            self.settled.add(place)

    def overrule(self, place: str, message: str) -> None:
        """In place of whatever else is said of that place."""
        self.messages = [each for each in self.messages if not each.startswith(f"{place}: ")]
        self.add(place, message, final=True)

    @contextmanager
    def noting(self, place: str = "") -> Iterator[None]:
        """Record an InputError instead of raising it."""
        try:
            yield
        except InputError as error:
            self.add(place, str(error))

    def raise_any(self) -> None:
        if messages := sorted(dict.fromkeys(self.messages), key=_line):
            more = [f"... and {len(messages) - 30} more"] if len(messages) > 30 else []
            raise InputError("\n".join(messages[:30] + more))


def _line(message: str) -> int:
    match = re.search(r":(\d+): ", message)
    return int(match[1]) if match else 0
