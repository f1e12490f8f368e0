"""Content keys: short hashes that are the same on every machine, and in every release.

Keys seed the random streams. So whatever enters one states its own `identity`, which no renaming of a class
or a field can change, and which must never be edited: `tests/stored/streams` holds it.
"""

import hashlib
import json
from collections.abc import Mapping
from functools import cached_property
from pathlib import PurePath
from typing import Any

_PLAIN = (bool, int, float, str, bytes)


class Identity:
    """What something is, as far as numbers go. It is spelt as `Name(field=value, ...)`, or else `Name`."""

    def __init__(self, name: str, /, **fields: object) -> None:
        self.name, self.fields = name, fields

    @cached_property
    def text(self) -> str:
        fields = ", ".join(f"{name}={spelling(value)}" for name, value in self.fields.items())
        return f"{self.name}({fields})" if fields else self.name

    def plus(self, **fields: object) -> "Identity":
        """With more fields, or other values. Those that are None are left out, so a new option changes
        nothing for the studies that do not use it."""
        given = {name: value for name, value in fields.items() if value is not None}
        return Identity(self.name, **(self.fields | given))


def spelling(item: Any) -> str:
    """Plain values as Python writes them, and anything else by its `identity`."""
    if item is None or isinstance(item, _PLAIN):
        return repr(item)
    if isinstance(item, Identity):
        return item.text
    if isinstance(item, tuple):
        return f"({', '.join(map(spelling, item))}{',' * (len(item) == 1)})"
    if isinstance(item, list):
        return f"[{', '.join(map(spelling, item))}]"
    if isinstance(item, Mapping):
        return "{" + ", ".join(f"{spelling(name)}: {spelling(value)}" for name, value in item.items()) + "}"
    if isinstance(item, PurePath):
        return item.as_posix()
    return spelling(item.identity)


def key(*parts: object) -> str:
    """Hash JSON-like values, and things with an identity, into 32 hex digits."""
    text = json.dumps(parts, sort_keys=True, default=spelling)
    return hashlib.sha256(text.encode()).hexdigest()[:32]
