"""The base of every kind that only tests. It gives one row, named after the formula's right-hand side."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from simstudy.arrays import Array, Index
from simstudy.design.formula import Formula
from simstudy.design.frame import ModelFrame
from simstudy.draw.batch import Batch
from simstudy.errors import InputError
from simstudy.expressions import Expression
from simstudy.expressions.evaluate import has_reduction
from simstudy.inference.sandwich import Gaps
from simstudy.methods.capabilities import Screening
from simstudy.methods.model import on_sound_data
from simstudy.methods.protocol import Procedure
from simstudy.methods.request import Request
from simstudy.outcome import Outcome, Status

Tested = tuple[Array, Gaps]  # (B,) p-values, and the data sets that have none. The first reason holds


def row_name(formula: Formula) -> str:
    return formula.text.partition("~")[2].strip()


@dataclass(frozen=True)
class SignificanceTest(Procedure):
    formula: Formula

    @abstractmethod
    def frame(self, batch: Batch) -> ModelFrame: ...

    @abstractmethod
    def p_values(self, frame: ModelFrame, h0: Array) -> Tested:
        """`h0` (B|1,) is 0 unless the test `takes_h0`."""

    @property
    def takes_h0(self) -> bool:
        return False

    @property
    def estimands(self) -> tuple[str, ...]:
        return (row_name(self.formula),)

    @property
    def expressions(self) -> list[Expression]:
        return self.formula.expressions

    @property
    def formulas(self) -> list[Formula]:
        return [self.formula]

    def complete_rows(self, batch: Batch) -> Array | None:
        used = None if has_reduction(*self.expressions) else self.frame(batch).used
        return None if used is None else used > 0

    def screen(self, batch: Batch) -> Screening:
        frame = self.frame(batch)
        return Screening(None if frame.used is None else frame.used[0] > 0, frame.faults)

    def apply(self, batch: Batch, request: Request) -> Outcome:
        (name,) = self.estimands
        if name in request.h0 and request.h0[name].any() and not self.takes_h0:
            raise InputError(
                f"{self.formula.place}: this tests for no effect, but the estimand {name} has an h0"
            )

        def analyse(sound: Index) -> Outcome:
            part = frame if isinstance(sound, slice) else self.frame(batch.take(sound))
            outcome = Outcome.empty(self.estimands, part.batch.size)
            p_values, gaps = self.p_values(part, request.take(sound).h0.get(name, np.zeros(1)))
            outcome.numbers["p_value"][:], outcome.numbers["n_used"][:] = p_values, part.count
            for mask, reason in reversed(gaps):
                outcome.fail(np.broadcast_to(mask, outcome.size), Status.SINGULAR, reason)
            return outcome

        with np.errstate(all="ignore"):
            frame = self.frame(batch)
            return on_sound_data(frame, self.estimands, analyse)
