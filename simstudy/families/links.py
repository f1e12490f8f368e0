"""Links: the scale on which a parameter is linear in the coefficients."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy import special

from simstudy.arrays import Array
from simstudy.keys import Identity

Derivatives = tuple[Array, Array, Array]  # a function's value, slope and curvature
_FAR_TAIL = 12.0  # beyond this the tail is below 1e-32, and its rounding would show in the curvature


@dataclass(frozen=True)
class Link:
    """η = forward(m) and m = inverse(η), with dm/dη and d²m/dη².

    `log_odds` gives logit(m) as a function of η, where going through m would lose the tails.
    """

    name: str
    forward: Callable[[Array], Array] = field(repr=False, compare=False)
    inverse: Callable[[Array], Array] = field(repr=False, compare=False)
    slope: Callable[[Array], Array] = field(repr=False, compare=False)
    curvature: Callable[[Array], Array] = field(repr=False, compare=False)
    log_odds: Callable[[Array], Derivatives] | None = field(default=None, repr=False, compare=False)

    @property
    def has_units(self) -> bool:
        """Whether a change in η depends on the units of the parameter."""
        return self.name in ("identity", "inverse")

    def __reduce__(self) -> tuple[Callable[[str], "Link"], tuple[str]]:
        return _by_name, (self.name,)

    @property
    def identity(self) -> Identity:
        return Identity("Link", name=self.name)


def _by_name(name: str) -> Link:
    return LINKS[name]


def normal_density(z: Array) -> Array:
    density: Array = np.exp(-0.5 * z * z) / np.sqrt(2 * np.pi)
    return density


def _probit_log_odds(eta: Array) -> Derivatives:
    """From the smaller tail. `outer` is the density over that, and `inner` the density over the rest."""
    size = np.minimum(np.abs(eta), 1e3)
    near = np.minimum(size, _FAR_TAIL)
    tail, density = 0.5 * special.erfc(near * np.sqrt(0.5)), normal_density(near)
    rest = 1 - tail
    value, outer, inner = np.log(rest / tail), density / tail, density / rest
    if (far := size > near).any():  # erfcx does not underflow, but takes five times as long
        scaled = 0.5 * special.erfcx(size[far] * np.sqrt(0.5))
        value[far], outer[far] = 0.5 * size[far] ** 2 - np.log(scaled), 1 / (np.sqrt(2 * np.pi) * scaled)
    slope, sign = outer + inner, np.sign(eta)
    return sign * value, slope, sign * slope * (outer - inner - size)


def _hazard(eta: Array) -> Array:
    hazard: Array = np.exp(np.clip(eta, -700, 12))
    return hazard


def _cloglog_log_odds(eta: Array) -> Derivatives:
    hazard = _hazard(eta)
    p = -np.expm1(-hazard)
    slope = hazard / p
    return np.log(p) + hazard, slope, slope * (1 - slope * np.exp(-hazard))


def _logit_slope(eta: Array) -> Array:
    odds = np.exp(-np.abs(eta))
    slope: Array = odds / (1 + odds) ** 2
    return slope


IDENTITY = Link("identity", lambda m: m, lambda eta: eta, np.ones_like, np.zeros_like)
LOG = Link("log", np.log, np.exp, np.exp, np.exp)
INVERSE = Link("inverse", np.reciprocal, np.reciprocal, lambda eta: -1 / eta**2, lambda eta: 2 / eta**3)
LOGIT = Link(
    "logit", special.logit, special.expit, _logit_slope, lambda eta: -_logit_slope(eta) * np.tanh(eta / 2)
)
PROBIT = Link(
    "probit",
    special.ndtri,
    special.ndtr,
    normal_density,
    lambda eta: -eta * normal_density(eta),
    _probit_log_odds,
)
CLOGLOG = Link(
    "cloglog",
    lambda p: np.log(-np.log1p(-p)),
    lambda eta: -np.expm1(-np.exp(eta)),
    lambda eta: np.exp(np.minimum(eta, 12) - _hazard(eta)),
    lambda eta: np.exp(np.minimum(eta, 12) - _hazard(eta)) * (1 - _hazard(eta)),
    _cloglog_log_odds,
)

LINKS = {link.name: link for link in (IDENTITY, LOG, INVERSE, LOGIT, PROBIT, CLOGLOG)}


def change_scale(eta: Array, source: Link, target: Link) -> Derivatives:
    """target(source⁻¹(η)), with its first two derivatives in η."""
    if target == LOGIT and source.log_odds:
        return source.log_odds(eta)
    value = target.forward(source.inverse(eta))
    stretch = target.slope(value)
    slope = source.slope(eta) / stretch
    return value, slope, (source.curvature(eta) - target.curvature(value) * slope**2) / stretch
