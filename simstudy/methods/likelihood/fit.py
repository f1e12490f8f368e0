"""A model at its maximum."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simstudy.arrays import Array, Index
from simstudy.methods.likelihood.model import Model
from simstudy.numerics.linear_algebra import diagonal_of
from simstudy.numerics.newton import Maximum, Space
from simstudy.numerics.recession_cone import Limit
from simstudy.outcome import Status


@dataclass(frozen=True)
class Fit:
    """`peak` (B,) is the objective at the maximum, and `covariance` the inverse observed information.

    Where some coefficients run off, `limit` says how, `theta` holds the finite part, and `remaining`
    is the model without the rows that are then fitted perfectly.
    """

    model: Model
    remaining: Model
    theta: Array
    covariance: Array
    peak: Array
    status: Array
    limit: Limit | None = None

    @property
    def succeeded(self) -> Array:
        return self.status < Status.NOT_CONVERGED

    @cached_property
    def noise(self) -> Array:
        """(B, P): how far rounding, and the end of the search, may have left θ from the maximum.

        The last step leaves 1e-13 standard errors, and the worst conditioning that is allowed about 1e-12.
        """
        noise: Array = 1e-11 * np.sqrt(np.abs(diagonal_of(self.covariance)))
        if len(exact := np.flatnonzero(np.isinf(self.peak))):
            noise[exact] = self.rounding(exact)
        return noise

    def rounding(self, chosen: Array) -> Array:
        """What is left of that where the chosen fits have no variance: some thousands of roundings."""
        return 1e-12 * self.remaining.take(chosen).sizes(self.theta[chosen])

    def take(self, index: Index) -> "Fit":
        arrays = (each[index] for each in (self.theta, self.covariance, self.peak, self.status))
        theta, covariance, peak, status = arrays
        limit = self.limit and self.limit.take(index)
        return Fit(self.model.take(index), self.remaining.take(index), theta, covariance, peak, status, limit)


def status_of(best: Maximum, space: Space) -> Array:
    status = np.zeros(len(best.value), np.int8)
    if np.isfinite([space.lower, space.upper]).any():
        status[space.at_bound(best.theta).any(axis=1)] = Status.BOUNDARY
    status[~best.definite] = Status.SINGULAR
    status[~best.stationary] = Status.NOT_CONVERGED
    return status
