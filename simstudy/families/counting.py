"""Numerics that the families of counts share."""

from math import comb

import numpy as np
from scipy import special

from simstudy.arrays import Array
from simstudy.families.base import Escape, Guide, Observed, tabulated
from simstudy.families.links import Derivatives
from simstudy.numerics.compiled import Real, formula
from simstudy.numerics.quick_exp import quick_log

OVERDISPERSIONS = tuple(2.5**power for power in range(-6, 3))  # at which to look for a second maximum
_BERNOULLI_NUMBERS = (1, -1 / 2, 1 / 6, 0, -1 / 30, 0, 1 / 42, 0, -1 / 30)
_GUIDE = 4096  # cells, which outnumber the values of any table. The streams depend on it
_STRIDE = 8  # steps of the recursion between checks for the draws that are done


def log_factorial(counts: Array) -> Array:
    return tabulated(lambda values: special.gammaln(values + 1), counts)


def log_choose(trials: Array, successes: Array) -> Array:
    def direct(y: Array) -> Array:
        choose: Array = log_factorial(trials) - log_factorial(y) - log_factorial(trials - y)
        return choose

    return tabulated(direct, successes) if trials.size == 1 else direct(successes)


def rough_log_mean(observed: Observed, guide: Guide) -> Array:
    """A start for a response that can be 0: regress its logarithm, then match its total."""
    total = observed.total(observed.y)
    mean = np.where(total > 0, total, 0.25) / observed.count
    fitted = guide.regress(np.log(observed.y + 0.1 * mean))
    matched: Array = fitted + np.log(mean / observed.mean(np.exp(fitted)))
    return matched


def zeros_escape(observed: Observed) -> list[Escape]:
    """The likelihood of a zero rises as its mean falls to 0."""
    return [Escape((1,), rising=observed.y > 0, falling=np.ones((1, 1), bool))]


def from_table(rng: np.random.Generator, shape: tuple[int, int], probabilities: Array) -> Array:
    """Draw 0, 1, ... by inverting the distribution function, with a guide table (Chen and Asau 1974).

    Most cells of a fine grid on (0, 1) lie within one value's interval, so one look-up settles them.
    """
    edges = np.cumsum(probabilities)
    edges = edges[:-1] / edges[-1] * _GUIDE
    grid = np.searchsorted(edges, np.arange(_GUIDE + 1), side="right")
    guide = np.where(grid[:-1] == grid[1:], grid[:-1], -1.0)
    cells = rng.integers(0, _GUIDE, shape[0] * shape[1], dtype=np.uint16)
    values = guide.take(cells)
    split = np.flatnonzero(values < 0)
    values[split] = np.searchsorted(edges, cells[split] + rng.random(len(split)), side="right")
    return values.reshape(shape)


def by_recursion(
    rng: np.random.Generator, shape: tuple[int, int], zero: Array, ratio: Array, size: float
) -> Array:
    """Draw small counts by inversion, from P(0) and P(k + 1) = P(k)·ratio·(1 + k/size)/(k + 1).

    That is the negative binomial, and with an infinite size the Poisson.
    """

    def advance(left: Array, mass: Array, ratio: Array, first: int) -> Array:
        steps = np.zeros(len(left), np.uint8)
        for k in range(first, first + _STRIDE):
            left -= mass
            steps += (left > 0).view(np.uint8)
            mass *= ratio
            mass *= (1 + k / size) / (k + 1)
        return steps

    left: Array = rng.random(shape).ravel()
    mass: Array = np.broadcast_to(zero, shape).flatten()
    ratio = np.broadcast_to(ratio, shape).ravel()
    pieces = (slice(start, start + 16_000) for start in range(0, len(left), 16_000))  # each stays in cache
    steps = [advance(left[part], mass[part], ratio[part], 0) for part in pieces]
    counts = np.concatenate(steps).astype(float)
    live: Array = np.arange(len(left))
    k = _STRIDE
    while len(going := np.flatnonzero((left > 0) & (mass > 1e-300))):
        live, left, mass, ratio = (each.take(going) for each in (live, left, mass, ratio))
        counts[live] += advance(left, mass, ratio, k)
        k += _STRIDE
    return counts.reshape(shape)


