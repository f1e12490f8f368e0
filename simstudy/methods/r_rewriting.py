"""Replacing a method's line with our keys, and going on as if those had been typed.

In the tables of habits, keys after an = mean just what was typed, which is therefore accepted.
"""

import re
from collections.abc import Mapping
from typing import Any

from simstudy.methods.options import Options, as_choice


def looked_up(table: Mapping[str, str], word: str) -> str | None:
    return next((value for words, value in table.items() if word in words.split()), None)


def keys_in(text: str) -> dict[str, Any]:
    return dict(pair.split(": ", 1) for pair in text.removeprefix("= ").split("; "))


def is_same(text: str | None) -> bool:
    return bool(text and text.startswith("= "))


def rewrite(
    options: Options,
    key: str,
    keys: Mapping[str, Any],
    remark: str = "",
    same: bool = False,
    defaults: bool = False,
) -> None:
    """Refuse a line, and give those that replace it. Keys that the method has already stay as they are.

    A line that means the `same` is accepted, unless it contradicts one of those or leaves a COLUMN to name.
    A contradiction is pointed out, unless the keys are only `defaults`, as the family of `glm` is.
    """
    typed = options.given.pop(key)
    new = {name: value for name, value in keys.items() if name not in options}
    if "variance" in new and "COLUMN" in new["variance"] and options.given.keys() & {"vi", "sei"}:
        del new["variance"]
    lines = " and ".join(f'"{name}: {value}"' for name, value in new.items())
    advice = f'in place of "{key}: {typed}", write {lines}' if new else f'leave out "{key}: {typed}"'
    clashes = [
        f'"{name}: {value}", but the method has "{name}: {options.given[name]}"'
        for name, value in keys.items()
        if "COLUMN" not in value and as_choice(str(options.given.get(name, value))) != as_choice(value)
    ]
    if clashes and not defaults:
        advice, remark = f"this means {clashes[0]}. Keep only the one that you mean", ""
    usable = {name: value for name, value in new.items() if not re.search("COLUMN|^{", value)}
    agrees = all("COLUMN" in value or options.given.get(name, value) == value for name, value in keys.items())
    if not (same and agrees and usable == new):
        options.problems.add(options.place(key), advice + remark)
    options.given.update({name: int(value) if value.isdecimal() else value for name, value in usable.items()})
