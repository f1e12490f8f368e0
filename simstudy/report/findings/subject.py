"""A finding, and the phrases from which findings are made."""

from dataclasses import dataclass

import numpy as np

from simstudy.arrays import Array
from simstudy.report.contents import Contents, Values
from simstudy.report.evidence import side
from simstudy.report.words import LABELS, amount, in_sentence, plain, series


@dataclass(frozen=True)
class Finding:
    """`text` follows "With METHODS, " where there are methods. `weight` says how much it matters, and is 0
    where all is well. The estimand, measure and scenario are those whose figure shows it best.
    """

    topic: str
    methods: tuple[str, ...]
    text: str
    weight: float = 0
    estimand: str = ""
    measure: str = ""
    scenario: int = 0

    def __str__(self) -> str:
        return f"With {series(self.methods)}, {self.text}" if self.methods else self.text


@dataclass(frozen=True)
class Subject:
    """One method and one estimand. Its arrays are (S,)."""

    contents: Contents
    estimand: str
    method: int

    def values(self, measure: str) -> Values:
        return self.contents.summary(self.estimand, measure)

    def value(self, measure: str) -> Array:
        return self.values(measure).value[:, self.method]

    def share(self, rate: str) -> Array:
        """A status rate among the fits that did not fail, which are those that coverage counts."""
        return np.asarray(self.value(rate) / (1 - self.value("failure_rate")))

    def amount(self, measure: str, scenario: int) -> str:
        mcse = self.values(measure).mcse[scenario, self.method]
        return amount(measure, self.value(measure)[scenario], mcse)

    def side(self, measure: str, target: Array | float) -> Array:
        """A moment of the finite estimates alone supports no claim."""
        values = self.values(measure)
        error = self.contents.truth_error(self.estimand)[:, None] if measure.endswith("bias") else 0
        signs = side(self.contents, measure, values, target, error)
        return np.where(values.noted, 0, signs)[:, self.method]

    def of(self, word: str = "of") -> str:
        """Names the estimand, where there are several."""
        return f" {word} {self.estimand}" if len(self.contents.estimands) > 1 else ""

    def at(self, scenario: int) -> str:
        return self.contents.at(scenario)

    def finding(self, topic: str, text: str, weight: float, measure: str, scenario: int) -> Finding:
        name = self.contents.methods[self.method]
        return Finding(topic, (name,), text, weight, self.estimand, measure, scenario)

    def extent(self, claim: str, where: Array, among: Array) -> str:
        """A sentence on how many scenarios a claim is shown to hold in. It may hold unseen in the rest."""
        count, total = int(where.sum()), int(among.sum())
        if count < 2:
            return ""
        for factor in self.contents.factors if count < total else ():
            if (where == (among & (factor.codes == factor.codes[where.argmax()]))).all() and (
                level := self.contents.label(int(where.argmax()), [factor])
            ):
                return f" {claim} in {_share(count, count)} with {level}."
        return f" {claim} in {_share(count, total)}."

    def overstated_power(self) -> str:
        """A sentence on a test that rejects too readily. Without a true hypothesis, only its SE can tell."""
        null = self.contents.hypotheses(self.estimand).null
        if null.any():
            too_high = self.side("rejection", 1 - self.contents.manifest.level)[null] > 0
            return " But its type I error is too high." * bool(too_high.any())
        narrow = (self.side("se_ratio", 1) < 0) & (self.side("coverage", self.contents.manifest.level) < 0)
        return " But its SE is too small, so it may reject too readily." * bool(narrow.any())

    def trend(self, measure: str, scenario: int) -> str:
        """A sentence on the same scenario with the biggest sample, if the measure differs there."""
        size = next((each for each in self.contents.factors if each.name == "n" and each.numeric), None)
        if size is None:
            return ""
        alike = ~np.isnan(self.value(measure))
        for factor in self.contents.factors:
            alike &= (factor.codes == factor.codes[scenario]) | (factor is size)
        biggest = int(np.where(alike, size.codes, -1).argmax())
        pair = [scenario, biggest]
        mcse = self.values(measure).mcse[pair, self.method]
        if not np.ptp(self.value(measure)[pair]) > 4 * np.hypot(*mcse):
            return ""
        name = in_sentence(LABELS[measure])
        return f" At n = {plain(size.value(biggest))}, the {name} is {self.amount(measure, biggest)}."


def _share(count: int, total: int) -> str:
    if count < total:
        return f"at least {count:,} of {total:,} scenarios"
    return "both scenarios" if total == 2 else f"all {total:,} scenarios"


def largest(where: Array, size: Array) -> int:
    return int(np.where(where, np.nan_to_num(size), -np.inf).argmax())
