"""Whether a measure differs from a target by more than Monte Carlo error, with multiplicity allowed for.

All the checks that a report could make share one error rate, by Bonferroni's inequality.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from simstudy.arrays import Array

FALSE_CLAIMS = 0.01
FEWEST = 20  # replicates, below which a Monte Carlo SE is itself too uncertain to support a claim
# That of a squared normal error, rounded up. It stands in for the skewness of a measure's terms.
_SKEWNESS = 3


@dataclass(frozen=True)
class MeasureGrid:
    """One measure for one estimand. Every array is (S, M), for S scenarios and M methods, with NaN where
    there is no number.
    """

    value: Array
    mcse: Array
    used: Array
    exact: Array
    finite_only: Array
    dominated: Array

    @property
    def present(self) -> Array:
        return np.asarray(~np.isnan(self.value))

    @property
    def noted(self) -> Array:
        return np.asarray(self.finite_only | self.dominated)

    @property
    def reliable(self) -> Array:
        """Where a value can support a claim."""
        return np.asarray(np.isfinite(self.value) & ~self.noted & (self.used >= FEWEST))

    def only(self, where: Array) -> "MeasureGrid":
        numbers = (np.where(where, each, np.nan) for each in (self.value, self.mcse, self.exact))
        value, mcse, exact = numbers
        return MeasureGrid(
            value, mcse, self.used * where, exact, self.finite_only & where, self.dominated & where
        )


def tail_for(checks: int) -> float:
    """The chance that one check may have of a false claim in one direction."""
    return FALSE_CLAIMS / (2 * max(checks, 1))


def rate_differs(rate: Array | float, trials: Array | float, target: Array | float, tail: float) -> Array:
    """By exact binomial tails, because the usual SE is 0 at a rate of 0 or 1. `trials` need not be whole."""
    count, share = np.round(rate * trials, 6), np.clip(target, 0, 1)
    more = np.where(count > 0, special.betainc(count, trials - count + 1, share), 1)
    fewer = np.where(count < trials, special.betaincc(count + 1, trials - count, share), 1)
    return np.asarray(np.minimum(fewer, more) < tail)


def critical_value(used: Array | float, tail: float) -> Array:
    """The normal quantile z, widened by γ(2z² + 1)/6√R: the Cornish-Fisher term of a studentised mean
    (Hall 1992).
    """
    z = -special.ndtri(tail)
    return np.asarray(z + _SKEWNESS * (2 * z * z + 1) / (6 * np.sqrt(used)))


@np.errstate(all="ignore")
def side(
    values: MeasureGrid, target: Array | float, tail: float, *, rate: bool = False, error: Array | float = 0
) -> Array:
    """(S, M) signs: +1 above the target, −1 below it, and 0 where the data do not say.

    `error` is the target's own SE.
    """
    gap = values.value - target
    if rate:
        return np.where(rate_differs(values.value, values.used, target, tail), np.sign(gap), 0)
    # A spread of 0, or of rounding alone, may only mean that a rare outcome has not come up yet.
    varies = (values.mcse > 1e-9 * abs(gap)) & (abs(gap) > 1e-9 * abs(values.value))
    beyond = abs(gap) > critical_value(values.used, tail) * np.hypot(values.mcse, error)
    return np.where(varies & beyond & (values.used >= FEWEST) & ~values.dominated, np.sign(gap), 0)


def miss_rate(level: float, se_ratio: Array | float = 1, bias: Array | float = 0) -> Array:
    """How often a Wald interval misses, for a normal estimate whose bias is so many of its SDs."""
    reach = special.ndtri((1 + level) / 2) * se_ratio
    return np.asarray(special.ndtr(bias - reach) + special.ndtr(-bias - reach))


def coverage_slack(level: float, truth_error: Array, tail: float) -> Array:
    """How far coverage can move because a simulated truth has an SE of `truth_error` SDs of the estimate."""
    slack = miss_rate(level, bias=-special.ndtri(tail) * truth_error) - miss_rate(level)
    return np.asarray(np.nan_to_num(slack))


def is_null(truths: Array, h0: float, spread: float, error: float) -> bool | None:
    """Whether a hypothesis is true in every replicate, or false in every one. None if it is not known.

    `spread` is that of the estimates, and `error` the SE of a simulated truth.
    """
    # A truth such as 0.3 - (0.1 + 0.2) misses 0 by rounding alone.
    gap, rounding = abs(truths - h0), 1e-12 * abs(h0) + 1e-9 * spread
    if (gap <= rounding).all():
        return True
    return False if (gap > rounding + 4 * error).all() else None
