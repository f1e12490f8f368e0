"""How measures, factor values, numbers and lists are worded, wherever they are shown."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from simstudy.measures.digits import with_mcse
from simstudy.measures.performance import RATES

LABELS = {
    "mean": "Mean",
    "bias": "Bias",
    "relative_bias": "Relative bias",
    "median_bias": "Median bias",
    "variance": "Variance",
    "empirical_se": "Empirical SE",
    "mse": "MSE",
    "rmse": "Root MSE",
    "model_se": "Model SE",
    "se_ratio": "SE ratio",
    "coverage": "Coverage",
    "bias_eliminated_coverage": "Bias-eliminated coverage",
    "miss_low": "Interval too low",
    "miss_high": "Interval too high",
    "width": "Interval width",
    "rejection": "Rejection",
    "boundary_rate": "On the boundary",
    "infinite_rate": "Infinite",
    "failure_rate": "Failed",
    "aic_pick": "Picked by AIC",
    "bic_pick": "Picked by BIC",
    "bias_difference": "Bias difference",
    "mse_difference": "MSE difference",
    "coverage_difference": "Coverage difference",
    "rejection_difference": "Rejection difference",
    "relative_precision": "Relative precision",
}
_IN_PERCENT = RATES | {"relative_bias", "coverage_difference", "rejection_difference"}


def scale(measure: str) -> int:
    """What a measure is multiplied by when it is shown."""
    return 100 if measure in _IN_PERCENT else 1


def heading(measure: str, label: str = "") -> str:
    return (label or LABELS[measure]) + (" (%)" if measure in _IN_PERCENT else "")


def in_sentence(label: str) -> str:
    return label if label[1].isupper() else label[0].lower() + label[1:]


def _unit(value: float, digit: int) -> float:
    """What 1 is worth in that significant digit."""
    return 10.0 ** (math.floor(math.log10(abs(value))) + 1 - digit)


def digits(measure: str, value: float, mcse: float) -> tuple[str, str]:
    """A value and its SE, to four digits at most. A mean far from 0 needs more, as does a rate near 1."""
    value, mcse = value * scale(measure), mcse * scale(measure)
    if measure == "mean" or measure in RATES or not 1e-12 * abs(value) < mcse < abs(value) < math.inf:
        return with_mcse(value, mcse)
    unit = _unit(value, 4)
    if mcse >= 2 * unit:
        return with_mcse(value, mcse)
    # An SE of three units stops the digits at the fourth, and the real one is then put in its last place.
    text, error = with_mcse(value, 3 * unit)
    return text, "<" * (mcse < unit) + error.replace("3", str(max(round(mcse / unit), 1)), 1)


def amount(measure: str, value: float, mcse: float) -> str:
    """A value as a sentence gives it: no finer than its error supports, and to three digits at most."""
    if measure in RATES:
        return percent(value, 1 if mcse < 0.02 else 0)
    coarse = max(mcse, 3 * _unit(value, 3)) if math.isfinite(mcse) and 0 < abs(value) < math.inf else mcse
    return digits(measure, value, coarse)[0].replace("-", "−") + "%" * (measure in _IN_PERCENT)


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
    return f" {word} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
