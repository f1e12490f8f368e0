"""The truncated normal: ℓ = −log σ − z²/2 − log(Φ(b) − Φ(a)) − ½ log 2π.

z, a and b are y, lower and upper, standardised by the parent normal's μ and σ. Working scales: μ, log σ.
Data that are as spread out as an exponential's have no maximum: μ and σ run off together.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import special

from simstudy.arrays import Array
from simstudy.errors import InputError
from simstudy.families.base import Family, Guide, LimitingFamily, Observed, Parameter, Terms
from simstudy.families.domains import EXTENDED_REAL, POSITIVE, REAL
from simstudy.families.links import IDENTITY, LOG
from simstudy.families.normal import Normal

_LOWER = Parameter("lower", EXTENDED_REAL, known=True, default=-np.inf)
_UPPER = Parameter("upper", EXTENDED_REAL, known=True, default=np.inf)


def _mirrored(a: Array, b: Array) -> tuple[Array, Array, Array]:
    """The interval, reflected where need be to lie mostly above 0, and the sign that undoes that."""
    flip = -a > b
    return np.where(flip, -b, a), np.where(flip, -a, b), np.where(flip, -1.0, 1.0)


def standard_moments(a: Array, b: Array) -> tuple[Array, ...]:
    """For a standard normal within (a, b): the log of its mass, E z, E z², Var z, Cov(z, z²), Var z²."""
    a, b, sign = _mirrored(a, b)
    a, b = np.maximum(a, -37), np.minimum(b, 1e30)
    # The mass and the densities are all relative to the density at a, so that far tails do not underflow.
    fall = np.exp((a - b) * (a + b) / 2)
    mass = np.sqrt(np.pi / 2) * (special.erfcx(a / np.sqrt(2)) - fall * special.erfcx(b / np.sqrt(2)))
    m0, m1, m2, m3 = ((a**j - b**j * fall) / mass for j in range(4))
    log_mass = np.log(mass) - a * a / 2 - 0.5 * np.log(2 * np.pi)
    return log_mass, sign * m0, 1 + m1, 1 + m1 - m0 * m0, sign * (m0 + m2 - m0 * m1), 2 + m1 + m3 - m1 * m1


class TruncatedExponential(LimitingFamily):
    """The density proportional to exp(ηy) between lower and upper."""

    name = "truncated exponential"
    parameters = (Parameter("slope", REAL, IDENTITY, (IDENTITY,)), _LOWER, _UPPER)

    def sample(self, rng: np.random.Generator, shape: tuple[int, int], given: Mapping[str, Array]) -> Array:
        raise NotImplementedError

    def standard_moments(self, observed: Observed, slope: Array) -> tuple[Array, Array, Array, Array]:
        """The end where the density is highest; from there, the log-normaliser, the mean and the variance."""
        lower, upper = observed.known["lower"], observed.known["upper"]
        rate, width = np.abs(slope), upper - lower
        u = np.minimum(rate * width, 700)
        flat = u < 1e-3
        normaliser = np.where(flat, np.log(width) - u / 2 + u * u / 24, np.log(-np.expm1(-u) / rate))
        mean = np.where(flat, width * (1 / 2 - u / 12), (1 - u / np.expm1(u)) / rate)
        variance = np.where(
            flat, width**2 * (1 / 12 - u * u / 240), (1 - (u / 2 / np.sinh(u / 2)) ** 2) / rate**2
        )
        return np.where(slope > 0, upper, lower), normaliser, np.where(slope > 0, -mean, mean), variance

    def terms(self, observed: Observed, eta: Sequence[Array]) -> Terms:
        end, normaliser, mean, variance = self.standard_moments(observed, eta[0])
        return Terms(eta[0] * (observed.y - end) - normaliser, (observed.y - end - mean,), {(0, 0): variance})

    def constant(self, observed: Observed) -> Array:
        return np.zeros((1, 1))

    def guess(self, observed: Observed, guide: Guide) -> Sequence[Array]:
        below, above = (observed.mean(observed.y - observed.known[end]) for end in ("lower", "upper"))
        return (-1 / below - 1 / above,)

    def is_supremum(self, observed: Observed, eta: Sequence[Array], offset: Array | None) -> Array:
        # ℓ is concave in (μ/σ², 1/σ²), so the maximum is at 1/σ² = 0 if the score there is not positive.
        end, _, mean, variance = self.standard_moments(observed, eta[0])
        centre = end if offset is None else end - offset
        score = variance + mean**2 - (observed.y - end) ** 2 - 2 * centre * (observed.y - end - mean)
        at_limit: Array = observed.total(score)[:, 0] <= 0
        return at_limit


class TruncatedNormal(Family):
    name = "truncated_normal"
    parameters = (
        Parameter("mean", REAL, IDENTITY, (IDENTITY,)),
        Parameter("sd", POSITIVE, LOG, (LOG,)),
        _LOWER,
        _UPPER,
    )
    limiting_family = TruncatedExponential()

    def check(self, given: Mapping[str, Array]) -> None:
        super().check(given)
        lower, upper = np.broadcast_arrays(given["lower"], given["upper"])
        if (wrong := lower >= upper).any():
            raise InputError(
                f"lower must be below upper, but they are {lower[wrong][0]:g} and {upper[wrong][0]:g}"
            )

    def sample(self, rng: np.random.Generator, shape: tuple[int, int], given: Mapping[str, Array]) -> Array:
        mean, sd, lower, upper = (given[parameter.name] for parameter in self.parameters)
        a, b, sign = _mirrored((lower - mean) / sd, (upper - mean) / sd)
        near, far = special.log_ndtr(-a), special.log_ndtr(-b)
        z = -special.ndtri_exp(near + np.log1p(rng.random(shape) * np.expm1(far - near)))
        values: Array = np.clip(mean + sd * sign * z, lower, upper)
        return values

    def faults(self, observed: Observed) -> list[tuple[Array, str]]:
        outside = (observed.y < observed.known["lower"]) | (observed.y > observed.known["upper"])
        own = [(outside, "the response must be between lower and upper")] if outside.any() else []
        return super().faults(observed) + own

    def _standardised(
        self, observed: Observed, eta: Sequence[Array]
    ) -> tuple[Array, Array, tuple[Array, ...]]:
        precision = np.exp(-eta[1])
        z, a, b = (
            (each - eta[0]) * precision
            for each in (observed.y, observed.known["lower"], observed.known["upper"])
        )
        return precision, z, standard_moments(a, b)

    def terms(self, observed: Observed, eta: Sequence[Array]) -> Terms:
        precision, z, (log_mass, mean, square, variance, cross, spread) = self._standardised(observed, eta)
        first, second = z - mean, z * z - square
        return Terms(
            -eta[1] - z * z / 2 - log_mass,
            (first * precision, second),
            {
                (0, 0): variance * precision**2,
                (0, 1): (2 * first + cross) * precision,
                (1, 1): 2 * second + spread,
            },
        )

    def expected(self, observed: Observed, eta: Sequence[Array]) -> Mapping[tuple[int, int], Array]:
        precision, _, (*_, variance, cross, spread) = self._standardised(observed, eta)
        return {(0, 0): variance * precision**2, (0, 1): cross * precision, (1, 1): spread}

    def constant(self, observed: Observed) -> Array:
        return Normal().constant(observed)

    def guess(self, observed: Observed, guide: Guide) -> Sequence[Array]:
        return Normal().guess(observed, guide)
