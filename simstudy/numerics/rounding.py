"""Round numbers for a grid or an axis, and numbers as text with the digits that matter."""

import math

import numpy as np

from simstudy.arrays import Array


def round_values(low: float, high: float, most: int) -> tuple[Array, float]:
    """At most so many multiples of a step between two ends, and that step: 1, 2 or 5 times a power of ten."""
    step = 10.0 ** np.floor(np.log10(2 * (high - low) / most))
    step *= next(size for size in (1, 2, 5, 10) if (high - low) / (size * step) < most)
    return step * np.arange(np.ceil(low / step), np.floor(high / step) + 1), step


def from_log(value: float, digits: int = 3) -> str:
    """e^value as text, however far it lies beyond the range of a float."""
    if not abs(value) > 700 or math.isinf(value):
        return f"{math.exp(value):.{digits}g}"
    power, rest = divmod(value / math.log(10), 1)
    return f"{10**rest:.{digits}g}e{power:+.0f}"


def rounded(value: float, se: float) -> str:
    """Four digits, and more where the standard error is too small for those to show it."""
    if math.isnan(value):
        return ""
    extra = math.log10(abs(value) / se) if 0 < se < abs(value) < math.inf else 0
    digits = min(max(4, 3 + int(extra)), 12)
    return f"{value:.0f}" if 10**digits <= abs(value) < 1e10 else f"{value + 0.0:.{digits}g}"
