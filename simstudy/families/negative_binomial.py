"""The negative binomial, with variance μ + αμ² where α = 1/size.

ℓ = Σ_{j<y} log(1 + αj) + y log μ − (y + 1/α) log(1 + αμ) − log y!

Working scales: log μ and α. The Poisson is the limit α = 0, which an estimate can reach.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from simstudy.arrays import Array
from simstudy.families.base import Guide, Observed, Parameter, Terms
from simstudy.families.counting import OVERDISPERSIONS, by_recursion, log_rising, rough_log_mean
from simstudy.families.domains import Domain
from simstudy.families.links import INVERSE, LOG, Derivatives
from simstudy.families.poisson import MEAN, Counts
from simstudy.families.saddle_point import HUGE, negative_binomial_terms


def _scaled_log(alpha: Array, mean: Array, log: Array, damped: Array) -> Derivatives:
    """F = log(1 + αμ)/α with its derivatives in α, given log(1 + αμ) and μ/(1 + αμ)."""
    size = 1 / alpha
    value = log * size
    slope = (damped - value) * size
    curvature = (damped * damped + 2 * slope) * -size
    # Those differences cancel as αμ → 0, which matters only where α itself is small.
    if (alpha < 1e-2).any():
        alpha, mean = np.broadcast_arrays(alpha, mean)
        near = (alpha < 1e-2) & (alpha * mean < 1e-2)
        m, u, j = mean[near], -alpha[near] * mean[near], np.arange(7.0, -1, -1)
        value[near] = m * np.polyval(1 / (j + 1), u)
        slope[near] = -m * m * np.polyval((j + 1) / (j + 2), u)
        curvature[near] = m * m * m * np.polyval((j + 1) * (j + 2) / (j + 3), u)
    return value, slope, curvature


class NegativeBinomial(Counts):
    name = "negative_binomial"
    parameters = (
        MEAN,
        Parameter(
            "size",
            Domain("above 0", 0, closed_above=True),
            INVERSE,
            (LOG,),
            bounds=(0, np.inf),
            probes=OVERDISPERSIONS,
        ),
    )
    keywords_only = True
    levels_off = True

    def sample(self, rng: np.random.Generator, shape: tuple[int, int], given: Mapping[str, Array]) -> Array:
        mean, size = given["mean"], np.minimum(given["size"], 1e300)
        if (
            size.size == 1
            and size.item() <= 1e4
            and mean.mean() <= 15
            and mean.max() <= 200 * min(size.item(), 2)
        ):
            total = mean / size + 1
            return by_recursion(rng, shape, np.exp(-size * np.log(total)), mean / total, size.item())
        rate = rng.standard_gamma(size, shape) * (mean / size)
        return rng.poisson(np.minimum(rate, 1e18)).astype(float)

    def terms(self, observed: Observed, eta: Sequence[Array]) -> Terms:
        y, mean, alpha = observed.y, np.exp(eta[0]), eta[1]
        total = alpha * mean
        total += 1
        log = np.log(total)
        damped = mean / total
        rising, rising_slope, rising_curvature = log_rising(alpha, y)
        scaled, scaled_slope, scaled_curvature = _scaled_log(alpha, mean, log, damped)
        pull = (y - mean) / total
        cross = pull * damped
        weighted = y * damped
        terms = Terms(
            rising + y * (eta[0] - log) - scaled,
            (pull, rising_slope - weighted - scaled_slope),
            {
                (0, 0): damped + alpha * cross,
                (0, 1): cross,
                (1, 1): scaled_curvature - rising_curvature - weighted * damped,
            },
        )
        return terms.replaced(y > HUGE, negative_binomial_terms(y, *eta)) if y.max() > HUGE else terms

    def expected(self, observed: Observed, eta: Sequence[Array]) -> Mapping[tuple[int, int], Array]:
        # The information on α has a closed form only at 0. Elsewhere the squared score estimates it.
        mean, alpha = np.exp(eta[0]), eta[1]
        spread = np.where(alpha == 0, mean * mean / 2, self.terms(observed, eta).score[1] ** 2)
        return {(0, 0): mean / (1 + alpha * mean), (0, 1): np.zeros((1, 1)), (1, 1): spread}

    def guess(self, observed: Observed, guide: Guide) -> Sequence[Array]:
        log_mean = rough_log_mean(observed, guide)
        mean = np.exp(log_mean)
        # Moments, with weights that keep a few large means from deciding.
        weight = 1 / (1 + mean) ** 2
        excess = observed.total(((observed.y - mean) ** 2 - observed.y) * weight)
        return log_mean, np.clip(0.9 * excess / observed.total(mean * mean * weight), 0, 5)
