"""A method that takes the result of one of several others, chosen anew on each data set."""

import re
from abc import abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from simstudy.arrays import Array, any_in_row
from simstudy.draw.batch import Batch
from simstudy.expressions import Expression, Value, names
from simstudy.inference.fitted import one_number
from simstudy.inference.scale import OWN_SCALE, Scale
from simstudy.keys import Identity
from simstudy.methods.apply import apply_method
from simstudy.methods.protocol import Method, Procedure
from simstudy.methods.request import Request
from simstudy.outcome import NUMBERS, Outcome, Status
from simstudy.plan.description import Aims, Description, listed

RESULT = re.compile(rf"(?P<method>.+?)\.(?P<field>{'|'.join(NUMBERS)})\.(?P<row>.+)")
_TIE = 1e-6  # criteria that differ by no more than the solver's error
_NONE = -1


@dataclass(frozen=True)
class Choice(Procedure):
    """`methods` are all that it consults, and it picks `among` some of them."""

    methods: Mapping[str, Method]
    among: tuple[str, ...]

    @abstractmethod
    def pick(self, outcomes: Mapping[str, Outcome], batch: Batch, request: Request) -> tuple[Array, str]:
        """For each data set, a position in `among`; or _NONE, for the reason that is given."""

    @property
    def _used(self) -> list[Procedure]:
        return [self.methods[name].procedure for name in self.among]

    @property
    def estimands(self) -> tuple[str, ...]:
        first, *others = self._used
        return tuple(name for name in first.estimands if all(name in each.estimands for each in others))

    @property
    def expressions(self) -> list[Expression]:
        return [expression for method in self.methods.values() for expression in method.expressions]

    @property
    def parts(self) -> tuple[Procedure, ...]:
        return tuple(link.procedure for method in self.methods.values() for link in method.chain)

    def with_parts(self, change: Callable[[Procedure], Procedure]) -> Self:
        return replace(self, methods={name: method.changed(change) for name, method in self.methods.items()})

    def with_default_estimates(self, batch: Batch) -> Self:
        return self.with_parts(lambda part: part.with_default_estimates(batch))

    @property
    def tests_zero(self) -> Collection[str]:
        return [name for name in self.estimands if all(name in each.tests_zero for each in self._used)]

    def scale_of(self, estimand: str) -> Scale:
        scales = {each.scale_of(estimand) for each in self._used}
        return scales.pop() if len(scales) == 1 else OWN_SCALE

    @property
    def without_se(self) -> Collection[str]:
        return [name for name in self.estimands if any(name in each.without_se for each in self._used)]

    @property
    def units(self) -> Sequence[Expression]:
        return list(dict.fromkeys(unit for each in self._used for unit in each.units))

    def apply(self, batch: Batch, request: Request) -> Outcome:
        """Each method has the stream that it has alone, so its results here are those that it has alone."""
        assert request.streams_of is not None
        outcomes = {
            name: apply_method(
                method.changed(lambda each: each.with_estimands(())),
                replace(batch, notes=None),
                replace(request, streams=request.streams_of(name)),
            )
            for name, method in self.methods.items()
        }
        with np.errstate(all="ignore"):
            picks, reason = self.pick(outcomes, batch, request)
        outcome = Outcome.empty(self.estimands, batch.size)
        outcome.fail(picks == _NONE, Status.ERROR, reason)
        for position, name in enumerate(self.among):
            where, other = np.flatnonzero(picks == position), outcomes[name]
            for row, estimand in enumerate(self.estimands):
                if estimand in other.estimands:
                    outcome.adopt(row, where, other, "chosen", name)
                else:
                    outcome.fail(where, Status.ERROR, f"{name} did not return {estimand}", row)
        return outcome

    def _described(self, subject: str, aims: Aims) -> Description:
        tests = [set(each.describe(aims).tests) for each in self._used]
        return Description(
            subject,
            f"one of {listed(self.among, 'or')}",
            tests=tuple(name for name in self.estimands if all(name in each for each in tests)),
            nulls=dict.fromkeys(self.tests_zero, "0"),
            choices=tuple(dict.fromkeys(self.among)),
        )


@dataclass(frozen=True)
class ByRules(Choice):
    """The first method whose condition holds. The last has none."""

    conditions: tuple[Expression, ...]

    @property
    def identity(self) -> Identity:
        return Identity("ByRules", methods=self.methods, among=self.among, conditions=self.conditions)

    @property
    def expressions(self) -> list[Expression]:
        return [*self.conditions, *super().expressions]

    def pick(self, outcomes: Mapping[str, Outcome], batch: Batch, request: Request) -> tuple[Array, str]:
        results = {}
        for name in names(*self.conditions):
            if (found := RESULT.fullmatch(name)) and (outcome := outcomes.get(found["method"])):
                known = found["row"] in outcome.estimands
                values = (
                    outcome.numbers[found["field"]][outcome.estimands.index(found["row"])]
                    if known
                    else np.full(1, np.nan)
                )
                results[name] = Value(values[:, None])
        scope = replace(batch.scope, values={**batch.scope.values, **results})
        picks = np.full(batch.size, len(self.conditions))
        for position, condition in reversed([*enumerate(self.conditions)]):
            holds = one_number(condition, scope, np.zeros((1, 0))).value[:, 0]
            picks = np.select([np.isnan(holds), holds != 0], [_NONE, position], picks)
        return picks, "a result that a rule reads is missing, as when that method failed"

    def describe(self, aims: Aims) -> Description:
        rules = [f"{name} where {each.text}" for name, each in zip(self.among, self.conditions, strict=False)]
        return self._described(
            f"the result of {', else '.join(rules)}, and otherwise that of {self.among[-1]}", aims
        )


@dataclass(frozen=True)
class ByCriterion(Choice):
    """The lowest `criterion`, aic or bic, of those that were fitted. A tie goes to the first."""

    criterion: str

    @property
    def identity(self) -> Identity:
        return Identity("ByCriterion", methods=self.methods, among=self.among, criterion=self.criterion)

    def pick(self, outcomes: Mapping[str, Outcome], batch: Batch, request: Request) -> tuple[Array, str]:
        outcomes = {
            name: apply_method(method.for_criteria, batch, request)
            if method.procedure.restricted
            else outcomes[name]
            for name, method in self.methods.items()
        }
        loglik, count, rows = (
            np.array([np.fmax.reduce(outcomes[name].numbers[field]) for name in self.among])
            for field in ("loglik", "n_parameters", "n_used")
        )
        scores = count * (2 if self.criterion == "aic" else np.log(rows)) - 2 * loglik
        rows = np.where(np.isnan(scores), np.nan, rows)
        comparable = np.fmax.reduce(rows) == np.fmin.reduce(rows)
        masks = [method.procedure.complete_rows(batch) for method in self.methods.values()]
        for one, other in pairwise(mask for mask in masks if mask is not None):
            comparable = comparable & ~any_in_row(one != other)
        picks = np.where(comparable, (scores <= np.fmin.reduce(scores) + _TIE).argmax(axis=0), _NONE)
        return picks, "no model was fitted, or they leave out different rows, so there is no choice"

    def describe(self, aims: Aims) -> Description:
        return self._described(
            f"the result of whichever of {listed(self.among)} had the lowest {self.criterion.upper()}", aims
        )
