"""Reference distributions. `df` is None for the normal and chi-square; otherwise they are t and F."""

import numpy as np
from scipy import special

from simstudy.arrays import Array
from simstudy.inference.student import t_quantile, t_tails


def critical_value(level: float, df: Array | None) -> Array:
    return np.array([special.ndtri((1 + level) / 2)]) if df is None else t_quantile(level, df)


def two_sided(statistic: Array, df: Array | None) -> Array:
    return np.asarray(2 * special.ndtr(-np.abs(statistic))) if df is None else t_tails(np.abs(statistic), df)


def upper_tail(statistic: Array, restrictions: Array, df: Array | None) -> Array:
    """The p-value of a chi-square statistic, or of that over its restrictions as an F."""
    statistic = np.maximum(statistic, 0)
    if df is None:
        return np.where(restrictions > 0, special.chdtrc(restrictions, statistic), np.nan)
    tail: Array = special.fdtrc(restrictions, df, statistic / restrictions)
    return tail
