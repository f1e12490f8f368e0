"""The gamma, with variance μ²/k: ℓ = k log(ky/μ) − ky/μ − log Γ(k) − log y. Working scales: log μ, log k."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import special

from simstudy.arrays import Array
from simstudy.families.base import Family, Guide, Observed, Parameter, Terms
from simstudy.families.counting import trigamma
from simstudy.families.domains import POSITIVE
from simstudy.families.links import IDENTITY, INVERSE, LOG, Derivatives
from simstudy.families.normal import residual_variance
from simstudy.keys import Identity


def _normaliser(k: Array) -> Derivatives:
    """k log k − k − log Γ(k), and its derivatives in log k. Stirling's series avoids cancellation."""
    r = 1 / k
    slope = k * (np.log(k) - special.digamma(k))
    direct = k * np.log(k) - k - special.gammaln(k), slope, slope + k * (1 - k * trigamma(k))
    series = (
        0.5 * np.log(k / (2 * np.pi)) - r / 12 + r**3 / 360,
        0.5 + r / 12 - r**3 / 120,
        r**3 / 40 - r / 12,
    )
    value, slope, curvature = (np.where(k > 500, far, near) for far, near in zip(series, direct, strict=True))
    return value, slope, curvature


class Gamma(Family):
    name = "gamma"
    parameters: tuple[Parameter, ...] = (
        Parameter("mean", POSITIVE, LOG, (LOG, IDENTITY, INVERSE)),
        Parameter("shape", POSITIVE, LOG, (LOG,)),
    )
    keywords_only = True
    support = POSITIVE
    estimators = ("ml", "quasi")

    def for_quasi(self) -> Family:
        return _QuasiGamma()

    def sample(self, rng: np.random.Generator, shape: tuple[int, int], given: Mapping[str, Array]) -> Array:
        values = rng.standard_gamma(given["shape"], shape) * (given["mean"] / given["shape"])
        return np.maximum(values, np.finfo(float).tiny)  # a small shape can underflow to 0

    def response(self, y: Array, levels: int | None) -> Array:
        logs: Array = np.log(y)
        return logs

    def terms(self, observed: Observed, eta: Sequence[Array]) -> Terms:
        k = np.exp(eta[1])
        log_ratio = observed.y - eta[0]
        pull = k * np.expm1(log_ratio)
        fit = k * log_ratio - pull
        value, slope, curvature = _normaliser(k)
        information = {(0, 0): pull + k, (0, 1): -pull, (1, 1): -curvature - fit}
        return Terms(fit + value, (pull, fit + slope), information)

    def constant(self, observed: Observed) -> Array:
        return -observed.y

    def expected(self, observed: Observed, eta: Sequence[Array]) -> Mapping[tuple[int, int], Array]:
        k = np.exp(eta[1])
        _, slope, curvature = _normaliser(k)
        return {(0, 0): k, (0, 1): np.zeros((1, 1)), (1, 1): slope - curvature}

    def guess(self, observed: Observed, guide: Guide) -> Sequence[Array]:
        fitted = guide.regress(observed.y)
        exact = residual_variance(observed, observed.y, fitted, guide) == 0
        log_ratio = observed.y - fitted
        shift = np.log1p(observed.mean(np.expm1(log_ratio)))
        # log k − ψ(k) equals this gap at the maximum; Thom's (1958) approximation solves that.
        gap = np.maximum(shift - observed.mean(log_ratio), 1e-30)
        k = (1 + np.sqrt(1 + 4 * gap / 3)) / (4 * gap)
        return fitted + shift, np.where(exact, np.inf, np.log(k))


class _QuasiGamma(Gamma):
    """A mean, and a variance in proportion to its square: the likelihood at shape 1 (Wedderburn, 1974)."""

    parameters = Gamma.parameters[:1]
    drawable = False

    @property
    def identity(self) -> object:
        return Identity("quasi_gamma")

    def terms(self, observed: Observed, eta: Sequence[Array]) -> Terms:
        log_ratio = observed.y - eta[0]
        pull = np.expm1(log_ratio)
        return Terms(log_ratio - pull, (pull,), {(0, 0): pull + 1})

    def expected(self, observed: Observed, eta: Sequence[Array]) -> Mapping[tuple[int, int], Array]:
        return {(0, 0): np.ones((1, 1))}

    def guess(self, observed: Observed, guide: Guide) -> Sequence[Array]:
        return super().guess(observed, guide)[:1]
