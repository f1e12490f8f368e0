"""A method that comes after some steps."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np

from simstudy.arrays import Array
from simstudy.draw.batch import Batch, HeldOut
from simstudy.errors import InputError
from simstudy.expressions import Expression
from simstudy.keys import Identity
from simstudy.methods.capabilities import Screening
from simstudy.methods.compose.steps.chain import (
    Chain,
    FitStep,
    Step,
    StepFailed,
    expressions_of,
    work_through,
)
from simstudy.methods.compose.steps.stacking import through_steps
from simstudy.methods.compose.wrapper import Wrapper
from simstudy.methods.protocol import Procedure
from simstudy.methods.request import Request, take_data_sets
from simstudy.outcome import Outcome, Status
from simstudy.plan.description import Aims, Description


@dataclass(frozen=True)
class Steps(Wrapper):
    """If it is `stacked`, the inner procedure's standard errors allow for the fitting of the steps."""

    steps: Mapping[str, Step]
    stacked: bool

    @property
    def identity(self) -> Identity:
        return self.inner.identity.plus(steps=list(self.steps.items()))

    @property
    def expressions(self) -> list[Expression]:
        return [
            *(each for step in self.steps.values() for each in expressions_of(step)),
            *self.inner.expressions,
        ]

    @property
    def parts(self) -> tuple[Procedure, ...]:
        return (self.inner, *(step.model for step in self.steps.values() if isinstance(step, FitStep)))

    @property
    def units(self) -> Sequence[Expression]:
        return list(dict.fromkeys(unit for part in self.parts for unit in part.units))

    @property
    def modelled_in_steps(self) -> list[Expression]:
        return [step.expressions[0] for step in self.steps.values() if isinstance(step, FitStep)]

    @property
    def made_in_steps(self) -> dict[str, Expression]:
        return {name: step for name, step in self.steps.items() if isinstance(step, Expression)}

    def with_parts(self, change: Callable[[Procedure], Procedure]) -> Self:
        steps = {
            name: replace(step, model=change(step.model)) if isinstance(step, FitStep) else step  # type: ignore[arg-type]
            for name, step in self.steps.items()
        }
        return replace(self, inner=change(self.inner), steps=steps)

    def point_estimator(self, estimands: tuple[str, ...]) -> Self:
        return replace(self, inner=self.inner.point_estimator(estimands), stacked=False)

    def _chain(self, batch: Batch) -> Chain:
        with np.errstate(all="ignore"):
            return work_through(self.steps, batch)

    def _for_inner(self, chain: Chain) -> Batch:
        with np.errstate(all="ignore"):
            batch = chain.seen_by(self.inner.expressions)
        if batch.test and self.inner.reads_test_rows:
            tested = self._on_test_rows(chain, batch.test.batch())
            batch = replace(batch, test=HeldOut(lambda _: tested, batch.size, np.arange(batch.size)))
        return batch

    def _on_test_rows(self, chain: Chain, test: Batch) -> Batch:
        tested = Chain(self.steps, test, chain.fits)
        for name, step in self.steps.items():
            if isinstance(step, Expression):
                tested.add_column(name, step, None, chain.seen_by([step]).scope)
        return tested.seen_by(self.inner.expressions)

    def _with_pilot(self, batch: Batch) -> Batch:
        """The first block, which settles the categories, must have the steps' columns too."""
        pilot = batch.pilot

        def first() -> Batch:
            assert pilot is not None
            block = replace(pilot(), pilot=None, test=None)
            while True:
                try:
                    with np.errstate(all="ignore"):
                        return work_through(self.steps, block).seen_by(self.expressions)
                except StepFailed as failure:
                    if failure.failed.all():
                        raise InputError(
                            f"the step {failure.step} fails on all the first data sets"
                        ) from None
                    block = block.take(np.flatnonzero(~failure.failed))

        return replace(batch, pilot=pilot and cache(first))

    def apply(self, batch: Batch, request: Request) -> Outcome:
        try:
            chain = self._chain(self._with_pilot(batch))
        except StepFailed as failure:
            return self._despite(failure, batch, request)
        data = self._for_inner(chain)
        if self.stacked:
            request = replace(request, through_steps=self._influences(chain, request))
        outcome = self.inner.apply(data, request)
        for fitted in chain.fits.values():
            at_boundary = (outcome.status == Status.OK) & (fitted.status == Status.BOUNDARY)
            outcome.status[at_boundary] = Status.BOUNDARY
        return outcome

    def _influences(self, chain: Chain, request: Request) -> dict[str, Array]:
        estimator = self.inner.point_estimator(self.estimands)
        with np.errstate(all="ignore"):
            found = through_steps(
                chain,
                lambda each: estimator.apply(self._for_inner(each), request).numbers["estimate"],
            )
        by_estimand = np.broadcast_to(found, (len(estimator.estimands), *found.shape[1:]))
        return dict(zip(estimator.estimands, by_estimand, strict=True))

    def _despite(self, failure: StepFailed, batch: Batch, request: Request) -> Outcome:
        """The replicates in which a step failed fail, and the others start again."""
        failed = failure.failed
        rest = (
            self.apply(*take_data_sets(batch, request, np.flatnonzero(~failed))) if not failed.all() else None
        )
        outcome = Outcome.empty(rest.estimands if rest else self.estimands or ("",), batch.size)
        if rest:
            outcome.put(np.flatnonzero(~failed), rest)
        outcome.fail_as(failure.outcome, f"step {failure.step}: ")
        return outcome

    def seen_by_inner(self, batch: Batch) -> Batch:
        try:
            return self._for_inner(self._chain(batch))
        except StepFailed as failure:
            step, outcome = self.steps[failure.step], failure.outcome
            reason = outcome.texts[outcome.message[outcome.status[:, 0].argmax(), 0]]
            raise InputError(f"{expressions_of(step)[0].place}: this step failed: {reason}") from None

    def screen(self, batch: Batch) -> Screening:
        """The steps may use rows that the last fit cannot, so none is taken away."""
        inner = super().screen(batch)
        return Screening(faults=inner.faults, notes=inner.notes)

    def describe(self, aims: Aims) -> Description:
        inner, sentences = self.inner.describe(aims), []
        for number, (name, step) in enumerate(self.steps.items(), 1):
            if isinstance(step, FitStep):
                model = step.model.describe(Aims())
                rows = f" to the rows where {step.subset.text}" if step.subset else ""
                by = f" by {model.by}" if model.by else ""
                sentences.append(f"Step {number} fitted {model.subject}{rows}{by}, as {name}.")
            else:
                sentences.append(f"Step {number} computed {name} = {step.text}.")
        return replace(
            inner,
            before=(*sentences, *inner.before),
            heading=f"{inner.heading}, after {', '.join(self.steps)}",
        )
