"""The Tweedie: a Poisson number of gamma amounts, with variance φμ^p and 1 < p < 2.

ℓ = (y μ^(1−p)/(1 − p) − μ^(2−p)/(2 − p))/φ, and for y > 0 also log Σ_j exp(w_j) − log y, where
w_j = j(α log(y/(p − 1)) − (1 + α) log φ − log(2 − p)) − log j! − log Γ(jα) and α = (2 − p)/(p − 1).
The series, and summing it about its largest term, are from Dunn and Smyth (2005).

Working scales: log μ, log φ and p. The estimate of p is kept between 1.01 and 1.99: towards 1 the
density becomes a comb of spikes, and towards 2 the chance of a zero vanishes.
"""

import copy
from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np
from scipy import special

from simstudy.arrays import Array, pick
from simstudy.families.base import Escape, Family, Guide, Observed, Parameter, Terms
from simstudy.families.counting import rough_log_mean, trigamma, zeros_escape
from simstudy.families.domains import NON_NEGATIVE, POSITIVE, Domain
from simstudy.families.links import IDENTITY, LOG
from simstudy.families.tweedie_spikes import SPIKY_POWERS, spikes

_TERMS = 40  # enough for `_window` to span 8 widths of the bell on each side, where it is below 1e-13
_CACHEFUL = 16_000  # terms

GammaParts = Callable[[Array, Array], list[Array]]  # from the (terms, m) values of j, and their m rows


def _gamma_parts(j: Array, alpha: Array, in_power: bool) -> list[Array]:
    """log j! + log Γ(jα), and with `in_power` its first two derivatives in α."""
    x = j * alpha
    value = special.gammaln(j + 1) + special.gammaln(x)
    return [value, j * special.digamma(x), j * j * trigamma(x)] if in_power else [value]


