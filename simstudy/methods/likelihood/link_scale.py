"""An estimate as a monotone function of one linear predictor, which some intervals and tests need."""

import numpy as np

from simstudy.arrays import Array
from simstudy.errors import InputError
from simstudy.inference.monotone import Monotone
from simstudy.methods.likelihood.fitted import Estimated


def monotone_of(estimated: Estimated, needed_by: str) -> Monotone:
    if estimated.dual.path is None:
        raise InputError(
            f"{estimated.expression.place}: {needed_by} needs a monotone function of one parameter, "
            f'such as fit.p or exp(coef.x), but this is "{estimated.expression.text}". '
            "Use wald, profile or bootstrap"
        )
    return estimated.dual.path


def on_link_scale(estimated: Estimated, monotone: Monotone) -> tuple[Array, Array]:
    """The linear predictor in the limit, and its standard error."""
    variance = estimated.uncertainty.variance(monotone.origin.gradient[:, 0])
    value = estimated.without_noise(monotone.origin.settled(), variance)
    return value, np.where(np.isfinite(value), np.sqrt(variance), np.inf)


def from_link_scale(monotone: Monotone, lower: Array, upper: Array) -> tuple[Array, Array]:
    ends = monotone.forward(np.clip(np.column_stack([lower, upper]), *monotone.bounds))
    return ends.min(axis=1), ends.max(axis=1)
