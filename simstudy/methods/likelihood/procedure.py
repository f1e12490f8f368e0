"""A likelihood for independent rows, and the inference drawn from it."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from simstudy.arrays import Array
from simstudy.design.formula import Formula
from simstudy.design.frame import ModelFrame
from simstudy.draw.batch import Batch
from simstudy.errors import InputError
from simstudy.expressions import Expression, FitReference, Literal, names, walk
from simstudy.expressions.evaluate import has_reduction
from simstudy.families.binomial import Binomial
from simstudy.families.user import UserFamily
from simstudy.inference.curve import LikelihoodCurve
from simstudy.inference.settings import USUAL_DF
from simstudy.inference.uncertainty import Uncertainty
from simstudy.inference.wald import Limits
from simstudy.keys import Identity
from simstudy.methods.capabilities import ByTotal, CurveRequest, Information, NoCurve, Screening
from simstudy.methods.likelihood.aliasing import judge_aliasing
from simstudy.methods.likelihood.batches import Analyser
from simstudy.methods.likelihood.compiled_search import compile_for
from simstudy.methods.likelihood.curve import curve_of
from simstudy.methods.likelihood.describe import describe, likelihood_words
from simstudy.methods.likelihood.fit import Fit
from simstudy.methods.likelihood.fitted import Estimated, LikelihoodFit, corrected
from simstudy.methods.likelihood.hypotheses import likelihood_test, wald_test
from simstudy.methods.likelihood.information import ExpectedInformation
from simstudy.methods.likelihood.intervals import INTERVALS
from simstudy.methods.likelihood.maximum_likelihood import fit_together
from simstudy.methods.likelihood.nested import nested_test
from simstudy.methods.likelihood.of_sample import LikelihoodOfSample
from simstudy.methods.likelihood.parametric_bootstrap import fitted_distributions, redrawn
from simstudy.methods.likelihood.problem import Problem, build_problem, likelihood_frame
from simstudy.methods.likelihood.quantity import default_references
from simstudy.methods.likelihood.recipe import draw_response, replace_response
from simstudy.methods.likelihood.spec import ModelSpec
from simstudy.methods.model import ModelProcedure, on_sound_data
from simstudy.methods.recipe import IGNORES_CLUSTERS, Recipe
from simstudy.methods.request import Request
from simstudy.methods.sample_likelihood import SampleLikelihood
from simstudy.numerics.compiled import is_long_run
from simstudy.numerics.normal_equations import WIDEST
from simstudy.outcome import Outcome
from simstudy.plan.description import Aims, Description
from simstudy.usercode import UserFunction

_WIDE_VALUES = 500_000  # in the designs that are built at once, where fitting each takes milliseconds


@dataclass(frozen=True)
class LikelihoodMethod(ModelProcedure[LikelihoodFit]):
    model: ModelSpec

    @property
    def identity(self) -> Identity:
        asked = self.inference
        plain = Identity(
            "BuiltIn",
            model=self.model,
            se=asked.se if asked.is_robust else "model",
            cluster=asked.clusters[0] if len(asked.clusters) == 1 else asked.clusters or None,
            interval=asked.interval,
            test=asked.test,
            resampling="nonparametric",
            resamples=999,
            estimates=asked.estimates,
            tests=asked.tests,
        )
        by_wald = asked.tests and asked.nested_test == "wald" and not asked.is_robust
        return plain.plus(
            df=None if asked.df == USUAL_DF else asked.df,
            nested_test="wald" if by_wald else None,
            scores=asked.scores or None,
            own_scale=(asked.own_scale and asked.se != "none") or None,
        )

    @property
    def inputs(self) -> list[Expression]:
        return self.model.expressions

    @property
    def formulas(self) -> list[Formula]:
        return list(self.model.formulas.values())

    @property
    def functions(self) -> list[UserFunction]:
        return [self.model.family.function] if isinstance(self.model.family, UserFamily) else []

    def with_functions(self, change: Callable[[UserFunction], UserFunction]) -> Self:
        if not isinstance(family := copy.copy(self.model.family), UserFamily):
            return self
        family.function = change(family.function)
        return replace(self, model=replace(self.model, family=family))

    def warm_up(self) -> None:
        if is_long_run() and self.covariates:
            compile_for(self.model.family)

    def describe(self, aims: Aims) -> Description:
        return describe(self.model, self.inference, self.tests_zero, aims)

    def frame(self, batch: Batch) -> ModelFrame:
        return likelihood_frame(self.model, batch, self.inference.clusters)

    def fit(self, frame: ModelFrame) -> LikelihoodFit:
        problem = build_problem(self.model, frame)
        return corrected(fit_together(problem.model), problem, self.model.estimator)

    def apply(self, batch: Batch, request: Request) -> Outcome:
        """Unlike `fit`, this takes short cuts, and looks for separation only where there may be some."""
        with np.errstate(all="ignore"):
            frame = self.frame(batch)
            width = sum(len(layout.columns) for layout in frame.layouts.values())
            if (tile := _WIDE_VALUES // (width * batch.rows + 1) + 1) >= batch.size or width <= WIDEST:
                return self._apply(frame, request)
            # Of a wide model, only the replicates that are wanted get a design.
            outcome = Outcome.empty(self.estimands, batch.size)
            for start in sorted({position // tile * tile for position in request.wanted} or {0}):
                part = slice(start, start + tile)
                outcome.put(part, self._apply(self.frame(batch.take(part)), request.take(part)))
            return outcome

    def _apply(self, frame: ModelFrame, request: Request) -> Outcome:
        problem, analyse = build_problem(self.model, frame), self._analyser(frame)
        return on_sound_data(
            frame, self.estimands, lambda sound: analyse(problem.take(sound), request.take(sound))
        )

    def _analyser(self, frame: ModelFrame) -> Analyser:
        asked, estimates = self.inference, self.estimates.values()

        def results(fit: Fit, problem: Problem, request: Request) -> Outcome:
            return self.results(corrected(fit, problem, self.model.estimator), request)

        read = [
            *estimates,
            *asked.expressions,
            *(filter(has_reduction, self.inputs) if asked.is_stacked else ()),
        ]
        reads_rows = (
            asked.after_steps or has_reduction(*read) or bool(frame.batch.columns.keys() & names(*read))
        )
        named = [
            node.category or 0
            for each in estimates
            for node in walk(each.root)
            if isinstance(node, FitReference)
        ]
        coded = self.model.family.estimated[0].rank and not frame.response.rank
        spread = asked.is_robust or self.model.estimator == "quasi"
        return Analyser(self.estimands, results, reads_rows, spread, max(named, default=0) if coded else None)

    def interval(self, estimate: Estimated, level: float) -> Limits:
        return INTERVALS[self.inference.interval](estimate, level)

    def test(self, estimate: Estimated, h0: Array) -> Array:
        return wald_test(estimate, h0) if self.inference.test == "wald" else likelihood_test(estimate, h0)

    def nested_test(self, fitted: LikelihoodFit, uncertainty: Uncertainty, reduced: Formula) -> Array:
        return nested_test(reduced, fitted, self.inference, uncertainty)

    def judge(self, outcome: Outcome, fitted: LikelihoodFit, estimates: Sequence[Estimated]) -> None:
        judge_aliasing(outcome, fitted, estimates)

    @property
    def cannot_redraw(self) -> str:
        model = self.model
        if model.estimator == "quasi" or not model.family.drawable:
            return "needs a distribution to draw from"
        if model.weights and not model.weights_are_precisions:
            return "has no distribution for weighted rows"
        if self.inference.clusters:
            return "draws independent rows, and so ignores the clusters"
        if reason := self.needs_more_than(model.response):
            return reason
        if "event" in model.known and model.known["event"].root != Literal(1.0):
            return "would need a model of the censoring"
        return ""

    def redrawn_estimates(
        self, batch: Batch, streams: Sequence[np.random.Generator], counts: Sequence[int]
    ) -> Array:
        frame = self.frame(batch)
        problem, analyse = build_problem(self.model, frame), self._analyser(frame)
        given, parts = fitted_distributions(problem, self.model.estimator), []
        for count in counts:
            request = Request(0.5, {}, streams.__getitem__, range(batch.size * count))
            estimates = analyse(redrawn(problem, given, streams, count), request).numbers["estimate"]
            parts.append(estimates.reshape(len(estimates), batch.size, count))
        return np.concatenate(parts, axis=2)

    def screen(self, batch: Batch) -> Screening:
        found, response = super().screen(batch), self.frame(batch).response
        faults = tuple(
            replace(each, message=f"for the {self.model.family.name} model {each.message}")
            for each in found.faults
        )
        if not self.model.family.estimated[0].rank:
            return replace(found, faults=faults)
        levels = ", ".join(f"{i} = {name}" for i, name in enumerate(response.levels()))
        notes = (f"Categories: {levels}.",) if response.is_categorical else ()
        return Screening(found.used, faults, found.used is not None, notes)

    def default_estimates(self, frame: ModelFrame) -> dict[str, FitReference]:
        found = default_references(self.model, build_problem(self.model, frame))
        if self.inference.interval == "chi_square":  # which is for the spread alone, and that comes last
            return dict([found.popitem()])
        return found

    @property
    def likelihood(self) -> str | None:
        return likelihood_words(self.model)

    def recipe(self, batch: Batch) -> Recipe:
        if self.inference.clusters:
            raise InputError(IGNORES_CLUSTERS)
        recipe = Recipe(frame := self.frame(batch), self.fit(frame))
        replace_response(recipe, self.model)
        draw_response(recipe, self.model)
        return recipe

    def curve(self, batch: Batch, asked: CurveRequest) -> LikelihoodCurve:
        if self.model.estimator == "quasi":
            return super().curve(batch, asked)
        with np.errstate(all="ignore"):
            problem = build_problem(self.model, self.frame(batch))
            asked = replace(
                asked, reported=(asked.reported[0] or self.inference.interval, *asked.reported[1:])
            )
            return curve_of(self.model, problem, self.estimates[asked.estimand], asked)

    def likelihood_of(self, batch: Batch, estimand: str) -> SampleLikelihood:
        if self.model.estimator == "quasi" or estimand not in self.estimates:
            return super().likelihood_of(batch, estimand)
        if (frame := self.frame(batch)).faults or not frame.count[0]:
            raise NoCurve(frame.faults[0].message if frame.faults else "no row is complete")
        return LikelihoodOfSample(self.model, build_problem(self.model, frame), self.estimates, estimand)

    @property
    def by_total(self) -> ByTotal | None:
        model, asked = self.model, self.inference
        if (
            not model.family.sum_is_sufficient
            or model.formula.terms != ((),)
            or asked.clusters
            or model.weights
        ):
            return None
        if self.computes_from(model.response) or self.scores:
            return None
        trials = model.known["trials"].root if "trials" in model.known else Literal(1.0)
        most = trials if isinstance(model.family, Binomial) else Literal(np.inf)
        if not asked.is_robust and model.estimator != "quasi":
            return ByTotal(self, model.response, most)
        plain = replace(
            self.point_estimator(self.estimands),
            model=replace(model, estimator=model.estimator.replace("quasi", "ml")),
        )
        return ByTotal(plain, model.response, most, ("se", "lower", "upper", "p_value"))

    @property
    def information(self) -> Information | None:
        return None if self.model.weights else ExpectedInformation(replace(self.model, estimator="ml"))
