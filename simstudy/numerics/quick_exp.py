"""The exponential of a moderate number, for loops in kernels."""

import math

from simstudy.numerics.compiled import kernel

LARGEST_EXPONENT = 30.0  # in size, up to which `quick_exp` has thirteen digits
_SERIES = tuple(1 / math.factorial(power) for power in range(10, 0, -1))


@kernel(inline=True, reorder=True)
def quick_exp(x: float) -> float:
    """Taylor's series for exp(x/256), squared eight times. Unlike the library's, this is vectorised."""
    small, series = x / 256, 0.0
    for coefficient in _SERIES:
        series = series * small + coefficient
    total = 1 + series * small
    for _ in range(8):
        total *= total
    return total
