"""A user's function as a method."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any, Self

from simstudy.draw.batch import Batch
from simstudy.errors import at
from simstudy.expressions import Expression
from simstudy.keys import Identity
from simstudy.methods.describe import with_settings
from simstudy.methods.protocol import Procedure
from simstudy.methods.request import Request
from simstudy.outcome import Outcome
from simstudy.plan.description import Aims, Description
from simstudy.usercode import UserFunction


@dataclass(frozen=True)
class FunctionMethod(Procedure):
    """`returns` are the study's estimands, until trials have shown what the function gives."""

    function: UserFunction
    returns: tuple[str, ...]
    place: str = field(default="", compare=False)
    takes_test: bool = False
    args: Mapping[str, Any] = field(default_factory=dict)

    @property
    def identity(self) -> Identity:
        return self.function.identity.plus(args=self.args or None)

    @property
    def estimands(self) -> tuple[str, ...]:
        return self.returns

    @property
    def expressions(self) -> list[Expression]:
        return []

    @property
    def functions(self) -> list[UserFunction]:
        return [self.function]

    def with_functions(self, change: Callable[[UserFunction], UserFunction]) -> Self:
        return replace(self, function=change(self.function))

    def reads(self, columns: Collection[str], values: Collection[str]) -> list[str]:
        return [*columns, *self.function.takes(values, 1)]

    @property
    def reads_test_rows(self) -> bool:
        return self.takes_test

    @property
    def open_ended(self) -> bool:
        return True

    def with_estimands(self, estimands: Sequence[str]) -> Self:
        return replace(self, returns=tuple(estimands))

    def grain(self, rows: int) -> int | None:
        return None if self.function.batched else 1

    def warm_up(self) -> None:
        import_module("simstudy.methods.function.calls")
        self.function.load().warm_up()

    def apply(self, batch: Batch, request: Request) -> Outcome:
        from simstudy.methods.function.calls import fit_function  # which imports pandas

        batch = batch if self.takes_test else replace(batch, test=None)
        with at(self.place):
            return fit_function(self.function, self.returns, self.args, batch, request)

    def describe(self, aims: Aims) -> Description:
        label = self.function.label.replace("\\", "/").rpartition("/")[2]  # a report names no folder
        given = [f"{name} = {value}" for name, value in self.args.items()]
        language = "R" if self.function.is_r else "Python"
        return Description(with_settings(f"the {language} function {label}", given), label)
