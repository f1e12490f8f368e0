"""Reference distributions. `df` is None for the normal and chi-square; otherwise they are t and F."""

import numpy as np
from scipy import special

from simstudy.arrays import Array


def critical_value(level: float, df: Array | None) -> Array:
    if df is None:
        return np.array([special.ndtri((1 + level) / 2)])
    distinct, inverse = np.unique(df, return_inverse=True)
    quantiles: Array = special.stdtrit(distinct, (1 + level) / 2)[inverse]
    return quantiles


def two_sided(statistic: Array, df: Array | None) -> Array:
    tail: Array = special.ndtr(-np.abs(statistic)) if df is None else special.stdtr(df, -np.abs(statistic))
    return 2 * tail


def upper_tail(statistic: Array, restrictions: Array, df: Array | None) -> Array:
    """The p-value of a chi-square statistic, or of that over its restrictions as an F."""
    statistic = np.maximum(statistic, 0)
    if df is None:
        return np.where(restrictions > 0, special.chdtrc(restrictions, statistic), np.nan)
    tail: Array = special.fdtrc(restrictions, df, statistic / restrictions)
    return tail
