"""Log-probabilities of huge counts, in the saddle-point form of Loader (2000).

The usual form is a difference of terms near y log y, whose rounding at y = 1e12 is as large as a
likelihood ratio. Here a row's value is its fall from the saturated fit, and its constant is that fit's
log-probability. Both stay small. A row's own count decides its form, so its batch does not matter.
"""

import numpy as np
from scipy import special

from simstudy.arrays import Array
from simstudy.families.base import Terms
from simstudy.families.counting import trigamma
from simstudy.families.links import Derivatives

HUGE = 1e5  # up to this count, the usual form's rounding is about 1e-10 a row
_SERIES = 0.03  # below this, the series here are good to rounding, and their closed forms cancel
_STIRLING = np.array([1 / 1188, 0, -1 / 1680, 0, 1 / 1260, 0, -1 / 360, 0, 1 / 12, 0])


def half_deviance(y: Array, log_mean: Array) -> Array:
    """y log(y/μ) − y + μ."""
    gap = log_mean - np.log(np.where(y > 0, y, 1))
    return np.where(y > 0, y * (np.expm1(gap) - gap), np.exp(log_mean))


def saturated(y: Array) -> Array:
    """y log y − y − log y!, the log-probability of y under a Poisson with that mean."""
    positive = np.where(y > 0, y, 1)
    return np.where(y > 0, -0.5 * np.log(2 * np.pi * positive) - _stirling_error(1 / positive)[0], 0)


def _stirling_error(t: Array) -> Derivatives:
    """log x! − (x + ½) log x + x − ½ log 2π at x = 1/t, with its derivatives in t."""
    x = 1 / np.maximum(t, _SERIES)
    slope = special.digamma(x) - np.log(x) + 0.5 / x
    direct = (
        special.gammaln(x) - (x - 0.5) * np.log(x) + x - 0.5 * np.log(2 * np.pi),
        -x * x * slope,
        x**3 * (2 * slope + x * trigamma(x) - 1 - 0.5 / x),
    )
    value, slope, curvature = (
        np.where(t < _SERIES, np.polyval(np.polyder(_STIRLING, order), t), each)
        for order, each in enumerate(direct)
    )
    return value, slope, curvature


def negative_binomial_terms(y: Array, log_mean: Array, alpha: Array) -> Terms:
    """The terms in log μ and α = 1/size, without the constant `saturated(y)`.

    With w = (y − μ)/(1 + αμ), u = αw, h(u) = (u − log(1 + u))/u² and Stirling's error s:
    ℓ = −half_deviance(y, μ(1 + u)) − αw²h(u) − ½ log(1 + αy) + s(α/(1 + αy)) − s(α).
    """
    mean = np.exp(log_mean)
    total, own = 1 + alpha * mean, 1 + alpha * y
    w, damped, log_ratio = (y - mean) / total, mean / total, np.log(own / total)
    u, j = alpha * w, np.arange(11.0, -1, -1)
    near = np.abs(u) < _SERIES
    h = np.where(near, np.polyval(1 / (j + 2), -u), (u - log_ratio) / (u * u))
    h1 = np.where(near, -np.polyval((j + 1) / (j + 3), -u), (total / own - 2 * h) / u)
    (a, a1, a2), (b, b1, b2) = _stirling_error(alpha / own), _stirling_error(alpha)
    share = y / own
    stirling_bend = (a2 / own**2 - 2 * a1 * share) / own**2 - b2
    return Terms(
        a - b - half_deviance(y, log_mean + log_ratio) - u * w * h - 0.5 * np.log(own),
        (w, w * w * h - 0.5 * share + a1 / own**2 - b1),
        {
            (0, 0): damped * own / total,
            (0, 1): w * damped,
            (1, 1): w * w * (2 * damped * h - w * h1 / total) - 0.5 * share * share - stirling_bend,
        },
    )
