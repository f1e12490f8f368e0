"""An estimate as a monotone function of one linear predictor, which some intervals and tests need."""

import numpy as np

from simstudy.arrays import Array
from simstudy.errors import InputError
from simstudy.inference.estimate import Estimate, F
from simstudy.inference.monotone import Monotone
from simstudy.inference.wald import Limits, wald_interval, wald_p_value


def monotone_of(
    estimated: Estimate[F], needed_by: str, others: str = "wald, profile or bootstrap"
) -> Monotone:
    if estimated.dual.path is None:
        raise InputError(
            f"{estimated.expression.place}: {needed_by} needs a monotone function of one parameter, "
            f'such as fit.p or exp(coef.x), but this is "{estimated.expression.text}". '
            f"Use {others}"
        )
    return estimated.dual.path


def on_link_scale(estimated: Estimate[F], monotone: Monotone) -> tuple[Array, Array]:
    """The linear predictor in the limit, and its standard error."""
    variance = estimated.uncertainty.variance(monotone.origin.gradient[:, 0])
    if estimated.through_steps is not None:  # which change the variance by the same factor on any scale
        known = estimated.uncertainty.variance(estimated.gradient)
        variance = variance * np.where(known > 0, estimated.variance / known, 1)
    value = estimated.without_noise(monotone.origin.settled(), variance)
    return value, np.where(np.isfinite(value), np.sqrt(variance), np.inf)


def from_link_scale(monotone: Monotone, lower: Array, upper: Array) -> tuple[Array, Array]:
    ends = monotone.forward(np.clip(np.column_stack([lower, upper]), *monotone.bounds))
    return ends.min(axis=1), ends.max(axis=1)


def wald_link(estimated: Estimate[F], level: float) -> Limits:
    """The Wald interval of the linear predictor, carried to the estimate's scale."""
    monotone = monotone_of(estimated, "wald_link")
    return from_link_scale(monotone, *wald_interval(*on_link_scale(estimated, monotone), estimated.df, level))


def wald_link_p_value(estimated: Estimate[F], h0: Array) -> Array:
    monotone = monotone_of(estimated, "wald_link")
    return wald_p_value(
        *on_link_scale(estimated, monotone), estimated.df, monotone.backward(h0[:, None])[:, 0]
    )
