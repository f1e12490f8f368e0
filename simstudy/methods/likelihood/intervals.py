"""Confidence intervals in closed form."""

from collections.abc import Callable

import numpy as np
from scipy import special

from simstudy.arrays import Array
from simstudy.families.binomial import trials_of
from simstudy.inference.reference import critical_value
from simstudy.methods.likelihood.estimand import Estimated, from_link_scale

Limits = tuple[Array, Array]


def _around(centre: Array, se: Array, critical: Array) -> Limits:
    finite, margin = np.isfinite(centre), critical * se
    return np.where(finite, centre - margin, -np.inf), np.where(finite, centre + margin, np.inf)


def wald(estimated: Estimated, level: float) -> Limits:
    return _around(estimated.estimate, estimated.se, critical_value(level, estimated.df))


def wald_link(estimated: Estimated, level: float) -> Limits:
    """The Wald interval of the linear predictor, carried to the estimate's scale."""
    monotone, critical = estimated.monotone("wald_link"), critical_value(level, estimated.df)
    return estimated.widened(
        *from_link_scale(monotone, *_around(*estimated.on_link_scale(monotone), critical)), critical
    )


def _wilson(y: Array, n: Array, level: float) -> Limits:
    z = critical_value(level, None)
    centre, margin = (y + z * z / 2) / (n + z * z), z * np.sqrt(y * (n - y) / n + z * z / 4) / (n + z * z)
    return centre - margin, centre + margin


def _agresti_coull(y: Array, n: Array, level: float) -> Limits:
    z = critical_value(level, None)
    p = (y + z * z / 2) / (n + z * z)
    return _around(p, np.sqrt(p * (1 - p) / (n + z * z)), z)


def _clopper_pearson(y: Array, n: Array, level: float) -> Limits:
    return special.betaincinv(y, n - y + 1, (1 - level) / 2), special.betaincinv(
        y + 1, n - y, (1 + level) / 2
    )


def _jeffreys(y: Array, n: Array, level: float) -> Limits:
    lower, upper = (special.betaincinv(y + 0.5, n - y + 0.5, (1 + side * level) / 2) for side in (-1, 1))
    return lower, upper


def _through_last_parameter(estimated: Estimated, ends: Limits, name: str) -> Limits:
    """The estimate's range as the model's last parameter moves between two ends."""
    estimated.monotone(name)
    values = [estimated.at(np.column_stack([estimated.fit.theta[:, :-1], end])).value[:, 0] for end in ends]
    return np.minimum(*values), np.maximum(*values)


def _for_proportion(limits: Callable[[Array, Array, float], Limits]) -> Callable[[Estimated, float], Limits]:
    def interval(estimated: Estimated, level: float) -> Limits:
        model = estimated.fit.model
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
    total: Array = estimated.fit.model.observed.count[:, 0] * np.exp(2 * estimated.fit.theta[:, -1])
    return total


def chi_square(estimated: Estimated, level: float) -> Limits:
    """Exact for a normal variance: e'e/σ² is chi-square with n − p degrees of freedom."""
    df = estimated.uncertainty.df
    lower, upper = (
        0.5 * np.log(sum_of_squares(estimated) / special.chdtri(df, (1 + side * level) / 2))
        for side in (-1, 1)
    )
    return _through_last_parameter(estimated, (lower, upper), "chi_square")


CLOSED_FORMS: dict[str, Callable[[Estimated, float], Limits]] = {
    "wald": wald,
    "t": wald,
    "wald_link": wald_link,
    "wilson": _for_proportion(_wilson),
    "agresti_coull": _for_proportion(_agresti_coull),
    "clopper_pearson": _for_proportion(_clopper_pearson),
    "jeffreys": _for_proportion(_jeffreys),
    "chi_square": chi_square,
}
