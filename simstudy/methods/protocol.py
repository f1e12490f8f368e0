"""What every kind of method offers. Nothing outside this package knows one kind from another."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain

import numpy as np

from simstudy.arrays import Array
from simstudy.design.formula import Formula, Variable
from simstudy.design.frame import ModelFrame
from simstudy.draw.batch import Batch
from simstudy.errors import InputError
from simstudy.expressions import Expression, names
from simstudy.expressions.evaluate import reads_test_rows
from simstudy.inference.curve import LikelihoodCurve
from simstudy.inference.scale import OWN_SCALE, Scale
from simstudy.keys import Identity
from simstudy.methods.capabilities import ByTotal, CurveRequest, Information, NoCurve, Screening
from simstudy.methods.recipe import Recipe
from simstudy.methods.request import Request
from simstudy.methods.sample_likelihood import SampleLikelihood
from simstudy.outcome import Outcome
from simstudy.plan.description import Aims, Description
from simstudy.usercode import UserFunction


class Procedure(ABC):
    """What a method's keys read to. It is frozen and picklable. Only the first five members are required."""

    @property
    @abstractmethod
    def identity(self) -> Identity:
        """All that its numbers depend on. It seeds the method's stream, so it never changes."""

    @property
    @abstractmethod
    def estimands(self) -> tuple[str, ...]:
        """The rows that it gives for each replicate, tests included."""

    @property
    @abstractmethod
    def expressions(self) -> list[Expression]:
        """Everything that it evaluates on the data."""

    @abstractmethod
    def apply(self, batch: Batch, request: Request) -> Outcome:
        """Results for the whole batch. A mistake in the method raises InputError; bad data get a status."""

    @abstractmethod
    def describe(self, aims: Aims) -> Description: ...

    # What it is made of.

    @property
    def parts(self) -> tuple["Procedure", ...]:
        """The procedures that it is built around."""
        return ()

    def with_parts(self, change: Callable[["Procedure"], "Procedure"]) -> "Procedure":
        return self

    def walk(self) -> Iterator["Procedure"]:
        yield self
        for part in self.parts:
            yield from part.walk()

    @property
    def functions(self) -> list[UserFunction]:
        """The user's code that it runs."""
        return [function for part in self.parts for function in part.functions]

    def with_functions(self, change: Callable[[UserFunction], UserFunction]) -> "Procedure":
        return self.with_parts(lambda part: part.with_functions(change))

    # What it reads.

    def reads(self, columns: Collection[str], values: Collection[str]) -> list[str]:
        """The names that its results depend on, given all the columns, factors and constants."""
        return [
            *names(*self.expressions),
            *(name for part in self.parts for name in part.reads(columns, values)),
        ]

    @property
    def formulas(self) -> list[Formula]:
        return [formula for part in self.parts for formula in part.formulas]

    @property
    def covariates(self) -> list[Variable]:
        """The variables of its formulas' terms, fixed or random."""
        random = (term.variables for formula in self.formulas for term in formula.random)
        return list(chain(*(formula.variables for formula in self.formulas), *random))

    @property
    def groupings(self) -> list[Expression]:
        """The columns that only label groups of dependent rows: clusters, and those of random effects."""
        return [grouping for part in self.parts for grouping in part.groupings]

    @property
    def strata(self) -> list[Expression]:
        """The groups within which alone it compares rows."""
        return [each for part in self.parts for each in part.strata]

    @property
    def modelled_in_steps(self) -> list[Expression]:
        """The responses of the models that it fits on the way."""
        return [each for part in self.parts for each in part.modelled_in_steps]

    @property
    def made_in_steps(self) -> dict[str, Expression]:
        """The columns that it works out on the way, in order."""
        return {name: each for part in self.parts for name, each in part.made_in_steps.items()}

    @property
    def reads_test_rows(self) -> bool:
        return reads_test_rows(*self.expressions) or any(part.reads_test_rows for part in self.parts)

    # How it is run.

    @property
    def open_ended(self) -> bool:
        """Whether only calling it shows which estimands it gives. It then has `with_estimands`."""
        return False

    @property
    def is_random(self) -> bool:
        """Whether it may give other results on the same data in another replicate."""
        return bool(self.functions) or any(part.is_random for part in self.parts)

    def with_estimands(self, estimands: Sequence[str]) -> "Procedure":
        """With none, it gives a row for whatever it finds."""
        return self

    def grain(self, rows: int) -> int | None:
        """How many replicates it takes at a time, if it works on the wanted ones only and not on them all."""
        return min((found for part in self.parts if (found := part.grain(rows))), default=None)

    def warm_up(self) -> None:
        """Compile or import whatever is slow the first time."""
        for part in self.parts:
            part.warm_up()

    # For the methods that are built around it.

    def point_estimator(self, estimands: tuple[str, ...]) -> "Procedure":
        """At least these estimates, with as little work as can be on standard errors, intervals and tests."""
        return self

    @property
    def estimates(self) -> Mapping[str, Expression]:
        """The estimates that are written as expressions."""
        return {}

    @property
    def scores(self) -> Collection[Expression]:
        """The expressions of its fit that are not among `estimates`, since they get no inference."""
        return ()

    @property
    def tests_zero(self) -> Collection[str]:
        """The estimands that are tested against 0 where no h0 is stated."""
        return ()

    def scale_of(self, estimand: str) -> Scale:
        """The scale on which to make a Wald interval for it, or to pool its estimates."""
        return OWN_SCALE

    @property
    def without_se(self) -> Collection[str]:
        """The rows that are known beforehand to have no standard error."""
        return self.describe(Aims()).tests

    @property
    def units(self) -> Sequence[Expression]:
        """The groups that are independent of one another: none for the rows, and several if they cross."""
        return ()

    def complete_rows(self, batch: Batch) -> Array | None:
        """A (B, n) mask of the rows that can matter to it, or None for all."""
        return None

    @property
    def cannot_redraw(self) -> str:
        """Why it has no parametric bootstrap, or else nothing."""
        return "needs one likelihood to draw from"

    def redrawn_estimates(
        self, batch: Batch, streams: Sequence[np.random.Generator], counts: Sequence[int]
    ) -> Array:
        """(E, B, R) estimates on responses drawn from each data set's fit, so many `counts` at a time."""
        raise NotImplementedError

    # For real data.

    def screen(self, batch: Batch) -> Screening:
        """What there is to say of one data set before it is fitted."""
        return Screening()

    def with_default_estimates(self, batch: Batch) -> "Procedure":
        """If it names no estimates, with all that its fit to this data set has."""
        return self

    # What some kinds can do.

    def recipe(self, batch: Batch) -> Recipe:
        """How to draw from its fit to one data set."""
        raise InputError(
            "a plan can be drawn only from a likelihood, a mixed model or a meta-analysis, "
            "with no subset, steps or imputation"
        )

    @property
    def likelihood(self) -> str | None:
        """What `loglik` is the density or the probability of. AIC compares only methods that agree on it."""
        return None

    @property
    def restricted(self) -> bool:
        """Whether `loglik` is REML's. It then has no `likelihood`, but has one `by_maximum_likelihood`."""
        return any(part.restricted for part in self.parts)

    def by_maximum_likelihood(self) -> "Procedure":
        return self.with_parts(lambda part: part.by_maximum_likelihood())

    def curve(self, batch: Batch, asked: CurveRequest) -> LikelihoodCurve:
        """The profile likelihood of one estimand on one data set."""
        raise NoCurve(f"{asked.method} has no likelihood")

    def likelihood_of(self, batch: Batch, estimand: str) -> SampleLikelihood:
        """The same at any value, with the model there, for the classroom page."""
        raise NoCurve("no likelihood that this page can draw")

    def frame(self, batch: Batch) -> ModelFrame | None:
        """What its formulas come to on the data."""
        return None

    @property
    def by_total(self) -> ByTotal | None:
        """For exact answers by enumeration."""
        return None

    @property
    def information(self) -> Information | None:
        """For the Cramér-Rao bound."""
        return None


