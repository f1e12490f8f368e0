"""The evidence on one method's estimates of one estimand, and the phrases that quote it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simstudy.arrays import Array
from simstudy.measures.evidence import MeasureGrid, coverage_slack, side
from simstudy.measures.pooling import Series, difference
from simstudy.report.contents import Contents
from simstudy.report.factors import Factor, groups
from simstudy.report.findings.finding import Finding
from simstudy.report.words import SIZE, amount, is_rate, series


@dataclass(frozen=True)
class Departure:
    """A measure above or below its target. `where` marks the scenarios that show it, one by one or, if
    `pooled` names them, only together.
    """

    high: bool
    where: Array
    pooled: str = ""


@dataclass(frozen=True)
class Estimator:
    """One method, for one estimand, over the scenarios. Its arrays are (S,)."""

    contents: Contents
    estimand: str
    method: int

    @property
    def name(self) -> str:
        return self.contents.methods[self.method]

    def values(self, measure: str) -> MeasureGrid:
        return self.contents.summary(self.estimand, measure)

    def value(self, measure: str) -> Array:
        return self.values(measure).value[:, self.method]

    def reliable(self, measure: str) -> Array:
        return self.values(measure).reliable[:, self.method]

    def series(self, measure: str, among: Array) -> Series:
        values, own = self.values(measure), self.method
        directions = self.contents.directions(self.estimand, measure, own)
        used = values.used[:, own]
        # A rate of 0 or 1 has an SE of 0, but one more replicate could move it.
        mcse = np.maximum(values.mcse[:, own], is_rate(measure) / np.maximum(used, 1))
        return Series(values.value[:, own], mcse, used, directions).take(among)

    @cached_property
    def truth_error(self) -> Array:
        return self.contents.truth_error(self.estimand)

    def _limits(self, measure: str, tail: float) -> tuple[Array, Array]:
        """The least and the most that a method on target could show. A simulated truth moves coverage."""
        target, slack = self.contents.target(measure), np.zeros(len(self.truth_error))
        assert target is not None
        if measure == "coverage":
            slack = coverage_slack(target, self.truth_error / self.value("empirical_se"), tail)
        return target - slack, target + slack

    def side(self, measure: str, tail: float = 0) -> Array:
        """Of the target, in each scenario. A moment of the finite estimates alone supports no claim."""
        values, tail = self.values(measure), tail or self.contents.tail
        error = self.truth_error[:, None] if measure.endswith("bias") else 0
        low, high = (
            side(values, limit[:, None], tail, rate=is_rate(measure), error=error)
            for limit in self._limits(measure, tail)
        )
        return np.where(values.noted, 0, (high > 0) * 1 - (low < 0))[:, self.method]

    def pooled_side(self, measure: str, among: Array, tail: float = 0) -> int:
        """Of the target, for the mean over some scenarios."""
        if among.sum() < 2 or measure not in ("bias", "coverage", SIZE):
            return 0
        pool, tail = self.series(measure, among), tail or self.contents.tail
        if not is_rate(measure):
            return pool.mean_side(0, tail, self.truth_error[among].mean())
        low, high = (limit[among].mean() for limit in self._limits(measure, tail))
        sign = 1 if pool.value.mean() > high else -1
        return sign * (pool.rate_side(high if sign > 0 else low, tail) == sign)

    def departures(self, measure: str) -> list[Departure]:
        """One for each direction that some scenario shows, or else that some pool of them does."""
        signs = self.side(measure)
        found = {sign: Departure(sign > 0, signs == sign) for sign in (-1, 1) if (signs == sign).any()}
        for name, among in self._pools(measure) if len(found) < 2 else ():
            if sign := self.pooled_side(measure, among):
                found.setdefault(sign, Departure(sign > 0, among, name))
        return [found[sign] for sign in sorted(found)]

    def _pools(self, measure: str) -> Iterator[tuple[str, Array]]:
        usable = self.reliable(measure)
        yield scenarios(int(usable.sum()), len(usable)), usable
        for factor in self.contents.factors:
            for level, text in enumerate(factor.texts):
                among = usable & (factor.codes == level)
                yield f"{among.sum():,} scenarios with {factor.name} = {text}", among

    def amount(self, measure: str, scenario: int) -> str:
        mcse = self.values(measure).mcse[scenario, self.method]
        return amount(measure, self.value(measure)[scenario], mcse)

    def average(self, measure: str, among: Array) -> str:
        """To the digits that independent scenarios would support."""
        mcse = self.values(measure).mcse[among, self.method]
        return amount(measure, self.value(measure)[among].mean(), np.linalg.norm(mcse) / len(mcse))

    def ends(self, measure: str) -> tuple[int, int]:
        """The scenarios with the lowest value and with the highest."""
        return int(np.nanargmin(self.value(measure))), int(np.nanargmax(self.value(measure)))

    def range(self, measure: str) -> str:
        return " to ".join(dict.fromkeys(self.amount(measure, each) for each in self.ends(measure)))

    def span(self, measure: str) -> str:
        """The range, with the places of its ends."""
        low, high = self.ends(measure)
        if self.amount(measure, low) == self.amount(measure, high):
            alone = np.isfinite(self.value(measure)).sum() == 1
            return self.amount(measure, low) + (self.at(low) if alone else "")
        return "from " + " to ".join(self.amount(measure, each) + self.at(each) for each in (low, high))

    def of(self, word: str = "of") -> str:
        """Names the estimand, where there are several."""
        return f" {word} {self.estimand}" if len(self.contents.estimands) > 1 and self.estimand else ""

    def at(self, scenario: int) -> str:
        return self.contents.at(scenario)

    def finding(self, topic: str, text: str, weight: float, measure: str, scenario: int | None) -> Finding:
        return Finding(topic, (self.name,), text, weight, self.estimand, measure, scenario)

    def extent(self, claim: str, where: Array, among: Array) -> str:
        """A sentence on how many scenarios a claim is shown to hold in. It may hold unseen in the rest."""
        count, total = int(where.sum()), int(among.sum())
        if count < 2:
            return ""
        if count >= total:
            return f" {claim} in {scenarios(count, total)}."
        first = int(where.argmax())
        for factor in self.contents.factors:
            same_level, level = (
                among & (factor.codes == factor.codes[first]),
                self.contents.label(first, [factor]),
            )
            if level and (where == same_level).all():
                return f" {claim} in {scenarios(count, count)} with {level}."
        return f" {claim} in at least {scenarios(count, total)}."

    def overstated_power(self) -> str:
        """A sentence on a test that rejects too readily. Without a true hypothesis, only its SE can tell."""
        if self.values(SIZE).present[:, self.method].any():
            liberal = any(each.high for each in self.departures(SIZE))
            return " But its type I error is too high." if liberal else ""
        narrow = (self.side("se_ratio") < 0) & (self.side("coverage") < 0)
        return " But its SE is too small, so it may reject too readily." if narrow.any() else ""

    def _effect(self, measure: str, factor: Factor) -> tuple[float, list[Array]] | None:
        """How far apart a factor's extreme levels are, other things equal, and their scenarios.

        It is None unless they differ beyond Monte Carlo error.
        """
        usable, rest = self.reliable(measure), [each for each in self.contents.factors if each is not factor]
        levels = np.unique(factor.codes[usable])
        lines = [line[usable[line]] for line in groups(rest, len(usable))]
        whole = [line[factor.codes[line].argsort()] for line in lines if len(line) == len(levels) > 1]
        if not whole:
            return None
        means = self.value(measure)[np.array(whole)].mean(axis=0)
        low, high = (np.array(whole)[:, level] for level in (means.argmin(), means.argmax()))
        if not difference(self.series(measure, high), self.series(measure, low), self.contents.tail):
            return None
        return float(np.ptp(means)), sorted((low, high), key=lambda each: factor.codes[each[0]])

    def influences(self, measure: str, quoted_already: int = -1) -> str:
        """A sentence on the factors that move a measure, the strongest first."""
        factors = self.contents.factors
        effects = [(each, effect) for each in factors if (effect := self._effect(measure, each))]
        if not effects:
            return ""
        (first, (_, ends)), *rest = sorted(effects, key=lambda each: -each[1][0])
        ends = [each for each in ends if factors[1:] or each[0] != quoted_already]
        quoted = series(
            [f"{self.average(measure, each)} at {self.contents.label(each[0], [first])}" for each in ends]
        )
        if len(factors) == 1:
            return f" It is {quoted}."
        text = f" It depends most on {first.name}, averaging {quoted}"
        return text + (f", and less on {series([each.name for each, _ in rest])}" if rest else "") + "."


def scenarios(count: int, total: int) -> str:
    if count < total:
        return f"{count:,} of {total:,} scenarios"
    return "both scenarios" if total == 2 else f"all {total:,} scenarios"


def largest(where: Array, size: Array) -> int:
    return int(np.where(where, np.nan_to_num(size), -np.inf).argmax())


def estimators(contents: Contents, estimand: str, measure: str = "") -> list[Estimator]:
    return [Estimator(contents, estimand, method) for method in contents.methods_with(estimand, measure)]
