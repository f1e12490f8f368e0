"""The phrases that quote the evidence on one method's estimates of one estimand."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from simstudy.arrays import Array
from simstudy.measures.targets import Departure, Evidence
from simstudy.report.contents import Contents
from simstudy.report.factors import groups
from simstudy.report.findings.finding import Finding
from simstudy.report.words import SIZE, amount, between, series


@dataclass(frozen=True)
class Estimator:
    """One method, for one estimand, over the scenarios. Indexing it by a measure gives the evidence."""

    contents: Contents
    estimand: str
    method: int

    @property
    def name(self) -> str:
        return self.contents.methods[self.method]

    def __getitem__(self, measure: str) -> Evidence:
        return self.contents.evidence(self.estimand, measure, self.method)

    def departures(self, measure: str) -> list[Departure]:
        return self[measure].departures(self._pools(self[measure].reliable))

    def _pools(self, usable: Array) -> Iterator[tuple[str, Array]]:
        yield scenarios(int(usable.sum()), len(usable)), usable
        for factor in self.contents.factors:
            for level, text in enumerate(factor.texts):
                among = usable & (factor.codes == level)
                yield f"{among.sum():,} scenarios with {factor.name} = {text}", among

    def amount(self, measure: str, scenario: int) -> str:
        return amount(measure, self[measure].value[scenario], self[measure].mcse[scenario])

    def average(self, measure: str, among: Array) -> str:
        return amount(measure, *self[measure].mean(among))

    def range(self, measure: str) -> str:
        return between(self.amount(measure, each) for each in self[measure].ends)

    def span(self, measure: str) -> str:
        """The range, with the places of its ends."""
        low, high = self[measure].ends
        if self.amount(measure, low) == self.amount(measure, high):
            alone = np.isfinite(self[measure].value).sum() == 1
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
            same_level = among & (factor.codes == factor.codes[first])
            level = self.contents.label(first, [factor])
            if level and (where == same_level).all():
                return f" {claim} in {scenarios(count, count)} with {level}."
        return f" {claim} in at least {scenarios(count, total)}."

    def overstated_power(self) -> str:
        """A sentence on a test that rejects too readily. Without a true hypothesis, only its SE can tell."""
        if self[SIZE].present.any():
            liberal = any(each.high for each in self.departures(SIZE))
            return " But its type I error is too high." if liberal else ""
        narrow = (self["se_ratio"].side() < 0) & (self["coverage"].side() < 0)
        return " But its SE is too small, so it may reject too readily." if narrow.any() else ""

    def influences(self, measure: str, quoted_already: int = -1) -> str:
        """A sentence on the factors that move a measure, the strongest first."""
        factors, effects = self.contents.factors, []
        for factor in factors:
            lines = groups([each for each in factors if each is not factor], len(factor.codes))
            if effect := self[measure].effect(factor.codes, lines):
                effects.append((factor, effect))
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
