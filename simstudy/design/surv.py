"""R's way of writing a censored response."""

import re
from itertools import accumulate

from simstudy.errors import InputError

_SURV = re.compile(r"\s*Surv\s*\((.*)\)\s*(~.*)", re.DOTALL)
_KEYWORD = re.compile(r"(\w+)\s*=(?!=)(.*)", re.DOTALL)
_ARGUMENTS = {1: ("time",), 2: ("time", "event"), 3: ("time", "time2", "event")}


def split_surv(formula: str) -> tuple[str, dict[str, str]]:
    """`Surv(start, stop, died) ~ x` as `stop ~ x`, with the keys `entry` and `event`."""
    if not (match := _SURV.fullmatch(formula)):
        return formula, {}
    arguments = split_arguments(match[1])
    named = {found[1]: found[2].strip() for each in arguments if (found := _KEYWORD.fullmatch(each))}
    expected = _ARGUMENTS.get(len(arguments), ())
    unnamed = (each for each in arguments if not _KEYWORD.fullmatch(each))
    given = named | dict(zip((name for name in expected if name not in named), unnamed, strict=False))
    if not expected or given.keys() != set(expected) or not all(given.values()):
        raise InputError("write Surv(time, event), or Surv(entry, time, event) for late entry")
    if "time2" in given:
        given["entry"], given["time"] = given["time"], given.pop("time2")
    return f"{given.pop('time')} {match[2]}", given


def split_arguments(text: str, separator: str = ",") -> list[str]:
    """The parts between the separators that are in no bracket."""
    depths = accumulate((each in "([") - (each in ")]") for each in text)
    commas = [i for i, depth in enumerate(depths) if text[i] == separator and depth == 0]
    return [text[a + 1 : b].strip() for a, b in zip([-1, *commas], [*commas, len(text)], strict=True)]
