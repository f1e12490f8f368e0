"""A centre and a spread that outliers do not move."""

import numpy as np

from simstudy.arrays import Array

_NORMAL_IQR = 1.349  # in standard deviations


def robust_scale(errors: Array, estimates: Array) -> tuple[float, float]:
    """The median and a standard deviation, which is 0 if there is no spread to speak of."""
    first, median, third = np.sort(errors)[len(errors) * np.arange(1, 4) // 4]
    rounding = 1e-12 * (abs(median) + abs(estimates[errors == median][0]))
    # Where many estimates are one value, as on a boundary, the quartiles say nothing of the spread.
    spread = (
        errors.std() if min(median - first, third - median) <= rounding else (third - first) / _NORMAL_IQR
    )
    return median, spread if rounding < spread < np.inf else 0
