"""Rubin's (1987) rules, with Barnard and Rubin's (1999) degrees of freedom."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from simstudy.arrays import Array
from simstudy.inference.scale import Scale
from simstudy.outcome import Outcome, Status


def pooled(
    copies: Outcome,
    times: int,
    level: float,
    h0: Mapping[str, Array],
    needs_se: Collection[str],
    scales: Sequence[Scale],
) -> Outcome:
    """One outcome from `times` for each data set, with each row pooled on its scale.

    The gravest status among them stands.
    """

    def apart(array: Array) -> Array:
        return array.reshape(len(array), -1, times)

    outcome = Outcome.empty(copies.estimands, copies.size // times)
    numbers = outcome.numbers
    rows = [*zip(scales, copies.numbers["estimate"], copies.numbers["se"], strict=True)]
    estimates = apart(np.array([scale.to(estimate) for scale, estimate, _ in rows]))
    errors = apart(np.array([scale.se_to(estimate, se) for scale, estimate, se in rows]))
    centre = estimates.mean(axis=2)
    for name in ("n_used", "n_parameters"):
        numbers[name][:] = apart(copies.numbers[name]).min(axis=2)
    between = (1 + 1 / times) * estimates.var(axis=2, ddof=1)
    total = (errors**2).mean(axis=2) + between
    spread = np.where(np.isfinite(centre), np.sqrt(total), np.inf)
    complete = apart(copies.extra("df")).mean(axis=2)
    df = outcome.extra("df")
    df[:] = _degrees(np.nan_to_num(between / total), times, complete)
    gravest = apart(copies.status).argmax(axis=2)[:, :, None]
    outcome.texts = list(copies.texts)
    outcome.status[:], outcome.message[:] = (
        np.take_along_axis(apart(each), gravest, axis=2)[:, :, 0] for each in (copies.status, copies.message)
    )
    for row, (name, scale) in enumerate(zip(outcome.estimands, scales, strict=True)):
        numbers["estimate"][row] = estimate = scale.back(centre[row])
        numbers["se"][row] = se = scale.se_back(estimate, spread[row])
        numbers["lower"][row], numbers["upper"][row] = scale.interval(estimate, se, df[row], level)
        if name in h0:
            numbers["p_value"][row] = scale.p_value(estimate, se, df[row], h0[name])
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
