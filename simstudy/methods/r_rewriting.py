"""Refusing a method's line with the keys that replace it, and going on as if those had been typed."""

import re
from collections.abc import Mapping
from typing import Any

from simstudy.methods.options import Options


def looked_up(table: Mapping[str, str], word: str) -> str | None:
    return next((value for words, value in table.items() if word in words.split()), None)


def keys_in(text: str) -> dict[str, Any]:
    return dict(pair.split(": ", 1) for pair in text.split("; "))


def rewrite(options: Options, key: str, keys: Mapping[str, Any], remark: str = "") -> None:
    """Refuse a line, and give those that replace it. Keys that the method has already stay as they are."""
    typed = options.given.pop(key)
    new = {name: value for name, value in keys.items() if name not in options}
    if "variance" in new and "COLUMN" in new["variance"] and options.given.keys() & {"vi", "sei"}:
        del new["variance"]
    lines = " and ".join(f'"{name}: {value}"' for name, value in new.items())
    advice = f'in place of "{key}: {typed}", write {lines}' if new else f'leave out "{key}: {typed}"'
    options.problems.add(options.place(key), advice + remark)
    usable = {name: value for name, value in new.items() if not re.search("COLUMN|^{", value)}
    options.given.update({name: int(value) if value.isdecimal() else value for name, value in usable.items()})
