"""Evidence from several scenarios at once: means and contrasts of a measure, with their Monte Carlo SEs.

Scenarios are not independent. A column that no changed factor touches has the same random numbers in all of
them, and methods share whole data sets. So the replicates are dealt into batches (Schmeiser 1982), and each
value's error is given a direction: its batches' residuals, scaled to length 1. The inner product of two
directions estimates the correlation of two errors.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from simstudy.arrays import Array
from simstudy.measures.evidence import critical_value, rate_differs
from simstudy.measures.rows import Rows
from simstudy.measures.terms import missed, significant, succeeded

BATCHES = 64  # a t quantile on 63 degrees of freedom is within 10% of the normal one, even at 1e-6
COLUMNS = ("replicate", "truth", "estimate", "lower", "upper", "p_value")
# The measures whose errors have a direction, with its place among those of `directions`.
DIRECTED = {"mean": 0, "bias": 0, "mse": 1, "rmse": 1, "coverage": 2, "rejection": 3}


def _direction(terms: Array, counted: Array, batch: Array) -> Array:
    """0 where the terms do not vary."""
    terms = terms[counted].astype(float)
    if not len(terms) or not 0 < np.ptp(terms) < np.inf:
        return np.zeros(BATCHES)
    sums = np.bincount(batch[counted], (terms - terms.mean()) / np.ptp(terms), BATCHES)
    return np.asarray(sums / (np.linalg.norm(sums) or 1))


@np.errstate(all="ignore")
def directions(rows: Rows, level: float) -> Array:
    """(4, BATCHES): of the error, its square, the misses and the rejections."""
    batch, errors = rows["replicate"] % BATCHES, rows["estimate"] - np.nan_to_num(rows["truth"])
    finite = succeeded(rows) & np.isfinite(errors)
    error, square = _direction(errors, finite, batch), _direction(errors**2, finite, batch)
    covers = ~missed(rows)
    covered = _direction(covers, succeeded(rows) & ~np.isnan(rows["upper"] - rows["lower"]), batch)
    rejected = _direction(
        significant(rows["p_value"], level), succeeded(rows) & ~np.isnan(rows["p_value"]), batch
    )
    # Where nothing has missed, squared errors stand in: for normal errors they are the more correlated.
    return np.array(
        [error, square, covered if covered.any() else -square, rejected if rejected.any() else square]
    )


@dataclass(frozen=True)
class Series:
    """K values of a measure. `direction` is (K, BATCHES), and 0 for a value whose direction is unknown."""

    value: Array
    mcse: Array
    used: Array
    direction: Array

    def take(self, index: Array) -> "Series":
        return Series(self.value[index], self.mcse[index], self.used[index], self.direction[index])

    def scored(self, score: Callable[[Array], tuple[Array, Array]]) -> "Series":
        """A function of each value, by the delta method. `score` gives the function and its derivative."""
        value, slope = score(self.value)
        signs = np.where(slope < 0, -1, 1)[:, None]
        return Series(value, self.mcse * abs(slope), self.used, signs * self.direction)

    def _se(self, errors: Array) -> float:
        """Of a sum whose terms have these signed SEs. Those without a direction are taken at their worst."""
        known = self.direction.any(axis=1)
        return float(np.linalg.norm(errors @ self.direction) + abs(errors[~known]).sum())

    def _widening(self, tail: float) -> float:
        """t over z, for an SE that comes from so few batches."""
        return float(special.stdtrit(min(BATCHES, self.used.max()) - 1, tail) / special.ndtri(tail))

    def side(self, weights: Array, target: float, tail: float, error: float = 0) -> int:
        """+1 or −1 if the weighted sum is above or below the target beyond Monte Carlo error, else 0."""
        errors, gap = weights * self.mcse, float(weights @ self.value) - target
        se = self._se(errors) * self._widening(tail)
        if not (np.isfinite(se) and errors.any() and abs(gap) > 1e-9 * abs(weights * self.value).sum()):
            return 0
        # Values that share their random numbers are no nearer to normal than one of them.
        apart = float(np.linalg.norm(errors))
        independent = (apart / float(abs(errors).max()) * apart / float(max(se, apart))) ** 2
        critical = critical_value(self.used.min() * max(float(independent), 1.0), tail)
        return int(np.sign(gap)) * bool(abs(gap) > critical * np.hypot(se, error))

    def mean_side(self, target: float, tail: float, error: float = 0) -> int:
        return self.side(np.full(len(self.value), 1 / len(self.value)), target, tail, error)

    def rate_side(self, target: float, tail: float) -> int:
        """For the mean of rates, by binomial tails at their effective size (Korn and Graubard 1998)."""
        errors = 1 / np.sqrt(self.used) / len(self.used)
        trials = 1 / max(self._se(errors) * self._widening(tail), float(np.linalg.norm(errors))) ** 2
        rate = float(self.value.mean())
        return int(np.sign(rate - target)) * bool(rate_differs(rate, trials, target, tail))


def difference(first: Series, second: Series, tail: float) -> int:
    """The side of the first's mean from the second's, which has as many values."""
    if not (first.mcse.any() or second.mcse.any()):  # two constants
        ours, theirs = first.value.mean(), second.value.mean()
        return 0 if np.isclose(ours, theirs, rtol=1e-9, atol=0) else int(np.sign(ours - theirs))
    both = Series(*map(np.concatenate, zip(vars(first).values(), vars(second).values(), strict=True)))
    return both.side(np.repeat([1, -1], len(first.value)) / len(first.value), 0, tail)
