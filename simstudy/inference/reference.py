"""Reference distributions. `df` is None for the normal and chi-square; otherwise they are t and F."""

from functools import cache

import numpy as np
from numpy.polynomial import Chebyshev
from scipy import special

from simstudy.arrays import Array

_FEW_DF = 4  # from which 25 terms give a quantile to fourteen digits, at any level up to 0.999999


@cache
def _log_quantile(level: float) -> Chebyshev:
    """As a polynomial in 1/df. Satterthwaite's df differ in every replicate, and SciPy solves for each."""
    return Chebyshev.interpolate(
        lambda u: np.log(special.stdtrit(1 / u, (1 + level) / 2)), 24, [0, 1 / _FEW_DF]
    )


def critical_value(level: float, df: Array | None) -> Array:
    if df is None:
        return np.array([special.ndtri((1 + level) / 2)])
    if (df == df.flat[:1]).all():
        return np.full(df.shape, special.stdtrit(df.flat[:1], (1 + level) / 2))
    quantiles: Array = np.exp(_log_quantile(level)(1 / np.maximum(df, _FEW_DF)))
    quantiles[df < _FEW_DF] = special.stdtrit(df[df < _FEW_DF], (1 + level) / 2)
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
