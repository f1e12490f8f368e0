"""The negative binomial, with variance μ + αμ² where α = 1/size.

ℓ = Σ_{j<y} log(1 + αj) + y log μ − (y + 1/α) log(1 + αμ) − log y!

Working scales: log μ and α. The Poisson is the limit α = 0, which an estimate can reach.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from simstudy.arrays import Array
from simstudy.families.base import Guide, Observed, Parameter, Terms
from simstudy.families.counting import OVERDISPERSIONS, by_recursion, log_rising, rising_term, rough_log_mean
from simstudy.families.domains import Domain
from simstudy.families.links import INVERSE, LOG, Derivatives
from simstudy.families.poisson import MEAN, Counts
from simstudy.families.row import Row, RowFormulas
from simstudy.families.saddle_point import HUGE, negative_binomial_terms
from simstudy.numerics.compiled import Real, formula
from simstudy.numerics.quick_exp import quick_exp, quick_log

_SMALL = 1e-2  # an α below which the derivatives of log(1 + αμ)/α can cancel


@formula
def _scaled_log_by_differences(size: Real, log: Real, damped: Real) -> tuple[Real, Real, Real]:
    """F = log(1 + αμ)/α with its derivatives in α, given 1/α, log(1 + αμ) and μ/(1 + αμ)."""
    value = log * size
    slope = (damped - value) * size
    return value, slope, (damped * damped + 2 * slope) * -size


def _scaled_log_unless_small(alpha: Real, mean: Real, log: Real, damped: Real) -> tuple[Real, Real, Real]:
    return _scaled_log_by_differences(1 / alpha if alpha >= _SMALL else math.nan, log, damped)


def _scaled_log_or_series(alpha: Array, mean: Array, log: Array, damped: Array) -> Derivatives:
    value, slope, curvature = _scaled_log_by_differences(1 / alpha, log, damped)
    if (alpha < _SMALL).any():
        alpha, mean = np.broadcast_arrays(alpha, mean)
        near = (alpha < _SMALL) & (alpha * mean < _SMALL)
        m, u, j = mean[near], -alpha[near] * mean[near], np.arange(7.0, -1, -1)
        value[near] = m * np.polyval(1 / (j + 1), u)
        slope[near] = -m * m * np.polyval((j + 1) / (j + 2), u)
        curvature[near] = m * m * m * np.polyval((j + 1) * (j + 2) / (j + 3), u)
    return value, slope, curvature


_scaled_log = formula(_scaled_log_unless_small, on_arrays=_scaled_log_or_series)


@formula
def _row(y: Real, trials: Real, eta: Real, alpha: Real) -> Row:
    """Without the sum over j."""
    mean = quick_exp(eta)
    total = alpha * mean + 1
    log, shrinkage = quick_log(total), 1 / total
    damped, pull = mean * shrinkage, (y - mean) * shrinkage
    scaled, slope, curvature = _scaled_log(alpha, mean, log, damped)
    cross, weighted = pull * damped, y * damped
    value, information = y * (eta - log) - scaled, damped + alpha * cross
    return Row(value, pull, information, -weighted - slope, cross, curvature - weighted * damped)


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
    formulas = RowFormulas(_row, each_count=rising_term)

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
        y, row = observed.y, _row(observed.y, None, eta[0], eta[1])
        rising, slope, curvature = log_rising(eta[1], y)
        information = {(0, 0): row.information, (0, 1): row.cross, (1, 1): row.second_information - curvature}
        terms = Terms(row.value + rising, (row.score, row.second_score + slope), information)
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
