"""Rubin's (1987) rules, with Barnard and Rubin's (1999) degrees of freedom."""

from collections.abc import Collection, Mapping

import numpy as np

from simstudy.arrays import Array
from simstudy.inference.wald import wald_interval, wald_p_value
from simstudy.outcome import Outcome, Status


def pooled(
    copies: Outcome, times: int, level: float, h0: Mapping[str, Array], needs_se: Collection[str]
) -> Outcome:
    """One outcome from `times` for each data set. The gravest status among them stands."""

    def apart(array: Array) -> Array:
        return array.reshape(len(array), -1, times)

    outcome = Outcome.empty(copies.estimands, copies.size // times)
    estimates, numbers = apart(copies.numbers["estimate"]), outcome.numbers
    numbers["estimate"][:] = estimate = estimates.mean(axis=2)
    for name in ("n_used", "n_parameters"):
        numbers[name][:] = apart(copies.numbers[name]).min(axis=2)
    between = (1 + 1 / times) * estimates.var(axis=2, ddof=1)
    total = (apart(copies.numbers["se"]) ** 2).mean(axis=2) + between
    numbers["se"][:] = np.where(np.isfinite(estimate), np.sqrt(total), np.inf)
    complete = apart(copies.extra("df")).mean(axis=2)
    df = outcome.extra("df")
    df[:] = _degrees(np.nan_to_num(between / total), times, complete)
    gravest = apart(copies.status).argmax(axis=2)[:, :, None]
    outcome.texts = list(copies.texts)
    outcome.status[:], outcome.message[:] = (
        np.take_along_axis(apart(each), gravest, axis=2)[:, :, 0] for each in (copies.status, copies.message)
    )
    for row, name in enumerate(outcome.estimands):
        se = numbers["se"][row]
        numbers["lower"][row], numbers["upper"][row] = wald_interval(estimate[row], se, df[row], level)
        if name in h0:
            numbers["p_value"][row] = wald_p_value(estimate[row], se, df[row], h0[name])
        if name in needs_se:
            lacking = np.isnan(se) & ~outcome.failed[row] & (outcome.message[row] == 0)
            outcome.fail(lacking, Status.ERROR, "there is no standard error to pool", row)
    for name in ("estimate", "se", "lower", "upper", "p_value"):
        numbers[name][outcome.failed] = np.nan
    return outcome


def _degrees(share: Array, times: int, complete: Array) -> Array:
    """`share` is λ, the variance's part due to missing data. `complete` is NaN or ∞ for the normal."""
    observed = np.where(
        np.isfinite(complete), (complete + 1) / (complete + 3) * complete * (1 - share), np.inf
    )
    return np.asarray(1 / (share**2 / (times - 1) + 1 / observed))