@dataclass(frozen=True)
class Method:
    """A procedure under its name in a study, with what any kind may have besides."""

    name: str
    procedure: Procedure
    fallback: "Method | None" = None
    timeout: float | None = None
    place: str = field(default="", compare=False)

    @cached_property
    def identity(self) -> Identity:
        return Identity(
            "Method",
            name=self.name,
            procedure=self.procedure,
            estimands=self.estimands,
            fallback=self.fallback,
        )

    @property
    def estimands(self) -> tuple[str, ...]:
        return self.procedure.estimands

    @property
    def chain(self) -> list["Method"]:
        """This method, then its fallbacks."""
        return [self, *(self.fallback.chain if self.fallback else [])]

    @property
    def expressions(self) -> list[Expression]:
        return [expression for link in self.chain for expression in link.procedure.expressions]

    @property
    def functions(self) -> list[UserFunction]:
        return [function for link in self.chain for function in link.procedure.functions]

    @property
    def works_in_parts(self) -> bool:
        """Whether its time goes on the replicates that are wanted, rather than on their whole block."""
        return self.procedure.grain(1) is not None

    @property
    def reads_test_rows(self) -> bool:
        return any(link.procedure.reads_test_rows for link in self.chain)

    @property
    def has_timeout(self) -> bool:
        return any(link.timeout for link in self.chain)

    @property
    def likelihood(self) -> str | None:
        return None if self.fallback else self.procedure.likelihood

    @property
    def for_criteria(self) -> "Method":
        """The method whose `loglik` AIC and BIC read: this one, or under REML its refit."""
        if not self.procedure.restricted:
            return self
        plain = self.changed(lambda each: each.point_estimator(each.estimands) if each.estimates else each)
        return plain.changed(lambda each: each.by_maximum_likelihood())

    def reads(self, columns: Collection[str], values: Collection[str]) -> list[str]:
        return list(
            dict.fromkeys(name for link in self.chain for name in link.procedure.reads(columns, values))
        )

    def changed(self, change: Callable[[Procedure], Procedure]) -> "Method":
        """With the same change to its procedure and to those of its fallbacks."""
        return replace(
            self, procedure=change(self.procedure), fallback=self.fallback and self.fallback.changed(change)
        )

    def describe(self, aims: Aims) -> Description:
        return replace(self.procedure.describe(aims), fallback=self.fallback.name if self.fallback else "")