def _series(y: Array, log_dispersion: Array, power: Array, in_power: bool) -> Array:
    """log Σ exp(w_j) with its score and information in log φ: (3, B, n). They are 0 where y is.

    With `in_power` there follow the score in p, and the information in (log φ, p) and in p.
    """
    shape = np.broadcast_shapes(y.shape, log_dispersion.shape, power.shape)
    positive = np.broadcast_to(y > 0, shape)
    result = np.zeros((6 if in_power else 3, *shape))
    if not positive.any():
        return result
    y, s, p = (
        each[0] if each.size == 1 else np.broadcast_to(each, shape)[positive]
        for each in (y, log_dispersion, power)
    )
    places, log_y, alpha = np.flatnonzero(positive), np.log(y), (2 - p) / (p - 1)
    z, slopes, curvatures = _exponent(log_y, s, p, alpha, in_power)
    window = [np.broadcast_to(each, places.shape) for each in _window(log_y, s, p, alpha)]
    gamma_parts = _gamma_source(power, alpha, places // shape[1], window, in_power)
    sums = _sums(window, gamma_parts, *(np.broadcast_to(each, places.shape) for each in (z, *slopes)))
    sums[0] += np.log(window[1])
    for whole, term in zip(result, _derivatives(sums, alpha, slopes, curvatures), strict=True):
        whole.ravel()[places] = term
    return result


def _exponent(
    log_y: Array, s: Array, p: Array, alpha: Array, in_power: bool
) -> tuple[Array, list[Array], list[Array]]:
    """The z of w_j = jz − log j! − log Γ(jα). With `in_power`, two derivatives of (z, α) in p."""
    log_scaled = log_y - np.log(p - 1) - s
    z = alpha * log_scaled - s - np.log(2 - p)
    if not in_power:
        return z, [], []
    slope, curvature = -1 / (p - 1) ** 2, 2 / (p - 1) ** 3
    z1 = slope * log_scaled - alpha / (p - 1) + 1 / (2 - p)
    z2 = curvature * log_scaled - 2 * slope / (p - 1) + alpha / (p - 1) ** 2 + 1 / (2 - p) ** 2
    return z, [z1, slope], [z2, curvature]


def _gamma_source(
    power: Array, alpha: Array, replicate: Array, window: Sequence[Array], in_power: bool
) -> GammaParts:
    """`_gamma_parts` at some rows' j: from a table for each replicate, where that is less work."""
    first, stride, counts = window
    top = int((first + stride * counts).max())
    if power.shape[1] > 1 or top * len(power) >= counts.sum():
        return lambda j, rows: _gamma_parts(j, pick(alpha, rows), in_power)
    tables = _gamma_parts(np.arange(1, top + 1), (2 - power) / (power - 1), in_power)
    corner = replicate * top - 1 if len(power) > 1 else np.full(1, -1)

    def look_up(j: Array, rows: Array) -> list[Array]:
        at = j.astype(np.intp) + pick(corner, rows)
        return [each.take(at) for each in tables]

    return look_up


def _sums(window: Sequence[Array], gamma_parts: GammaParts, z: Array, *slopes: Array) -> Array:
    """`_moments` of every row. Rows that need equally many terms go together, a cacheful at a time."""
    first, stride, counts = window
    sums = np.empty((8 if slopes else 3, len(z)))
    order = np.argsort(counts, kind="stable")
    for count, alike in enumerate(np.split(order, np.cumsum(np.bincount(counts))[:-1])):
        for rows in np.array_split(alike, 1 + len(alike) * count // _CACHEFUL) if len(alike) else ():
            j = first[rows] + stride[rows] * np.arange(count)[:, None]
            sums[:, rows] = _moments(j, z[rows], gamma_parts(j, rows), [each[rows] for each in slopes])
    return sums


def _derivatives(
    sums: Array, alpha: Array, slopes: Sequence[Array], curvatures: Sequence[Array]
) -> list[Array]:
    """What `_series` returns. The derivatives of log Σ exp(w_j) are moments of those of w_j."""
    log_total, mean, variance, *more = sums
    terms = [log_total, -(1 + alpha) * mean, -((1 + alpha) ** 2) * variance]
    if not more:
        return terms
    (score, covariance, score_variance, g1, g2), (_, slope), (z2, curvature) = more, slopes, curvatures
    mixed = slope * mean + (1 + alpha) * covariance
    return [*terms, score, mixed, curvature * g1 + slope**2 * g2 - z2 * mean - score_variance]


def _window(log_y: Array, s: Array, p: Array, alpha: Array) -> tuple[Array, Array, Array]:
    """The first j that counts, the stride, and how many to take.

    The terms are bell-shaped in j. Where the bell is wide, evenly spaced ones give its sum.
    """
    peak = np.fmax(np.minimum(np.exp((2 - p) * log_y - s) / (2 - p), 1e12), 0)
    width = np.fmax(np.sqrt(peak / (1 + alpha)), 0)
    stride = np.maximum(np.floor(width / 1.5), 1)
    first = np.maximum(np.rint(peak - np.minimum(18 * stride, 8 * width + 2)), 1)
    needed = (peak + 8 * width + 4 + 8 / (1 + alpha) - first) / stride
    return first, stride, np.ceil(np.fmax(np.fmin(needed, _TERMS), 1)).astype(np.uint8)


def _moments(j: Array, z: Array, parts: Sequence[Array], slopes: Sequence[Array]) -> list[Array]:
    """log Σ exp(w_j), and under those weights the mean and variance of j.

    Given ∂z/∂p and ∂α/∂p, also the moments of ∂w/∂p and the means of the gamma terms' derivatives.
    """
    w = j * z
    w -= parts[0]
    highest = w.max(axis=0)
    w -= highest
    weight = np.exp(w, out=w)
    total = weight.sum(axis=0)

    def average(values: Array, weights: Array = weight) -> Array:
        return np.asarray(np.einsum("jm,jm->m", weights, values) / total)

    mean = average(j)
    centred = j - mean
    weighted = weight * centred
    moments = [highest + np.log(total), mean, average(centred, weighted)]
    if slopes:
        in_power = j * slopes[0] - slopes[1] * parts[1]
        in_power -= (score := average(in_power))
        spreads = average(in_power, weighted), average(in_power, weight * in_power)
        moments += [score, *spreads, average(parts[1]), average(parts[2])]
    return moments


class Tweedie(Family):
    name = "tweedie"
    parameters = (
        Parameter("mean", NON_NEGATIVE, LOG, (LOG,)),
        Parameter("dispersion", POSITIVE, LOG, (LOG,)),
        Parameter("power", Domain("above 1 and below 2", 1, 2), IDENTITY, bounds=(1.01, 1.99)),
    )
    support = NON_NEGATIVE
    collapsed = -np.inf
    power_is_held = False

    def holding(self, names: Collection[str]) -> Family:
        held = copy.copy(self)
        held.power_is_held = "power" in names
        return held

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
        series = _series(observed.y, s, p, not self.power_is_held)
        score = [u - v, b - a + series[1], np.zeros((1, 1))]
        information = {(0, 0): (p - 1) * u + (2 - p) * v, (0, 1): score[0], (1, 1): b - a + series[2]}
        if not self.power_is_held:
            rate_a, rate_b = 1 / (1 - p) - log_mean, 1 / (2 - p) - log_mean  # ∂ log a/∂p and ∂ log b/∂p
            in_power = a * rate_a - b * rate_b
            bend = a * (rate_a**2 + 1 / (1 - p) ** 2) - b * (rate_b**2 + 1 / (2 - p) ** 2)
            score[2] = in_power + series[3]
            information |= {
                (0, 2): score[0] * log_mean,
                (1, 2): in_power + series[4],
                (2, 2): series[5] - bend,
            }
        return Terms(a - b + series[0], score, information)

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

    def other_starts(
        self, observed: Observed, found: Callable[[], Sequence[Array]]
    ) -> Sequence[Sequence[Array]]:
        eta, held = found(), self.holding({"power"})
        powers = [eta[2]] if self.power_is_held else [np.full((1, 1), power) for power in SPIKY_POWERS]
        return [(eta[0], each, power) for power in powers for each in spikes(held, observed, eta, power)]

    def escapes(self, observed: Observed) -> Sequence[Escape]:
        return zeros_escape(observed)
