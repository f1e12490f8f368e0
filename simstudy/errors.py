"""The errors that users see: a message, never a traceback."""

import difflib
import re
import shlex
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

Names = dict[str, bool]  # that a function returned, each with whether it gave more than a p-value


class InputError(Exception):
    """What the user gave is wrong. Exit status 2. Each line of the message is one problem."""


class RunError(Exception):
    """The input is sound but the work cannot go on, as on a full disk. Exit status 1."""


class UnforeseenNames(InputError):
    """A function returned names for which its method has no rows. They go by the key or the name of each."""

    def __init__(self, names: Mapping[str, Names]) -> None:
        super().__init__(names)
        self.names = names
        self.listed = ", ".join(dict.fromkeys(name for each in names.values() for name in each))

    def __str__(self) -> str:
        return f"a function returned {self.listed}, but not in its first replicates. List that under returns"


@contextmanager
def at(place: str, context: str = "") -> Iterator[None]:
    """Put a place such as `fish.yaml:12: data.y` before an InputError, and `context` after it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}{context}" if place else f"{error}{context}") from None


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """Say that `name` is not known, and give the name that it misspells or else all of them."""
    names = list(dict.fromkeys(known))
    message = f'unknown {kind} "{name}"'
    slips = {each: count for each in names if (count := _slips(name, each)) is not None}
    if slips:
        return f'{message}. Did you mean "{min(slips, key=slips.__getitem__)}"?'
    if not names:
        return message
    return f"{message}. Choose from: {', '.join(names[:30])}{', ...' if len(names) > 30 else ''}"


def _slips(typed: str, name: str) -> int | None:
    """How many letters were mistyped, if so few that it is the same word: one, or two in a long word.

    Another first letter or number makes another word, as with gls and ols, or x2 and x. So do two letters
    in a short word, as with median and mean, and a further part, as with sd_g and sd.
    """
    a, b = (re.sub(r"[-_. ]", "", each.casefold()) for each in (typed, name))
    length = max(len(a), len(b))
    if a[:1] != b[:1] or re.findall(r"\d+", a) != re.findall(r"\d+", b) or abs(len(a) - len(b)) > 2:
        return None
    if re.match(rf"{re.escape(name)}[_.]\w", typed):
        return None
    count = length - sum(block.size for block in difflib.SequenceMatcher(None, a, b).get_matching_blocks())
    return count if count <= (length >= 3) + (length >= 8) else None


def quoted(word: object) -> str:
    """A word of a command to be typed. Double quotes, where they will do, mean the same in cmd.exe."""
    text = str(word)
    if re.fullmatch(r"[\w./:=+-]+", text):
        return text
    # What double quotes do not protect: in PowerShell, or else in bash.
    special = r'["$`]|\\$' if sys.platform == "win32" else r'["$`!]|\\(\\|$)'
    return shlex.quote(text) if re.search(special, text) else f'"{text}"'
