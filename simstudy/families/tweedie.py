"""The Tweedie: a Poisson number of gamma amounts, with variance φμ^p and 1 < p < 2.

ℓ = (y μ^(1−p)/(1 − p) − μ^(2−p)/(2 − p))/φ, and for y > 0 also log Σ_j exp(w_j) − log y, where
w_j = j(α log(y/(p − 1)) − (1 + α) log φ − log(2 − p)) − log j! − log Γ(jα) and α = (2 − p)/(p − 1).

Working scales: log μ, log φ and p. The estimate of p is kept between 1.01 and 1.99: towards 1 the
density becomes a comb of spikes, and towards 2 the chance of a zero vanishes.
"""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from scipy import special

from simstudy.arrays import Array
from simstudy.families.base import Escape, Family, Guide, Observed, Parameter, Terms
from simstudy.families.counting import rough_log_mean, trigamma, zeros_escape
from simstudy.families.domains import NON_NEGATIVE, POSITIVE, Domain
from simstudy.families.links import IDENTITY, LOG

_TERMS = 40


def _gamma_parts(j: Array, alpha: Array) -> list[Array]:
    """log j! + log Γ(jα), and its first two derivatives in α."""
    x = j * alpha
    return [special.gammaln(j + 1) + special.gammaln(x), j * special.digamma(x), j * j * trigamma(x)]


