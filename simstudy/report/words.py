"""How measures, factor values, numbers and lists are worded, wherever they are shown."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from simstudy.measures.digits import with_mcse
from simstudy.measures.own import CHOSE
from simstudy.measures.registry import BUILT_IN, RATES
from simstudy.plan.description import listed

# A rejection rate where the hypothesis is true, where it is false, and where that is not known. No measure of
# a user's can have these names.
SIZE, POWER, UNKNOWN_NULL = REJECTIONS = ("rejection-size", "rejection-power", "rejection-other")
STATUS_RATES = ("boundary_rate", "infinite_rate", "failure_rate")
_LABELS = {name: measure.label for name, measure in BUILT_IN.items()}
_LABELS |= {SIZE: "Type I error", POWER: "Power", UNKNOWN_NULL: "Rejection"}
_RATES = {*RATES, *REJECTIONS}
_ALSO_IN_PERCENT = {"relative_bias", "coverage_difference", "rejection_difference"}


def is_rate(measure: str) -> bool:
    return measure in _RATES or measure.startswith(CHOSE)


def stored_name(measure: str) -> str:
    return "rejection" if measure in REJECTIONS else measure


def label(measure: str) -> str:
    """A user's own measure goes by its name."""
    return _LABELS.get(measure) or measure.replace(CHOSE, "Chose ").replace("_difference", " difference")


def scale(measure: str) -> int:
    """What a measure is multiplied by when it is shown."""
    return 100 if is_rate(measure) or measure in _ALSO_IN_PERCENT else 1


def heading(measure: str) -> str:
    return label(measure) + (" (%)" if scale(measure) == 100 else "")


def in_sentence(measure: str) -> str:
    text = label(measure) + (" rate" if measure in ("rejection", UNKNOWN_NULL) else "")
    return text if text == measure or text[1].isupper() else text[0].lower() + text[1:]


def _unit(value: float, digit: int) -> float:
    """What 1 is worth in that significant digit."""
    return 10.0 ** (math.floor(math.log10(abs(value))) + 1 - digit)


def digits(measure: str, value: float, mcse: float) -> tuple[str, str]:
    """A value and its SE, to four digits at most. A mean far from 0 needs more, as does a rate near 1."""
    value, mcse = value * scale(measure), mcse * scale(measure)
    if measure == "mean" or is_rate(measure) or not 1e-12 * abs(value) < mcse < abs(value) < math.inf:
        return with_mcse(value, mcse)
    unit = _unit(value, 4)
    if mcse >= 2 * unit:
        return with_mcse(value, mcse)
    # An SE of three units stops the digits at the fourth, and the real one is then put in its last place.
    text, error = with_mcse(value, 3 * unit)
    return text, ("<" if mcse < unit else "") + error.replace("3", str(max(round(mcse / unit), 1)), 1)


def amount(measure: str, value: float, mcse: float) -> str:
    """A value as a sentence gives it: no finer than its error supports, and to three digits at most."""
    if math.isinf(value):
        return typeset(str(value))
    if is_rate(measure):
        return percent(value, 1 if mcse < 0.02 else 0)
    coarse = max(mcse, 3 * _unit(value, 3)) if math.isfinite(mcse) and value else mcse
    return typeset(digits(measure, value, coarse)[0]) + ("%" if scale(measure) == 100 else "")


def percent(share: float, places: int = 1) -> str:
    """Only 0 is shown as 0%, and only 1 as 100%."""
    while 0 < share < 1 and round(100 * share, places) in (0, 100):
        places += 1
    return f"{100 * share:.{places * (share not in (0, 1))}f}%"


def nominal(share: float) -> str:
    return f"{100 * share:.10g}%"


def plain(value: Any) -> str:
    """A value as the study file would give it."""
    if value is None:
        return "-"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list):
        return f"[{', '.join(map(plain, value))}]"
    if isinstance(value, Mapping):
        return ", ".join(f"{name}: {plain(item)}" for name, item in value.items())
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def settings(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} = {plain(value)}" for name, value in values.items())


def paragraphs(text: str) -> list[str]:
    return [" ".join(each.split()) for each in re.split(r"\n\s*\n", text) if each.strip()]


def typeset(number: str) -> str:
    return number.replace("-", "−").replace("inf", "∞")


def printable(text: str) -> str:
    """Without the characters that a terminal would act on."""
    return "".join(character if character.isprintable() else " " for character in text)


def shortened(text: str, width: int, dots: str = "…") -> str:
    """Cut in the middle, because long names tend to differ at their ends."""
    if len(text) <= width:
        return text
    tail = (width - len(dots)) // 2
    return text[: width - len(dots) - tail] + dots + text[len(text) - tail :]


def series(items: Sequence[str], most: int = 12, word: str = "and") -> str:
    """As in "a, b and c"."""
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1:,} others"]
    return listed(items, word)


def between(ends: Iterable[str]) -> str:
    """As in "0.1 to 0.3", or "0.1" if they are alike."""
    return " to ".join(dict.fromkeys(ends))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
