"""The base of every kind that fits a model: from its fit to estimates, intervals and tests."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Generic, Self

import numpy as np

from simstudy.arrays import Array, Index, any_in_row
from simstudy.design.formula import Formula
from simstudy.design.frame import ModelFrame
from simstudy.draw.batch import Batch
from simstudy.expressions import Expression, FitReference, names
from simstudy.expressions.evaluate import has_reduction
from simstudy.expressions.values import any_missing
from simstudy.inference.averaging import divides_total_by_n
from simstudy.inference.estimate import Estimate, F
from simstudy.inference.link_scale import wald_link, wald_link_p_value
from simstudy.inference.scale import Scale
from simstudy.inference.settings import Inference, tests_zero
from simstudy.inference.uncertainty import NO_RESIDUAL_DF, Uncertainty, assess
from simstudy.inference.wald import Limits
from simstudy.methods.averaged_inputs import through_averages
from simstudy.methods.capabilities import Screening
from simstudy.methods.prediction_scores import add_score, judge_value
from simstudy.methods.protocol import Procedure
from simstudy.methods.request import Request
from simstudy.outcome import Outcome, Status

_MISSING_TERM = (
    "after steps an average runs over all the rows, but some of its terms are missing. "
    "Say what those rows add, as in where(seen, y / p, 0), or give a subset"
)
_UNLIKE_TOTALS = (
    "one sum skips missing values, but the sum that divides it counts those rows. Leave them out of both, "
    "as with subset: not is_missing(y), or say what they add, as in where(is_missing(y), 0, w*y)"
)
_N_COUNTS_INCOMPLETE = (
    "a sum runs over the fitted rows, but the n that divides it counts the incomplete ones too. For the "
    "fitted rows write sum(1), and for all rows use a constant of another name"
)
_FAILURES = {
    Status.NOT_CONVERGED: "the search for the maximum did not converge",
    Status.SINGULAR: "the data do not determine every parameter",
    Status.ERROR: "the model cannot be fitted to these data",
}


@dataclass(frozen=True)
class ModelProcedure(Procedure, Generic[F]):
    """A kind gives `inputs`, `frame` and `fit`. It overrides `interval`, `test` and `nested_test` for any
    choices of its own, and `judge` for any statuses."""

    inference: Inference

    @property
    @abstractmethod
    def inputs(self) -> list[Expression]:
        """What the model itself reads: the response, the covariates, and the columns that its keys name."""

    @abstractmethod
    def frame(self, batch: Batch) -> ModelFrame:
        """With `inference.clusters` among its groups."""

    @abstractmethod
    def fit(self, frame: ModelFrame) -> F:
        """Every data set of the frame is free of faults, and has a row in use."""

    def default_estimates(self, frame: ModelFrame) -> dict[str, FitReference]:
        return {name: FitReference("coef", name) for name in next(iter(frame.layouts.values())).names}

    def interval(self, estimate: Estimate[F], level: float) -> Limits:
        if self.inference.interval == "wald_link":
            return wald_link(estimate, level)
        return estimate.wald_interval(level)

    def test(self, estimate: Estimate[F], h0: Array) -> Array:
        """On the scale of the interval, so that the two agree."""
        if self.inference.interval == "wald_link":
            return wald_link_p_value(estimate, h0)
        return estimate.wald_p_value(h0)

    def nested_test(self, fitted: F, uncertainty: Uncertainty, reduced: Formula) -> Array:
        raise NotImplementedError

    def judge(self, outcome: Outcome, fitted: F, estimates: Sequence[Estimate[F]]) -> None:
        """Mark any further failures, or give reasons of the kind's own. The estimates are the first rows."""

    def against_missing_terms(self, estimand: str) -> str:
        """Why an average in this estimate may not skip rows, or else nothing."""
        return _MISSING_TERM if self.inference.after_steps else ""

    @property
    def estimands(self) -> tuple[str, ...]:
        return self.inference.estimands

    @property
    def estimates(self) -> Mapping[str, Expression]:
        return self.inference.estimates

    @property
    def scores(self) -> Collection[Expression]:
        return self.inference.scores.values()

    @property
    def expressions(self) -> list[Expression]:
        return [*self.inputs, *self.inference.expressions]

    @property
    def groupings(self) -> list[Expression]:
        return list(self.inference.clusters)

    @property
    def units(self) -> Sequence[Expression]:
        return self.inference.clusters

    @property
    def tests_zero(self) -> Collection[str]:
        return [name for name, each in self.estimates.items() if tests_zero(each.root)]

    def scale_of(self, estimand: str) -> Scale:
        estimate = self.estimates.get(estimand)
        return self.inference.scale_of(estimate) if estimate else super().scale_of(estimand)

    @property
    def without_se(self) -> Collection[str]:
        with_se = () if self.inference.se == "none" else self.estimates
        return [name for name in self.estimands if name not in with_se]

    def point_estimator(self, estimands: tuple[str, ...]) -> Self:
        return replace(self, inference=self.inference.estimates_alone(estimands))

    def computes_from(self, response: Expression) -> bool:
        others = [each for each in self.expressions if each is not response and each not in self.scores]
        return has_reduction(response) or bool(set(names(response)) & set(names(*others)))

    def needs_more_than(self, response: Expression) -> str:
        """Why it is not enough for a parametric bootstrap to draw the response again, or else nothing."""
        if self.computes_from(response):
            return "redraws the response alone, but this method also computes from it"
        if any(map(self.inference.includes_averaging, self.estimates.values())):
            return "redraws the response alone, but this method also averages over the rows that were drawn"
        return ""

    def complete_rows(self, batch: Batch) -> Array | None:
        if has_reduction(*self.inputs):  # as in scale(x), to which incomplete rows matter too
            return None
        used = self.frame(batch).used
        return None if used is None else used > 0

    def screen(self, batch: Batch) -> Screening:
        frame = self.frame(batch)
        if frame.used is None:
            return Screening(faults=frame.faults)
        lacking = (
            layout.lacks_level(frame.variables[name], frame.used).any()
            for name, layout in frame.layouts.items()
        )
        return Screening(frame.used[0] > 0, frame.faults, any(lacking))

    def with_default_estimates(self, batch: Batch) -> Self:
        if self.estimates or self.inference.scores:
            return self
        place, found = self.inputs[0].place, self.default_estimates(self.frame(batch))
        # A test may be named after its term, as in tests: {x: ~ 1}. The coefficient is then coef.x.
        found = {
            f"{node.prefix}.{name}" if name in self.inference.tests else name: node
            for name, node in found.items()
        }
        estimates = {label: Expression(node, label, place) for label, node in found.items()}
        return replace(self, inference=replace(self.inference, estimates=estimates))

    def apply(self, batch: Batch, request: Request) -> Outcome:
        with np.errstate(all="ignore"):
            frame = self.frame(batch)

            def analyse(sound: Index) -> Outcome:
                part = frame if isinstance(sound, slice) else self.frame(batch.take(sound))
                return self.results(self.fit(part), request.take(sound))

            return on_sound_data(frame, self.estimands, analyse)

    def results(self, fitted: F, request: Request) -> Outcome:
        inference, uncertainty = self.inference, assess(fitted, self.inference)
        outcome = Outcome.empty(self.estimands, len(fitted.status))
        outcome.status[:] = fitted.status
        for name in ("loglik", "n_used", "n_parameters"):
            outcome.numbers[name][:] = getattr(fitted, name)
        indirect = self._indirect_influences(fitted.batch, request)
        estimates = [
            Estimate(expression, fitted, inference, uncertainty, indirect.get(name))
            for name, expression in inference.estimates.items()
        ]
        for row, estimate in enumerate(estimates):
            outcome.numbers["estimate"][row] = estimate.value
            if inference.se != "none":
                self._add_inference(outcome, row, estimate, request)
            judge_value(outcome, row, estimate.value, estimate.expression, fitted)
            if estimate.averages.seen:
                self._judge_averages(outcome, row, estimate)
        for row, reduced in enumerate(inference.tests.values(), len(estimates)):
            p_values = outcome.numbers["p_value"][row] = self.nested_test(fitted, uncertainty, reduced)
            untested = np.broadcast_to(np.isnan(p_values), outcome.size)
            outcome.note(untested, "this test cannot be computed on these data", row)
        for name, expression in inference.scores.items():
            add_score(outcome, name, expression, fitted, self.covariates, inference.after_steps)
        for name, expression in {**inference.estimates, **inference.scores}.items():
            if not inference.after_steps and divides_total_by_n(expression.root):
                row = outcome.estimands.index(name)
                outcome.fail(self._drops_incomplete_rows(fitted), Status.ERROR, _N_COUNTS_INCOMPLETE, row)
        for mask, reason in reversed(uncertainty.gaps):
            outcome.lose_inference(np.broadcast_to(mask, outcome.size), reason)
        if fitted.status.max() >= Status.NOT_CONVERGED:
            for status, message in _FAILURES.items():
                outcome.fail(fitted.status == status, status, message)
        self.judge(outcome, fitted, estimates)
        return outcome

    def _drops_incomplete_rows(self, fitted: F) -> Array:
        batch = fitted.batch
        lacking = any_missing([batch.columns[name] for name in names(*self.inputs) if name in batch.columns])
        if lacking is None or fitted.used is None or "n" in batch.columns:
            return np.zeros(batch.size, bool)
        dropped = lacking & (fitted.used == 0)
        return np.broadcast_to(
            any_in_row(dropped if batch.padding is None else dropped & ~batch.padding), batch.size
        )

    def _judge_averages(self, outcome: Outcome, row: int, estimate: Estimate[F]) -> None:
        averages, rows = estimate.averages, estimate.fitted.scope(all_rows=self.inference.after_steps).weights
        faults = [(averages.divides_unlike_totals(estimate.expression, rows), _UNLIKE_TOTALS)]
        if reason := self.against_missing_terms(outcome.estimands[row]):
            faults.append((averages.has_missing_term(rows), reason))
        for wrong, message in faults:
            outcome.fail(np.broadcast_to(wrong, outcome.size), Status.ERROR, message, row)

    def _indirect_influences(self, batch: Batch, request: Request) -> Mapping[str, Array]:
        """The rows' influences on each estimate by way of earlier steps, and of averages in its inputs."""
        if not (self.inference.is_stacked and has_reduction(*self.inputs)):
            return request.through_steps
        estimator, plain = self.point_estimator(self.estimands), replace(request, wanted=range(batch.size))
        own = through_averages(
            estimator.inputs, batch, lambda each: estimator.apply(each, plain).numbers["estimate"]
        )
        rows = np.broadcast_to(own, (len(self.estimates), *own.shape[1:]))
        return {
            name: row + request.through_steps.get(name, 0)
            for name, row in zip(self.estimates, rows, strict=True)
        }

    def _add_inference(self, outcome: Outcome, row: int, estimate: Estimate[F], request: Request) -> None:
        numbers, inference, name = outcome.numbers, self.inference, outcome.estimands[row]
        numbers["se"][row] = estimate.se
        numbers["lower"][row], numbers["upper"][row] = self.interval(estimate, request.level)
        if estimate.df is not None:
            outcome.extra("df")[row] = estimate.df
        if inference.interval == "profile":
            outcome.note(
                np.isnan(numbers["lower"][row]) | np.isnan(numbers["upper"][row]),
                "a profile limit was not found",
                row,
            )
        if (h0 := request.null_value(name, self.tests_zero)) is not None:
            numbers["p_value"][row] = self.test(estimate, h0)
            if inference.test != "wald":
                outcome.note(np.isnan(numbers["p_value"][row]), "the fit under h0 gives no test", row)
        if inference.includes_averaging(estimate.expression):
            outcome.note(np.broadcast_to(estimate.fitted.residual_df <= 0, outcome.size), NO_RESIDUAL_DF, row)
        if len(inference.clusters) > 1:
            outcome.note(estimate.variance < 0, "the two-way variance is negative, so no standard error", row)
        if not inference.resampled and (obstacle := inference.without_formula(estimate.expression)):
            reason = f"{obstacle} has no formula for its standard error. Use se: bootstrap"
            outcome.note(slice(None), reason, row)


def with_parameters(found: Mapping[str, FitReference], parameters: Iterable[str]) -> dict[str, FitReference]:
    """Default estimates, and then each parameter: as NAME, or as fit.NAME if a covariate has that name."""
    return dict(found) | {
        f"fit.{name}" if name in found else name: FitReference("fit", name) for name in parameters
    }


def on_sound_data(
    frame: ModelFrame, estimands: Sequence[str], analyse: Callable[[Index], Outcome]
) -> Outcome:
    """Analyse the data sets that have no fault and some complete row. The others get a status."""
    size, count = frame.batch.size, frame.count
    refusals = [(np.resize(any_in_row(each.rows), size), Status.ERROR, each.message) for each in frame.faults]
    refusals.append((count == 0, Status.SINGULAR, "every row has a missing value"))
    sound = np.flatnonzero(~np.any([mask for mask, _, _ in refusals], axis=0))
    if len(sound) == size:
        return analyse(slice(None))
    outcome = Outcome.empty(estimands, size)
    outcome.numbers["n_used"][:] = count
    if len(sound):
        outcome.put(sound, analyse(sound))
    for mask, status, message in refusals:
        outcome.fail(mask, status, message)
    return outcome
