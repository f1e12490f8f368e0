"""A likelihood's confidence intervals. Those for one proportion are as in Brown, Cai and DasGupta (2001)."""

from collections.abc import Callable

import numpy as np
from scipy import special

from simstudy.arrays import Array
from simstudy.families.binomial import trials_of
from simstudy.inference.estimate import Estimate
from simstudy.inference.link_scale import monotone_of, wald_link
from simstudy.inference.reference import critical_value
from simstudy.inference.wald import Limits, around
from simstudy.methods.likelihood.fitted import Estimated
from simstudy.methods.likelihood.profile_interval import profile_interval
from simstudy.methods.likelihood.quantity import quantity


def _wilson(y: Array, n: Array, level: float) -> Limits:
    z = critical_value(level, None)
    centre, margin = (y + z * z / 2) / (n + z * z), z * np.sqrt(y * (n - y) / n + z * z / 4) / (n + z * z)
    return centre - margin, centre + margin


def _agresti_coull(y: Array, n: Array, level: float) -> Limits:
    z = critical_value(level, None)
    p = (y + z * z / 2) / (n + z * z)
    return around(p, np.sqrt(p * (1 - p) / (n + z * z)), z)


def _clopper_pearson(y: Array, n: Array, level: float) -> Limits:
    lower = special.betaincinv(y, n - y + 1, (1 - level) / 2)
    return lower, special.betaincinv(y + 1, n - y, (1 + level) / 2)


def _jeffreys(y: Array, n: Array, level: float) -> Limits:
    lower, upper = (special.betaincinv(y + 0.5, n - y + 0.5, (1 + side * level) / 2) for side in (-1, 1))
    return lower, upper


def _through_last_parameter(estimated: Estimated, ends: Limits, name: str) -> Limits:
    """The estimate's range as the model's last parameter moves between two ends."""
    monotone_of(estimated, name)
    fitted = estimated.fitted
    thetas = (np.column_stack([fitted.fit.theta[:, :-1], end]) for end in ends)
    values = [quantity(estimated.expression, fitted.problem, theta).value[:, 0] for theta in thetas]
    return np.minimum(*values), np.maximum(*values)


def _for_proportion(limits: Callable[[Array, Array, float], Limits]) -> Callable[[Estimated, float], Limits]:
    def interval(estimated: Estimated, level: float) -> Limits:
        model = estimated.fitted.fit.model
        y, n = np.broadcast_arrays(
            *(model.observed.total(each)[:, 0] for each in (model.observed.y, trials_of(model.observed)))
        )
        lower, upper = limits(y, n, level)
        ends = np.where(y == 0, 0, np.maximum(lower, 0)), np.where(y == n, 1, np.minimum(upper, 1))
        forward = model.predictors[0].link.forward
        lower, upper = (np.broadcast_to(forward(end), model.size) for end in ends)
        return _through_last_parameter(estimated, (lower, upper), "an interval for one proportion")

    return interval


def sum_of_squares(estimated: Estimated) -> Array:
    fit = estimated.fitted.fit
    return np.asarray(fit.model.observed.count[:, 0] * np.exp(2 * fit.theta[:, -1]))


def chi_square(estimated: Estimated, level: float) -> Limits:
    """Exact for a normal variance: e'e/σ² is chi-square with n − p degrees of freedom."""
    df = estimated.fitted.residual_df
    lower, upper = (
        0.5 * np.log(sum_of_squares(estimated) / special.chdtri(df, (1 + side * level) / 2))
        for side in (-1, 1)
    )
    return _through_last_parameter(estimated, (lower, upper), "chi_square")


PROPORTION_INTERVALS = {
    "wilson": _for_proportion(_wilson),
    "agresti_coull": _for_proportion(_agresti_coull),
    "clopper_pearson": _for_proportion(_clopper_pearson),
    "jeffreys": _for_proportion(_jeffreys),
}
INTERVALS: dict[str, Callable[[Estimated, float], Limits]] = {
    "wald": Estimate.wald_interval,
    "t": Estimate.wald_interval,
    "wald_link": wald_link,
    "profile": profile_interval,
    **PROPORTION_INTERVALS,
    "chi_square": chi_square,
}
