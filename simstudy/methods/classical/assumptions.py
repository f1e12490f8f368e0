"""Tests of what other methods assume: normality, and equal variances."""

from functools import lru_cache

import numpy as np
from numpy.polynomial.polynomial import polyval
from scipy import special

from simstudy.arrays import Array
from simstudy.expressions.statistics import Sample, absent_last, quantiles
from simstudy.inference.reference import upper_tail
from simstudy.methods.classical.samples import ONE_GROUP, Samples
from simstudy.methods.significance import Tested
from simstudy.numerics.linear_algebra import dot

_ROUNDING = 1e-29  # of a sum of squares, beside that of the values themselves

# Royston's (1992) polynomials, lowest power first. In 1/√n, corrections to the two outermost coefficients:
_OUTERMOST = (
    (0, 0.221157, -0.147981, -2.071190, 4.434685, -2.706056),
    (0, 0.042981, -0.293762, -1.752461, 5.682633, -3.582633),
)
# The mean and log SD of the transformed W: in n up to 11 rows, and in log n from 12 to 5,000.
_SMALL = ((0.5440, -0.39978, 0.025054, -0.0006714), (1.3822, -0.77857, 0.062767, -0.0020322))
_LARGE = ((-1.5861, -0.31082, -0.083751, 0.0038915), (-0.4803, -0.082676, 0.0030302))
_MOST_ROWS = 5000


def levene(samples: Samples) -> Tested:
    """Brown and Forsythe's (1974) form: an F test on the distances from the groups' medians."""
    counts, y = samples.counts, samples.y
    each = (Sample([y], samples.member(k)) for k in range(samples.width))
    medians = np.hstack([quantiles(group, np.full((1, 1), 0.5)) for group in each])
    means, gaps = samples.centred(np.abs(y - samples.by_row(medians)))
    total, groups, within = counts.sum(axis=1), (counts > 0).sum(axis=1), np.vecdot(gaps, gaps)
    between = dot(counts, (means - (dot(counts, means) / total)[:, None]) ** 2)
    p_values = upper_tail(between / within * (total - groups), groups - 1, total - groups)
    flat = within <= _ROUNDING * dot(counts, np.nan_to_num(medians) ** 2 + means**2)
    return p_values, ((groups == 1, ONE_GROUP), (flat, "the distances from the medians do not vary"))


def shapiro(samples: Samples) -> Tested:
    """Shapiro and Wilk (1965), as Royston (1992) approximates it, on the gaps from the groups' means."""
    gaps, n = samples.centred(samples.y)[1], samples.used.sum(axis=1)
    ordered, squares = np.sort(absent_last(gaps, samples.used), axis=1), np.vecdot(gaps, gaps)
    fits, w = (n >= 3) & (n <= _MOST_ROWS), np.full(len(n), np.nan)
    for count in np.unique(n[fits]).astype(int).tolist():
        w[n == count] = np.vecdot(ordered[n == count, :count], _coefficients(count)) ** 2
    w = np.minimum(w / squares, 1)
    tail = np.log1p(-w)
    small = -np.log(np.maximum(0.459 * n - 2.273 - tail, 0)) - polyval(n, _SMALL[0])
    large = tail - polyval(np.log(n), _LARGE[0])
    z = np.where(n < 12, small / np.exp(polyval(n, _SMALL[1])), large / np.exp(polyval(np.log(n), _LARGE[1])))
    of_three = np.maximum(6 / np.pi * np.arcsin(np.sqrt(w)) - 2, 0)  # which is exact
    reasons = ((~fits, f"the test needs 3 to {_MOST_ROWS:,} rows"), (squares == 0, "the values do not vary"))
    return np.where(n == 3, of_three, special.ndtr(-z)), reasons


@lru_cache(256)
def _coefficients(n: int) -> Array:
    """Normal scores, scaled to length 1, with the outermost corrected."""
    scores: Array = special.ndtri((np.arange(1, n + 1) - 0.375) / (n + 0.25))
    scores /= np.linalg.norm(scores)
    if n == 3:
        return scores
    k = 1 if n <= 5 else 2
    outer = scores[::-1][:k] + [polyval(n**-0.5, each) for each in _OUTERMOST[:k]]
    inner = scores[k:-k] * np.sqrt(1 - 2 * outer @ outer) / np.linalg.norm(scores[k:-k])
    return np.concatenate([-outer, inner, outer[::-1]])
