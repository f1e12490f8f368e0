"""The sample size at which a test reaches a power, read off a simulated power curve."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from simstudy.arrays import Array


class SampleSize(NamedTuple):
    """`side` is −1 if the smallest size simulated has the power already, and +1 if the largest lacks it.
    `size` is then that one, and has no error.
    """

    size: float
    mcse: float
    side: int

    @property
    def rounded_up(self) -> int:
        return math.ceil(self.size - 1e-9)  # √n is squared again, which can overshoot a whole number


def sample_size(sizes: Array, powers: Array, replicates: Array, target: float) -> SampleSize:
    """Where the curve rises to the target for the last time. `sizes` are in increasing order.

    Between two sizes, the probit of the power is taken as linear in √n, as it is for a z test. The SE is the
    delta method's.
    """
    short = np.flatnonzero(powers < target)
    if not len(short) or short[-1] == len(sizes) - 1:
        return SampleSize(float(sizes[-1 if len(short) else 0]), math.nan, 1 if len(short) else -1)
    pair = [short[-1], short[-1] + 1]
    count, roots = replicates[pair], np.sqrt(sizes[pair])
    rates = np.clip(powers[pair], 0.5 / count, 1 - 0.5 / count)  # 0 and 1 have no probit
    probits = special.ndtri(rates)
    rise = max(probits[1] - probits[0], 1e-9)
    share = min(max((special.ndtri(target) - probits[0]) / rise, 0), 1)
    root = roots[0] + share * (roots[1] - roots[0])
    errors = np.sqrt(2 * np.pi * rates * (1 - rates) / count) * np.exp(probits**2 / 2)
    spread = math.hypot((1 - share) * errors[0], share * errors[1]) / rise
    return SampleSize(float(root**2), float(2 * root * (roots[1] - roots[0]) * spread), 0)
