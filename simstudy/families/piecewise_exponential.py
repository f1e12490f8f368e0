"""Times whose hazard is constant between breaks, as when a treatment takes effect after a delay."""

from collections.abc import Mapping

import numpy as np

from simstudy.arrays import Array
from simstudy.errors import InputError
from simstudy.families.base import Distribution, Parameter
from simstudy.families.domains import NON_NEGATIVE, POSITIVE


class PiecewiseExponential(Distribution):
    """The hazard is rates[0] until breaks[0], then rates[1], and so on. Drawn by inverting its integral."""

    name = "piecewise_exponential"
    parameters = (Parameter("rates", NON_NEGATIVE, rank=1), Parameter("breaks", NON_NEGATIVE, rank=1))

    def check(self, given: Mapping[str, Array]) -> None:
        super().check(given)
        rates, breaks = given["rates"], given["breaks"]
        if rates.shape[2] != breaks.shape[2] + 1:
            raise InputError(
                f"rates must have one value more than breaks, but they have {rates.shape[2]} and "
                f"{breaks.shape[2]}. The first rate holds from time 0, which is not a break"
            )
        NON_NEGATIVE.require("the time from one break to the next", np.diff(breaks, axis=2))
        POSITIVE.require("the last rate", rates[:, :, -1])

    def sample(self, rng: np.random.Generator, shape: tuple[int, int], given: Mapping[str, Array]) -> Array:
        rates, lengths = given["rates"], np.diff(given["breaks"], axis=2, prepend=0)
        left, time = rng.standard_exponential(shape), np.zeros(shape)  # the hazard still to be met
        for k in range(lengths.shape[2]):
            rate, length = rates[:, :, k], lengths[:, :, k]
            whole = rate * length
            time += np.where(left > whole, length, left / np.where(rate > 0, rate, 1))
            left = np.maximum(left - whole, 0)
        return np.asarray(time + left / rates[:, :, -1])
