"""Working through a method's steps on a batch: as they are, or with one of their parameters nudged."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from simstudy.arrays import Array
from simstudy.design.frame import ModelFrame
from simstudy.draw.batch import Batch
from simstudy.draw.kinds import kind_of
from simstudy.errors import at
from simstudy.expressions import Call, Expression, FitReference, Scope, Value, evaluate, names
from simstudy.expressions.nodes import step_references
from simstudy.expressions.values import with_missing
from simstudy.inference.averaging import Averages
from simstudy.inference.dual import Dual
from simstudy.inference.fitted import FittedModel
from simstudy.keys import Identity, spelling
from simstudy.methods.compose.subset import rows_where
from simstudy.methods.model import ModelProcedure, on_sound_data
from simstudy.methods.request import Request
from simstudy.outcome import Outcome


@dataclass(frozen=True)
class FitStep:
    """A model that is fitted to the rows of its `subset`, and predicts for all.

    Its estimates average whatever is read of it, and so fail if the data do not determine that.
    """

    model: ModelProcedure[FittedModel]
    subset: Expression | None

    @property
    def identity(self) -> Identity:
        return self.model.identity.plus(subset=self.subset)

    @property
    def expressions(self) -> list[Expression]:
        return [*self.model.inputs, *([self.subset] if self.subset else [])]

    def frame(self, batch: Batch) -> ModelFrame:
        """In which the rows outside the subset are not in use."""
        frame = self.model.frame(batch)
        if self.subset is None:
            return frame
        kept = rows_where(self.subset, batch)
        used = kept * (np.ones((batch.size, 1)) if frame.used is None else frame.used)
        faults = tuple(replace(each, rows=each.rows & kept) for each in frame.faults)
        return replace(frame, used=used, faults=faults)


Step = FitStep | Expression


def expressions_of(step: Step) -> list[Expression]:
    return step.expressions if isinstance(step, FitStep) else [step]


def steps_read(expressions: Iterable[Expression]) -> set[str]:
    """The names that these read, with those of the steps whose fits they do."""
    expressions = list(expressions)
    return {*names(*expressions), *(each.step for each in step_references(expressions))}


@dataclass(frozen=True)
class Nudge:
    """A (B, 1) change in one parameter of a step: an element of its fit's θ, or an average in its column."""

    step: str
    parameter: int | Call
    by: Array


class StepFailed(Exception):
    """The `outcome` says in which replicates, and why."""

    def __init__(self, step: str, outcome: Outcome) -> None:
        self.step, self.outcome, self.failed = step, outcome, np.asarray(outcome.failed.any(axis=0))


@dataclass
class Chain:
    """The `batch` with what the `steps` so far have made. `changed` are those that a `nudge` has altered."""

    steps: Mapping[str, Step]
    batch: Batch
    fits: dict[str, FittedModel] = field(default_factory=dict)
    averages: dict[str, Averages] = field(default_factory=dict)
    predictions: dict[FitReference, Value] = field(default_factory=dict)
    nudge: Nudge | None = None
    changed: set[str] = field(default_factory=set)

    def nudged(self, nudge: Nudge) -> "Chain":
        chain, step = self._changing(nudge.step, nudge), self.steps[nudge.step]
        if isinstance(step, Expression):
            assert isinstance(nudge.parameter, Call)
            averages = replace(self.averages[nudge.step], nudged=(nudge.parameter, nudge.by))
            chain.add_column(nudge.step, step, averages)
        return chain._followed_through()

    def refitted(self, name: str, batch: Batch) -> "Chain":
        """With that step fitted to another `batch`."""
        chain, step = self._changing(name, None), self.steps[name]
        assert isinstance(step, FitStep)
        chain.fits[name] = step.model.fit(step.frame(batch))
        return chain._followed_through()

    def _changing(self, name: str, nudge: Nudge | None) -> "Chain":
        return replace(
            self, fits=dict(self.fits), predictions=dict(self.predictions), nudge=nudge, changed={name}
        )

    def _followed_through(self) -> "Chain":
        """Every step that depends on a changed one is done again."""
        for name, step in self.steps.items():
            if name not in self.changed and self.changed & steps_read(expressions_of(step)):
                self.changed.add(name)
                if isinstance(step, Expression):
                    self.add_column(name, step, None)
                else:
                    self.fits[name] = step.model.fit(step.frame(self.seen_by(step.expressions)))
        return self

    def add_column(
        self, name: str, expression: Expression, averages: Averages | None, data: Scope | None = None
    ) -> None:
        """On test rows, any averages in it are those of the `data`."""
        with at(expression.place):
            scope = replace(self.seen_by([expression]).scope, reduce=averages)
            value = evaluate(expression.root, scope.against(data) if data else scope)
        value, batch = replace(value, kind=kind_of(expression.root, self.batch)), self.batch
        if value.column and (padding := batch.padding) is not None:
            value = replace(
                with_missing(
                    value.array, True, padding | (False if value.missing is None else value.missing)
                ),
                kind=value.kind,
            )
        self.batch = replace(batch, columns={**batch.columns, name: value}, redrawn=batch.redrawn | {name})

    def add_fit(self, name: str, step: FitStep) -> None:
        """Raise StepFailed if the fit fails on any data set, or does not determine what is wanted of it."""
        model, everyone = step.model, np.arange(self.batch.size)
        frame = step.frame(self.seen_by(step.expressions))
        outcome = on_sound_data(frame, [""], lambda sound: Outcome.empty([""], len(everyone[sound])))
        if not outcome.failed.any():
            self.fits[name] = model.fit(frame)
            outcome = model.results(self.fits[name], Request(0.5, {}, np.random.default_rng, ()))
        if outcome.failed.any():
            raise StepFailed(name, outcome)

    def seen_by(self, expressions: Iterable[Expression]) -> Batch:
        """The batch, with a column for each reference that these make to a step's fit."""
        predicted = {spelling(each): self._prediction(each) for each in step_references(expressions)}
        return replace(self.batch, columns={**self.batch.columns, **predicted}) if predicted else self.batch

    def _prediction(self, reference: FitReference) -> Value:
        nudge, own = self.nudge, replace(reference, step="")
        along = nudge is not None and nudge.step == reference.step
        stale = self.changed & (steps_read([Expression(own)]) | (set() if along else {reference.step}))
        if stale or reference not in self.predictions:
            fitted, inputs = self.fits[reference.step], expressions_of(self.steps[reference.step])
            value = fitted.read(own, self.seen_by([*inputs, Expression(own)]).scope, fitted.theta)
            self.predictions[reference] = replace(value, array=value.array.settled())
        value = self.predictions[reference]
        dual: Dual = value.array
        array = dual.value
        if nudge and along:
            assert isinstance(nudge.parameter, int)
            array = array + nudge.by * dual.gradient[:, :, nudge.parameter]
        return with_missing(array, value.column, value.missing)


def work_through(steps: Mapping[str, Step], batch: Batch) -> Chain:
    chain = Chain(steps, batch)
    for name, step in steps.items():
        if isinstance(step, FitStep):
            chain.add_fit(name, step)
        else:
            chain.add_column(name, step, chain.averages.setdefault(name, Averages()))
    return chain
