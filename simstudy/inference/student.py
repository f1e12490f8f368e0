"""Student's t at a fraction of SciPy's cost, which can exceed that of the fit.

Which formula a value gets depends on that value alone, so its last bit never depends on its batch.
"""

from functools import cache, lru_cache
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev
from scipy import special

from simstudy.arrays import Array

_FEW_DF = 4  # from which 25 terms give a quantile to fourteen digits, at any level up to 0.999999
# The coefficients of 1, s², s⁴ ... in √((s/2)/sinh(s/2)).
_SERIES = (
    1,
    -1 / 48,
    1 / 2560,
    -61 / 7741440,
    1261 / 7431782400,
    -79 / 20761804800,
    66643 / 761775532277760,
    -16820653 / 8227175748599808000,
)


def t_quantile(level: float, df: Array) -> Array:
    """What |t| stays below with this probability."""
    if len(distinct := np.unique(df)) == 1:
        return np.full(df.shape, _one_quantile(level, distinct.item()))
    return _quantiles(level, df)


@lru_cache(1000)
def _one_quantile(level: float, df: float) -> float:
    return float(_quantiles(level, np.array([df]))[0])


def _quantiles(level: float, df: Array) -> Array:
    quantiles: Array = np.exp(_log_quantile(level)(1 / np.maximum(df, _FEW_DF)))
    quantiles[df < _FEW_DF] = special.stdtrit(df[df < _FEW_DF], (1 + level) / 2)
    return quantiles


@cache
def _log_quantile(level: float) -> Chebyshev:
    """As a polynomial in 1/df."""
    return Chebyshev.interpolate(
        lambda u: np.log(special.stdtrit(1 / u, (1 + level) / 2)), 24, [0, 1 / _FEW_DF]
    )


def t_tails(t: Array, df: Array) -> Array:
    """The chance that |T| exceeds t, which is 0 or more."""
    with np.errstate(all="ignore"):
        tails, rest = _by_expansion(t, df), ~((t * t <= df) & (df >= 16) & (df < np.inf))
    if rest.any():
        tails[rest] = 2 * special.stdtr(*(each[rest] for each in np.broadcast_arrays(df, -t)))
    return tails


def _by_expansion(t: Array, df: Array) -> Array:
    """To twelve digits where df ≥ 16 and t² ≤ df (as in DiDonato and Morris 1992).

    It is ∫ exp(−rs)/√sinh(s/2) ds from log(1 + t²/df), over the same from 0, with r = df/2 − ¼. A power
    series in s leaves incomplete gamma functions, which one recurrence gathers.
    """
    edge = np.log1p(t * t / df)
    step: Any = 1 / (df / 2 - 0.25)
    step = step.item() if step.size == 1 else step
    weight, polynomial = 0.0, np.zeros(edge.shape)
    for power in reversed(range(2 * len(_SERIES) - 1)):
        polynomial *= edge
        polynomial += weight
        weight = (power + 0.5) * step * weight + (0 if power % 2 else _SERIES[power // 2])
    root = np.sqrt(exponent := edge / step)
    return np.asarray(
        special.erfc(root) + root * np.exp(-exponent) * polynomial * np.divide(step, weight * np.sqrt(np.pi))
    )