def trigamma(x: Array) -> Array:
    """ψ′(x) for x > 0, by recurrence and the asymptotic series. SciPy's is ten times slower."""
    total = sum(1 / (x + j) ** 2 for j in range(10))
    r = 1 / (x + 10)
    s = r * r
    series = 1 / 6 - s * (1 / 30 - s * (1 / 42 - s * (1 / 30 - s * (5 / 66 - s * 691 / 2730))))
    result: Array = total + r + s / 2 + r * s * series
    return result


def log_rising(t: Array, m: Array) -> Derivatives:
    """S(t) = Σ_{j<m} log(1 + tj) with S′ and S″, accurate at and near t = 0.

    Where a factor is not positive, S is NaN or −inf.
    """
    top = int(m.max())
    if t.shape[1] == 1 and top <= 8 * m.shape[1] + 32:
        return _rising_by_table(t, m, top)
    if top <= 24 and t.max() < 1e9:
        return _rising_by_terms(t, m, top)
    t, m = np.broadcast_arrays(t, m)
    result = np.empty((3, *t.shape))
    near = (np.abs(t) * m < 0.02) | (m <= 1)
    result[:, near] = _rising_by_series(t[near], m[near])
    result[:, ~near] = _rising_by_gamma(t[~near], m[~near])
    return result[0], result[1], result[2]


@formula
def rising_term(t: Real, j: Real) -> tuple[Real, Real, Real]:
    """log(1 + tj), with two derivatives in t."""
    factor = j * t + 1
    ratio = j / factor
    return quick_log(factor), ratio, -ratio * ratio


def _rising_by_table(t: Array, m: Array, top: int) -> Derivatives:
    table = np.zeros((top + 1, 3, len(t)), t.dtype)
    table[1:, 0], table[1:, 1], table[1:, 2] = rising_term(t[:, 0], np.arange(top, dtype=t.dtype)[:, None])
    if len(t) > 100:
        for count in range(2, top + 1):  # faster than cumsum, which runs down each short column
            table[count] += table[count - 1]
    else:
        np.cumsum(table, axis=0, out=table)
    if len(m) == 1:
        value, slope, curvature = table[m[0].astype(np.intp)].transpose(1, 2, 0)
        return value, slope, curvature
    flat = table.ravel()
    at = m.astype(np.intp) * (3 * len(t)) + np.arange(len(t))[:, None]
    value, slope, curvature = (flat[part * len(t) :].take(at, mode="clip") for part in range(3))
    return value, slope, curvature


def _rising_by_terms(t: Array, m: Array, top: int) -> Derivatives:
    shape = np.broadcast_shapes(t.shape, m.shape)
    product, slope, curvature = np.ones(shape, t.dtype), np.zeros(shape, t.dtype), np.zeros(shape, t.dtype)
    for j in range(1, top):
        count = (m > j) * t.dtype.type(j)
        factor = count * t
        factor += 1
        product *= factor
        ratio = np.divide(count, factor, out=factor)
        slope += ratio
        ratio *= ratio
        curvature -= ratio
    return np.log(np.where(t * (m - 1) > -1, product, m <= 1)), slope, curvature


def _rising_by_series(t: Array, m: Array) -> Derivatives:
    value, slope, curvature = np.zeros((3, len(t)))
    m = np.where(m <= 1, 0, m)
    for power in range(8, 0, -1):
        # Faulhaber's formula for Σ_{j<m} j^power.
        weights = [comb(power + 1, i) * _BERNOULLI_NUMBERS[i] / (power + 1) for i in range(power + 1)]
        total = np.polyval([*weights, 0], m) * (-1) ** (power + 1)
        value = (value + total / power) * t
        slope = slope * t + total
        if power > 1:
            curvature = curvature * t + (power - 1) * total
    return value, slope, curvature


def _rising_by_gamma(t: Array, m: Array) -> Derivatives:
    r = 1 / t
    low = np.where(t > 0, r, 1 - r - m)  # the least of the |r + j|
    low = np.where(low > 0, low, np.nan)
    value = m * np.log(np.abs(t)) + special.gammaln(low + m) - special.gammaln(low)
    first = np.abs(r) * (special.digamma(low + m) - special.digamma(low))
    second = r * r * (trigamma(low) - trigamma(low + m))
    return value, r * (m - first), -r * r * (m - 2 * first + second)
