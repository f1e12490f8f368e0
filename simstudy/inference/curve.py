"""A likelihood curve of `fit`, which is both printed and drawn."""

import math
from dataclasses import dataclass

import numpy as np

from simstudy.arrays import Array


@dataclass(frozen=True)
class Search:
    """The maximum as another algorithm finds it."""

    name: str
    value: float
    detail: str


@dataclass(frozen=True)
class LikelihoodCurve:
    """The log-likelihood `loglik` at some `values` of an estimand, whose maximum `peak` is at `estimate`.

    `se` comes from the curvature there. `interval` holds the values whose log-likelihood is above `cutoff`.
    `reported` is the method's own kind of interval with its limits, and `at` a value with its log-likelihood.
    `p_value` is that of the likelihood-ratio test of that value.
    """

    method: str
    estimand: str
    values: Array
    loglik: Array
    estimate: float
    peak: float
    se: float
    level: float
    cutoff: float
    interval: tuple[float, float]
    reported: tuple[str, float, float]
    profiled: bool
    penalised: bool
    at: tuple[float, float] | None = None
    searches: tuple[Search, ...] = ()
    p_value: float = math.nan

    @property
    def kind(self) -> str:
        return likelihood_kind(self.penalised, self.profiled)

    @property
    def ratio(self) -> float:
        """The likelihood at `at` over its maximum."""
        return math.exp(self.at[1] - self.peak) if self.at else math.nan

    def between(self, low: float, high: float) -> str:
        return f"{rounded(low, self.se)} to {rounded(high, self.se)}"


def likelihood_kind(penalised: bool, profiled: bool) -> str:
    kind = "profile likelihood" if profiled else "likelihood"
    return f"penalised {kind}" if penalised else kind


def round_values(low: float, high: float, most: int) -> tuple[Array, float]:
    """At most so many multiples of a step between two ends, and that step: 1, 2 or 5 times a power of ten."""
    step = 10.0 ** np.floor(np.log10(2 * (high - low) / most))
    step *= next(size for size in (1, 2, 5, 10) if (high - low) / (size * step) < most)
    return step * np.arange(np.ceil(low / step), np.floor(high / step) + 1), step


def from_log(value: float, digits: int = 3) -> str:
    """e^value as text, however far it lies beyond the range of a float."""
    if not abs(value) > 700 or math.isinf(value):
        return f"{math.exp(value):.{digits}g}"
    power, rest = divmod(value / math.log(10), 1)
    return f"{10**rest:.{digits}g}e{power:+.0f}"


def rounded(value: float, se: float) -> str:
    """Four digits, and more where the standard error is too small for those to show it."""
    if math.isnan(value):
        return ""
    extra = math.log10(abs(value) / se) if 0 < se < abs(value) < math.inf else 0
    digits = min(max(4, 3 + int(extra)), 12)
    return f"{value:.0f}" if 10**digits <= abs(value) < 1e10 else f"{value + 0.0:.{digits}g}"
