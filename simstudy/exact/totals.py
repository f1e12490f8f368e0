"""The distribution of the total of independent binomial or Poisson counts."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from simstudy.arrays import Array

# By Bernstein's inequality, a total beyond z·sd + z²/3 from its mean has a chance below exp(−z²/2) = 3e-18.
_Z = 9


@dataclass(frozen=True)
class Total:
    """The sum of `rows` counts: binomial with `trials` each, or Poisson if that is infinite.

    A `rate` (G,) is p for the binomial and a row's mean for the Poisson, at each of G points.
    """

    rows: int
    trials: float

    @property
    def most(self) -> float:
        return self.rows * self.trials

    def window(self, rate: Array) -> tuple[Array, Array]:
        """The lowest and highest totals whose chance is not negligible."""
        poisson = np.isinf(self.trials)
        mean = rate * (self.rows if poisson else self.most)
        reach = _Z * np.sqrt(mean if poisson else mean * (1 - rate)) + _Z**2 / 3
        return np.maximum(np.floor(mean - reach), 0), np.minimum(np.ceil(mean + reach), self.most)

    def distribution(self, rate: Array) -> tuple[Array, Array, Array]:
        """Each point's totals, their probabilities, and which of them end a tail that was cut: all (G, W).

        A window narrower than W is padded with its last total, at probability 0.
        """
        low, high = (end[:, None] for end in self.window(rate))
        padded = low + np.arange((high - low).max() + 1)
        totals, rate = np.minimum(padded, high), rate[:, None]
        if np.isinf(self.trials):
            ratio, kernel = 1 / np.maximum(totals, 1), special.xlogy(totals, rate * self.rows)
        else:
            ratio = (self.most - totals + 1) / np.maximum(totals, 1)
            kernel = special.xlogy(totals, rate) + special.xlog1py(self.most - totals, -rate)
        # Ratios of neighbouring coefficients keep the digits that differences of huge log-factorials lose.
        log_mass = np.where(padded > high, -np.inf, kernel + np.log(ratio).cumsum(axis=1))
        cut = (padded == low) & (low > 0) | (padded == high) & (high < self.most)
        return totals, special.softmax(log_mass, axis=1), cut
