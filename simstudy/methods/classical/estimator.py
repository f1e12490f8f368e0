"""What t tests and correlations have in common. They estimate something, but may be asked only to test it."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from simstudy.arrays import Array
from simstudy.design.formula import Formula
from simstudy.design.frame import ModelFrame
from simstudy.draw.batch import Batch
from simstudy.draw.seeds import stream
from simstudy.expressions import Expression
from simstudy.inference.estimate import F
from simstudy.keys import Identity
from simstudy.methods.capabilities import ByTotal
from simstudy.methods.classical.samples import of_zeros_and_ones
from simstudy.methods.model import ModelProcedure
from simstudy.methods.request import Request
from simstudy.methods.significance import SignificanceTest, Tested
from simstudy.plan.description import FROM_SE, Aims, Description


@dataclass(frozen=True)
class Estimator(ModelProcedure[F]):
    formula: Formula
    name: str

    @property
    @abstractmethod
    def words(self) -> tuple[str, dict[str, str]]:
        """Its name in a sentence, and the details of its inference."""

    @property
    def identity(self) -> Identity:
        return Identity("Estimator", name=self.name, formula=self.formula, inference=self.inference)

    @property
    def inputs(self) -> list[Expression]:
        return self.formula.expressions

    @property
    def formulas(self) -> list[Formula]:
        return [self.formula]

    @property
    def by_total(self) -> ByTotal | None:
        return None if self.inference.scores else of_zeros_and_ones(self, self.formula)

    def describe(self, aims: Aims) -> Description:
        (name, details), formula = self.words, self.formula.text.strip()
        return Description(
            f"{name} of {formula}",
            f"{formula}, {name.removeprefix('the ')}",
            details=details,
            estimates={key: each.text for key, each in {**self.estimates, **self.inference.scores}.items()},
            nulls=dict.fromkeys(self.tests_zero, "0"),
            interval_uses_se=self.inference.interval in FROM_SE,
        )


@dataclass(frozen=True)
class TestAlone(SignificanceTest):
    """The test of an `estimator` that has one estimate."""

    estimator: Estimator[Any]

    @property
    def identity(self) -> Identity:
        return Identity("TestAlone", estimator=self.estimator)

    @property
    def takes_h0(self) -> bool:
        return True

    @property
    def by_total(self) -> ByTotal | None:
        return of_zeros_and_ones(self, self.formula)

    def frame(self, batch: Batch) -> ModelFrame:
        return self.estimator.frame(batch)

    def p_values(self, frame: ModelFrame, h0: Array) -> Tested:
        request = Request(0.95, dict.fromkeys(self.estimator.estimands, h0), stream, range(frame.batch.size))
        outcome = self.estimator.results(self.estimator.fit(frame), request)
        p_values, codes = outcome.numbers["p_value"][0], outcome.message[0]
        lacking = np.isnan(p_values)
        return p_values, tuple(
            (lacking & (codes == code), outcome.texts[code]) for code in set(codes[lacking])
        )

    def describe(self, aims: Aims) -> Description:
        whole = self.estimator.describe(aims)
        details = {key: text for key, text in whole.details.items() if key == "test"}
        return Description(whole.subject, whole.heading, details=details, tests=self.estimands)
