"""One method's values of one measure against their target: scenario by scenario, and pooled."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from simstudy.arrays import Array
from simstudy.measures.evidence import FEWEST, MeasureGrid, coverage_slack, miss_rate, side, tail_for
from simstudy.measures.pooling import Series, difference

_POOLED = ("bias", "coverage", "rejection")
_BOUND_ERROR = 0.005  # relative, of a Cramér-Rao bound that is averaged over covariates


@dataclass(frozen=True)
class Departure:
    """A measure above or below its target. `where` marks the scenarios that show it, one by one or, if
    `pooled` names them, only together.
    """

    high: bool
    where: Array
    pooled: str = ""


@dataclass(frozen=True)
class Evidence(MeasureGrid):
    """One method's column of a grid, so its arrays are (S,).

    `tail` is the chance that one check may have of a false claim. `truth_error` is the SE of a simulated
    truth, and `spread` the empirical SE. `directions` reads those of `pooling` from the replicates.
    """

    measure: str
    is_rate: bool
    target: float | None
    tail: float
    truth_error: Array
    spread: Array
    directions: Callable[[], Array]

    @property
    def ends(self) -> tuple[int, int]:
        """The scenarios with the lowest value and with the highest."""
        return int(np.nanargmin(self.value)), int(np.nanargmax(self.value))

    def series(self, among: Array) -> Series:
        # A rate of 0 or 1 has an SE of 0, but one more replicate could move it.
        mcse = np.maximum(self.mcse, self.is_rate / np.maximum(self.used, 1))
        return Series(self.value, mcse, self.used, self.directions()).take(among)

    def mean(self, among: Array) -> tuple[float, float]:
        """With the SE that it would have if the scenarios were independent."""
        mcse = self.mcse[among]
        return self.value[among].mean(), float(np.linalg.norm(mcse)) / len(mcse)

    def _limits(self, tail: float) -> tuple[Array, Array]:
        """The least and the most that a method on target could show. A simulated truth moves coverage."""
        assert self.target is not None
        slack = np.zeros(len(self.value))
        if self.measure == "coverage":
            slack = coverage_slack(self.target, self.truth_error / self.spread, tail)
        return self.target - slack, self.target + slack

    def side(self, tail: float = 0) -> Array:
        """Of the target, in each scenario. A moment of the finite estimates alone supports no claim."""
        tail, error = tail or self.tail, self.truth_error if self.measure.endswith("bias") else 0
        low, high = (side(self, limit, tail, rate=self.is_rate, error=error) for limit in self._limits(tail))
        return np.where(self.noted, 0, (high > 0) * 1 - (low < 0))

    def pooled_side(self, among: Array, tail: float = 0) -> int:
        """Of the target, for the mean over some scenarios."""
        if among.sum() < 2 or self.measure not in _POOLED:
            return 0
        pool, tail = self.series(among), tail or self.tail
        if not self.is_rate:
            return pool.mean_side(0, tail, self.truth_error[among].mean())
        low, high = (limit[among].mean() for limit in self._limits(tail))
        sign = 1 if pool.value.mean() > high else -1
        return sign * (pool.rate_side(high if sign > 0 else low, tail) == sign)

    def departures(self, pools: Iterable[tuple[str, Array]]) -> list[Departure]:
        """One for each direction that some scenario shows, or else that one of the named `pools` does."""
        signs = self.side()
        found = {sign: Departure(sign > 0, signs == sign) for sign in (-1, 1) if (signs == sign).any()}
        for name, among in pools if len(found) < 2 else ():
            if sign := self.pooled_side(among):
                found.setdefault(sign, Departure(sign > 0, among, name))
        return [found[sign] for sign in sorted(found)]

    @property
    def could_depart(self) -> bool:
        """Whether every scenario could show a departure. One that is noted, or has no spread, could not."""
        return bool((self.reliable & ((self.mcse > 0) | (self.value == 0)))[self.present].all())

    @property
    def is_on_target(self) -> bool:
        """This is a sharper check than the one that a claim must fail: it allows for this method's scenarios
        alone. Between the two, the question is left open, unless the exact values answer it.
        """
        among = self.present
        if (abs(self.exact - self.target) <= 1e-6 * self.mcse)[among].all():
            return True
        if (self.used[among] < FEWEST).any():
            return False
        return not (self.side(tail_for(int(among.sum()))).any() or self.pooled_side(among, tail_for(1)))

    def effect(self, codes: Array, lines: Sequence[Array]) -> tuple[float, list[Array]] | None:
        """How far apart a factor's extreme levels are, and their scenarios, if they differ beyond error.

        `codes` are its levels. Each of the `lines` has the scenarios that differ in this factor alone.
        """
        usable = self.reliable
        count, lines = len(np.unique(codes[usable])), [line[usable[line]] for line in lines]
        whole = np.array([line[codes[line].argsort()] for line in lines if len(line) == count > 1])
        if not len(whole):
            return None
        means = self.value[whole].mean(axis=0)
        low, high = whole[:, means.argmin()], whole[:, means.argmax()]
        if not difference(self.series(high), self.series(low), self.tail):
            return None
        return float(np.ptp(means)), sorted((low, high), key=lambda each: codes[each[0]])


def against_bound(variance: Evidence, bias: Evidence, bound: Array) -> tuple[Array, Array]:
    """The variance over the Cramér-Rao bound where the estimate seems unbiased, and its side of 1."""
    ratio = np.where(variance.reliable, variance.value / bound, np.nan)
    ratio[(bias.side() != 0) | np.isinf(ratio)] = np.nan
    signs = side(variance, bound, variance.tail, error=_BOUND_ERROR * bound)
    return ratio, np.where(np.isnan(ratio), 0, signs)


def explains_coverage(level: float, coverage: float, se_ratio: float = 1, bias: float = 0) -> bool:
    """Whether this SE ratio and bias, in SDs, would move a Wald interval's coverage a quarter as far."""
    return bool((1 - level - miss_rate(level, se_ratio, bias)) / (coverage - level) > 0.25)


def is_lopsided(share: float, misses: float) -> bool:
    """Whether the share of misses on one side is over 3 to 1, and 4 binomial SEs from a half."""
    return bool(abs(share - 0.5) > max(0.25, 2 / np.sqrt(misses)))