def _series(y: Array, log_dispersion: Array, power: Array) -> Array:
    """log Σ exp(w_j), its score in (log φ, p), and the three entries of its information: (6, B, n)."""
    shape = np.broadcast_shapes(y.shape, log_dispersion.shape, power.shape)
    positive = np.broadcast_to(y > 0, shape)
    result = np.zeros((6, *shape))
    if not positive.any():
        return result
    y, s, p = (np.broadcast_to(each, shape)[positive] for each in (y, log_dispersion, power))
    alpha, slope, curvature = (2 - p) / (p - 1), -1 / (p - 1) ** 2, 2 / (p - 1) ** 3
    log_scaled = np.log(y / (p - 1)) - s
    z = alpha * log_scaled - s - np.log(2 - p)
    z1 = slope * log_scaled - alpha / (p - 1) + 1 / (2 - p)
    z2 = curvature * log_scaled - 2 * slope / (p - 1) + alpha / (p - 1) ** 2 + 1 / (2 - p) ** 2
    # The terms are bell-shaped in j. Where the bell is wide, evenly spaced ones give its sum.
    peak = np.nan_to_num(np.minimum(y ** (2 - p) / (2 - p) * np.exp(-s), 1e12))
    width = np.nan_to_num(np.sqrt(peak / (1 + alpha)), posinf=0)
    stride = np.maximum(np.floor(width / 1.5), 1)
    first = np.maximum(np.rint(peak - np.minimum(18 * stride, 8 * width + 2)), 1)
    needed = np.nan_to_num((peak + 8 * width + 4 + 8 / (1 + alpha) - first) / stride, nan=_TERMS)
    counts = np.ceil(np.clip(needed, 1, _TERMS)).astype(np.uint8)
    top, tables = int((first + stride * counts).max()), None
    if power.shape[1] == 1 and top * len(power) < counts.sum():
        tables = _gamma_parts(np.arange(1, top + 1), (2 - power) / (power - 1))
    corner = np.nonzero(positive)[0] * top * (len(power) > 1) - 1
    sums = np.empty((8, len(y)))
    for count in np.unique(counts):  # rows that need equally many terms, a cacheful at a time
        alike = np.flatnonzero(counts == count)
        for rows in np.array_split(alike, 1 + len(alike) * int(count) // 16_000):
            j = first[rows] + stride[rows] * np.arange(count)[:, None]
            at = j.astype(np.intp) + corner[rows]
            parts = _gamma_parts(j, alpha[rows]) if tables is None else [each.take(at) for each in tables]
            sums[:, rows] = _moments(j, z[rows], z1[rows], slope[rows], *parts)
    log_total, mean, score, variance, covariance, score_variance, g1, g2 = sums
    result[:, positive] = [
        log_total + np.log(stride),
        -(1 + alpha) * mean,
        score,
        -((1 + alpha) ** 2) * variance,
        slope * mean + (1 + alpha) * covariance,
        curvature * g1 + slope**2 * g2 - z2 * mean - score_variance,
    ]
    return result


def _moments(j: Array, z: Array, z1: Array, slope: Array, g: Array, g1: Array, g2: Array) -> list[Array]:
    """log Σ exp(w_j); then, under those weights, the moments of j and ∂w/∂p, and the means of g1 and g2."""
    w = j * z - g
    highest = w.max(axis=0)
    weight = np.exp(w - highest)
    total = weight.sum(axis=0)
    weight /= total
    inner = partial(np.einsum, "jm,jm->m")
    in_power = j * z1 - slope * g1
    mean, score = inner(weight, j), inner(weight, in_power)
    j, in_power = j - mean, in_power - score
    weighted = weight * j
    spreads = [inner(weighted, j), inner(weighted, in_power), inner(weight * in_power, in_power)]
    return [highest + np.log(total), mean, score, *spreads, inner(weight, g1), inner(weight, g2)]


class Tweedie(Family):
    name = "tweedie"
    parameters = (
        Parameter("mean", NON_NEGATIVE, LOG, (LOG,)),
        Parameter("dispersion", POSITIVE, LOG, (LOG,)),
        Parameter("power", Domain("above 1 and below 2", 1, 2), IDENTITY, bounds=(1.01, 1.99)),
    )
    support = NON_NEGATIVE
    collapsed = -np.inf

    def sample(self, rng: np.random.Generator, shape: tuple[int, int], given: Mapping[str, Array]) -> Array:
        mean, dispersion, p = given["mean"], given["dispersion"], given["power"]
        events = rng.poisson(np.minimum(mean ** (2 - p) / (dispersion * (2 - p)), 1e18), shape)
        values: Array = rng.standard_gamma(events * (2 - p) / (p - 1)) * (
            dispersion * (p - 1) * mean ** (p - 1)
        )
        return values

    def terms(self, observed: Observed, eta: Sequence[Array]) -> Terms:
        log_mean, s, p = eta
        u = observed.y * np.exp((1 - p) * log_mean - s)
        v = np.exp((2 - p) * log_mean - s)
        a, b = u / (1 - p), v / (2 - p)
        rate_a, rate_b = 1 / (1 - p) - log_mean, 1 / (2 - p) - log_mean  # ∂ log a/∂p and ∂ log b/∂p
        in_power = a * rate_a - b * rate_b
        bend = a * (rate_a**2 + 1 / (1 - p) ** 2) - b * (rate_b**2 + 1 / (2 - p) ** 2)
        series = _series(observed.y, s, p)
        return Terms(
            a - b + series[0],
            (u - v, b - a + series[1], in_power + series[2]),
            {
                (0, 0): (p - 1) * u + (2 - p) * v,
                (0, 1): u - v,
                (0, 2): (u - v) * log_mean,
                (1, 1): b - a + series[3],
                (1, 2): in_power + series[4],
                (2, 2): series[5] - bend,
            },
        )

    def constant(self, observed: Observed) -> Array:
        constant: Array = -np.log(np.where(observed.y > 0, observed.y, 1))
        return constant

    def expected(self, observed: Observed, eta: Sequence[Array]) -> Mapping[tuple[int, int], Array]:
        # The mean is orthogonal to the rest, whose information the products of their scores estimate.
        mean = {
            (0, 0): np.exp((2 - eta[2]) * eta[0] - eta[1]),
            (0, 1): np.zeros((1, 1)),
            (0, 2): np.zeros((1, 1)),
        }
        return self.terms(observed, eta).products() | mean

    def guess(self, observed: Observed, guide: Guide) -> Sequence[Array]:
        log_mean, held = rough_log_mean(observed, guide), guide.held("power")
        p = np.full((1, 1), 1.5) if held is None else held
        pearson = observed.mean((observed.y - np.exp(log_mean)) ** 2 * np.exp(-p * log_mean))
        return log_mean, np.log(np.maximum(pearson, 1e-12 * observed.mean(np.exp((2 - p) * log_mean)))), p

    def escapes(self, observed: Observed) -> Sequence[Escape]:
        return zeros_escape(observed)
