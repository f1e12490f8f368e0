"""A likelihood curve of `fit`, which is both printed and drawn."""

import math
from dataclasses import dataclass

from simstudy.arrays import Array
from simstudy.numerics.rounding import rounded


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
