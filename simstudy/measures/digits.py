"""Showing a value to the digits that its Monte Carlo SE supports."""

import math


def with_mcse(value: float, mcse: float) -> tuple[str, str]:
    """The value and its SE as text, rounded at the SE's first digit, or its second if the first is 1."""
    if math.isnan(value):
        return "", ""
    if math.isinf(value):
        return f"{value:g}", ""
    if not 1e-12 * abs(value) < mcse < math.inf:
        return f"{value + 0.0:.4g}", "0" if mcse < math.inf else ""
    last = math.floor(math.log10(mcse / 2))
    size = math.floor(math.log10(max(abs(value), mcse)))
    if -5 <= size <= 6:
        return f"{round(value, -last) + 0.0:.{max(-last, 0)}f}", f"{round(mcse, -last):.{max(-last, 0)}f}"
    shown, error = (
        f"{round(each / 10**size, size - last) + 0.0:.{size - last}f}e{size}" for each in (value, mcse)
    )
    return shown, error
