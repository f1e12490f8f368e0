"""A method that has only estimates, each an expression of the data or of earlier steps."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np

from simstudy.arrays import Array
from simstudy.design.frame import ModelFrame
from simstudy.design.matrix import column_of
from simstudy.draw.batch import Batch
from simstudy.expressions import Call, Expression, Literal, Name, names, walk
from simstudy.expressions.evaluate import is_reduction
from simstudy.expressions.values import NA, any_missing
from simstudy.inference.fitted import one_number
from simstudy.inference.scale import OWN_SCALE, Scale
from simstudy.inference.uncertainty import assess, reference_df
from simstudy.keys import Identity
from simstudy.methods.capabilities import ByTotal
from simstudy.methods.describe import describe_model
from simstudy.methods.model import ModelProcedure
from simstudy.methods.request import Request
from simstudy.methods.statistic.fitted import NoModel
from simstudy.outcome import Outcome, Status
from simstudy.plan.description import Aims, Description, listed

# What may be written beside an `estimate`, with its words in a description.
STATED = {
    "se": "the standard error was",
    "lower": "the lower limit was",
    "upper": "the upper limit was",
    "p_value": "the p-value was",
    "df": "the degrees of freedom were",
}
_N_COUNTS_MISSING = (
    "an average skips missing values, but n counts them. For the rows that have y, write "
    "sum(not is_missing(y)), and for all rows, sum(1)"
)


@dataclass(frozen=True)
class Statistic(ModelProcedure[NoModel]):
    """`stated` has, for some estimates, formulas for some of the STATED results."""

    stated: Mapping[str, Mapping[str, Expression]]

    @property
    def identity(self) -> Identity:
        return Identity("Statistic", inference=self.inference, stated=self.stated)

    @property
    def inputs(self) -> list[Expression]:
        return [expression for fields in self.stated.values() for expression in fields.values()]

    @property
    def without_se(self) -> list[str]:
        return [name for name in super().without_se if "se" not in self.stated.get(name, ())]

    def scale_of(self, estimand: str) -> Scale:
        return OWN_SCALE if "se" in self.stated.get(estimand, ()) else super().scale_of(estimand)

    def point_estimator(self, estimands: tuple[str, ...]) -> Self:
        return replace(super().point_estimator(estimands), stated={})

    def complete_rows(self, batch: Batch) -> None:
        """Each average skips its own missing rows, and may count them, so all rows can matter."""

    def frame(self, batch: Batch) -> ModelFrame:
        absent = any_missing([column_of(each, batch.scope, text=True) for each in self.inference.clusters])
        if (padding := batch.padding) is not None:
            absent = padding if absent is None else absent | padding
        used = None if absent is None else ~absent * np.ones((batch.size, batch.rows))
        return ModelFrame(batch, {}, NA, {}, {}, {}, used)

    def fit(self, frame: ModelFrame) -> NoModel:
        batch, count = frame.batch, frame.count
        lacking = [batch.columns[name].missing for name in names(*self.expressions) if name in batch.columns]
        if lacking and all(each is not None for each in lacking) and not self.inference.after_steps:
            blank = reduce(np.logical_and, (each for each in lacking if each is not None))
            count = count - (blank * (np.ones(batch.rows) if frame.used is None else frame.used)).sum(axis=1)
        return NoModel(
            batch=batch,
            theta=np.zeros((batch.size, 0)),
            covariance=np.zeros((batch.size, 0, 0)),
            status=np.zeros(batch.size, np.int8),
            used=frame.used,
            n_used=count,
            n_parameters=np.full(1, np.nan),
            residual_df=count - 1,
            loglik=np.full(1, np.nan),
        )

    def against_missing_terms(self, estimand: str) -> str:
        reads_n = "n" in names(self.estimates[estimand], *self.stated.get(estimand, {}).values())
        return super().against_missing_terms(estimand) or (_N_COUNTS_MISSING if reads_n else "")

    def results(self, fitted: NoModel, request: Request) -> Outcome:
        outcome, inference = super().results(fitted, request), self.inference
        if inference.se == "none" and inference.df is not None:  # for a stated se, or the bootstrap's
            outcome.extra("df")[:] = reference_df(fitted, inference, assess(fitted, inference), fitted.theta)
        scope = fitted.scope(all_rows=inference.after_steps)
        for name, fields in self.stated.items():
            values = {key: one_number(each, scope, fitted.theta).value[:, 0] for key, each in fields.items()}
            h0 = request.null_value(name, self.tests_zero)
            _state(outcome, outcome.estimands.index(name), values, self.scale_of(name), request.level, h0)
        return outcome

    def describe(self, aims: Aims) -> Description:
        texts = [each.text.strip() for each in self.estimates.values()]
        subject = f"the {'statistics' if len(texts) > 1 else 'statistic'} {listed(texts)}"
        found = describe_model(subject, "", ["statistics"], self.inference, self.tests_zero, aims)
        stated = tuple(_in_words(name, fields) for name, fields in self.stated.items())
        if any("p_value" in fields for fields in self.stated.values()):
            found = replace(found, untested=())
        if self.inference.se == "none":
            return replace(found, heading="statistics", details={}, after=stated, caveats={})
        return replace(found, after=stated, caveats={})

    @property
    def by_total(self) -> ByTotal | None:
        """Any count may be read through sum(y) and mean(y). Of zeros and ones, the total says all but their
        order."""
        inference, expressions = self.inference, self.expressions
        nodes = [node for each in expressions for node in walk(each.root)]
        calls = [node for node in nodes if isinstance(node, Call) and is_reduction(node)]
        read = set(names(*map(Expression, calls))) - inference.given
        if len(read) != 1 or inference.clusters or any(call.function == "cumsum" for call in calls):
            return None
        response = Expression(Name(name := read.pop()), name, expressions[0].place)
        totals = [Call(function, (response.root,)) for function in ("sum", "mean")]
        linear = all(call in totals for call in calls) and not inference.is_robust
        return ByTotal(self, response, Literal(np.inf if linear else 1.0))


def _in_words(name: str, fields: Mapping[str, Expression]) -> str:
    sentence = f"For {name}, {listed([f'{STATED[key]} {each.text}' for key, each in fields.items()])}."
    if "lower" in fields:
        return sentence
    if "df" in fields:
        return f"{sentence} The interval was Student's t."
    return f"{sentence} The interval was Wald's." if "se" in fields else sentence


def _state(
    outcome: Outcome, row: int, values: Mapping[str, Array], scale: Scale, level: float, h0: Array | None
) -> None:
    """Put in the results that are stated, and those that follow from a standard error."""
    numbers = {name: array[row] for name, array in outcome.numbers.items()}
    if "df" in values:
        outcome.extra("df")[row] = values["df"]
    found = {}
    if "se" in values or "df" in values:
        estimate, se = numbers["estimate"], values.get("se", numbers["se"])
        df = outcome.extras["df"][row] if "df" in outcome.extras else None
        df = None if df is None else np.where(np.isnan(df) & ("df" not in values), np.inf, df)
        found["lower"], found["upper"] = scale.interval(estimate, se, df, level)
        if h0 is not None:
            found["p_value"] = scale.p_value(estimate, se, df, h0)
    sound = ~outcome.failed[row]
    for key, array in (found | dict(values)).items():
        if key != "df":
            numbers[key][:] = np.where(sound, array, np.nan)
        if key in values:
            outcome.note(sound & np.isnan(array), f"its {key} is not a number on these data", row)
    for wrong, reason in (
        (numbers["se"] < 0, "its se is negative"),
        (numbers["lower"] > numbers["upper"], "its lower limit is above the upper"),
        (np.abs(numbers["p_value"] - 0.5) > 0.5, "its p_value is outside 0 to 1"),
        (sound & (values.get("df", np.ones(1)) < 0), "its df is negative"),
    ):
        outcome.fail(wrong, Status.ERROR, reason, row)
