"""A procedure that is built around one other, of any kind."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from simstudy.draw.batch import Batch
from simstudy.expressions import Expression, names
from simstudy.expressions.nodes import step_references
from simstudy.inference.scale import Scale
from simstudy.keys import spelling
from simstudy.methods.capabilities import Screening
from simstudy.methods.model import ModelProcedure
from simstudy.methods.options import Options, as_choice
from simstudy.methods.protocol import Procedure

Reader = Callable[[Options], Procedure | None]  # of whatever lies inside


@dataclass(frozen=True)
class Wrapper(Procedure):
    """It has the rows of the `inner` procedure, and none of its optional capabilities unless it says so."""

    inner: Procedure

    @property
    def estimands(self) -> tuple[str, ...]:
        return self.inner.estimands

    @property
    def expressions(self) -> list[Expression]:
        return self.inner.expressions

    @property
    def parts(self) -> tuple[Procedure, ...]:
        return (self.inner,)

    def with_parts(self, change: Callable[[Procedure], Procedure]) -> Self:
        return replace(self, inner=change(self.inner))

    @property
    def open_ended(self) -> bool:
        return self.inner.open_ended

    def with_estimands(self, estimands: Sequence[str]) -> Self:
        return replace(self, inner=self.inner.with_estimands(estimands))

    def point_estimator(self, estimands: tuple[str, ...]) -> Procedure:
        return replace(self, inner=self.inner.point_estimator(estimands))

    @property
    def estimates(self) -> Mapping[str, Expression]:
        return self.inner.estimates

    @property
    def tests_zero(self) -> Collection[str]:
        return self.inner.tests_zero

    def scale_of(self, estimand: str) -> Scale:
        return self.inner.scale_of(estimand)

    @property
    def without_se(self) -> Collection[str]:
        return self.inner.without_se

    @property
    def units(self) -> Sequence[Expression]:
        return self.inner.units

    def narrowed(self, batch: Batch) -> Batch:
        """Without the columns that it does not read, which need not be copied."""
        read = {*self.reads(batch.columns, batch.values), *map(spelling, step_references(self.expressions))}
        return replace(batch, columns={name: value for name, value in batch.columns.items() if name in read})

    def seen_by_inner(self, batch: Batch) -> Batch:
        """A data set like those that the inner procedure is given."""
        return batch

    def screen(self, batch: Batch) -> Screening:
        return self.inner.screen(self.seen_by_inner(batch))

    def with_default_estimates(self, batch: Batch) -> Self:
        return replace(self, inner=self.inner.with_default_estimates(self.seen_by_inner(batch)))


def refuse_n_in_models(options: Options, key: str, inner: Procedure) -> None:
    """For a wrapper that changes the number of rows, which n counts. `trials: n` must not change with it."""
    models = (part.point_estimator(()) for part in inner.walk() if isinstance(part, ModelProcedure))
    if "n" in names(*(each for model in models for each in model.inputs)):
        options.refuse(
            key,
            "this changes the number of rows, and with it the n that the model reads. For the rows, write "
            "sum(1); for anything else, use a constant of another name",
        )


def refuse_all_but_wald(options: Options, why: str) -> None:
    """For a wrapper that makes the intervals and tests itself, from a standard error."""
    for key, allowed in (("interval", ("wald", "t")), ("test", ("wald",))):
        if as_choice(str(options.given.get(key, "wald"))) not in allowed:
            options.refuse(key, f"{options.take(key)} {why}. Choose from: {', '.join(allowed)}")
    if "tests" in options:
        options.refuse("tests", f"a nested test {why}")
