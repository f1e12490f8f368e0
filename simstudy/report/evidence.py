"""Whether a measure differs from a target by more than Monte Carlo error, with multiplicity allowed for.

All the checks that a report could make share one error rate, by Bonferroni's inequality. Each function
gives (S, M) signs: +1 above the target, −1 below it, and 0 where the data do not say.
"""

import numpy as np
from scipy import special

from simstudy.arrays import Array
from simstudy.measures.performance import RATES
from simstudy.report.contents import Contents, Values

FALSE_CLAIMS = 0.01
FEWEST = 20
# That of a squared normal error, rounded up. It stands in for the skewness of a measure's terms.
_SKEWNESS = 3


def side(
    contents: Contents,
    measure: str,
    values: Values,
    target: Array | float,
    error: Array | float = 0,
    checks: int = 0,
) -> Array:
    """`error` is the target's own SE. `checks` share the error rate; the default is all the report's."""
    tail = FALSE_CLAIMS / (2 * max(checks or contents.checks, 1))
    with np.errstate(all="ignore"):
        beyond = _binomial(values, target, tail) if measure in RATES else _normal(values, target, error, tail)
        return np.where(beyond, np.sign(values.value - target), 0)


def _binomial(values: Values, target: Array | float, tail: float) -> Array:
    """Exact tails, because the usual SE is 0 at a rate of 0 or 1."""
    count, share = np.nan_to_num(values.value * values.used).round(), np.clip(target, 0, 1)
    fewer, more = special.bdtr(count, values.used, share), special.bdtrc(count - 1, values.used, share)
    return np.asarray(values.present & (np.minimum(fewer, more) < tail))


def _normal(values: Values, target: Array | float, error: Array | float, tail: float) -> Array:
    """The quantile z is widened by γ(2z² + 1)/6√R, the Cornish-Fisher term of a studentised mean."""
    z = -special.ndtri(tail)
    critical = z + _SKEWNESS * (2 * z * z + 1) / (6 * np.sqrt(values.used))
    gap = abs(values.value - target)
    # A spread of 0, or of rounding alone, may only mean that a rare outcome has not come up yet.
    varies = values.mcse > 1e-9 * gap
    sound = varies & (values.used >= FEWEST) & ~values.dominated & (gap > 1e-9 * abs(values.value))
    return np.asarray(sound & (gap > critical * np.hypot(values.mcse, error)))


def disagrees(contents: Contents, estimand: str, measure: str) -> Array:
    """(S, M) marks of the values that differ from their exact ones."""
    values = contents.summary(estimand, measure)
    # For a discrete estimate these two jump with the smallest change in the replicates.
    if measure in ("median_bias", "bias_eliminated_coverage") or np.isnan(values.exact).all():
        return np.zeros_like(values.present)
    error = contents.truth_error(estimand)[:, None] if measure == "bias" else 0
    return np.asarray(side(contents, measure, values, values.exact, error) != 0)
