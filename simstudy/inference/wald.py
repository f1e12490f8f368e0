"""Wald and t intervals and tests. `df` is None, or infinite, where the reference is the normal."""

import numpy as np

from simstudy.arrays import Array
from simstudy.inference.reference import critical_value, two_sided
from simstudy.numerics.linear_algebra import dot, invert, times

Limits = tuple[Array, Array]
# A covariance with a smaller relative pivot has lost its rank, as with fewer clusters than restrictions.
_FULL_RANK = 1e-10


def around(centre: Array, se: Array, critical: Array) -> Limits:
    """centre ± critical·se. About an estimate that does not exist, that is the whole line."""
    finite, margin = np.isfinite(centre), critical * se
    return np.where(finite, centre - margin, -np.inf), np.where(finite, centre + margin, np.inf)


def wald_interval(estimate: Array, se: Array, df: Array | None, level: float) -> Limits:
    """Where the standard error is missing, so are the limits."""
    lower, upper = around(estimate, se, critical_value(level, df))
    missing = _is_missing(estimate, se)
    return np.where(missing, np.nan, lower), np.where(missing, np.nan, upper)


def _is_missing(estimate: Array, se: Array) -> Array:
    """An estimate that the data leave open is NaN too, but has an infinite standard error."""
    return np.asarray(np.isnan(se) | (np.isnan(estimate) & np.isfinite(se)))


def wald_p_value(estimate: Array, se: Array, df: Array | None, h0: Array) -> Array:
    """An estimate that does not exist rejects nothing. An `h0` of NaN is one that cannot be true."""
    statistic = np.where((estimate == h0) | ~np.isfinite(estimate), 0, (estimate - h0) / se)
    return np.where(
        _is_missing(estimate, se), np.nan, two_sided(np.where(np.isnan(h0), np.inf, statistic), df)
    )


def wald_statistic(values: Array, covariance: Array) -> Array:
    """v′V⁻¹v for (B, q) values that are 0 under the hypothesis. NaN where V is singular."""
    inverse, pivot = invert(covariance)
    return np.where(pivot > _FULL_RANK, dot(times(inverse, values), values), np.nan)
