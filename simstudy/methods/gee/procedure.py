"""GEE as a method."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from simstudy.arrays import Array
from simstudy.design.formula import Formula
from simstudy.design.frame import ModelFrame
from simstudy.draw.batch import Batch
from simstudy.expressions import Expression, FitReference, own_references
from simstudy.inference.estimate import Estimate
from simstudy.inference.uncertainty import Uncertainty
from simstudy.keys import Identity
from simstudy.methods.correlation_structure import NO_PAIRS, CorrelatedProcedure, correlation_words
from simstudy.methods.describe import describe_model
from simstudy.methods.gee.fitted import GeeFit, is_indefinite, solve_equations
from simstudy.methods.likelihood.aliasing import judge_aliasing
from simstudy.methods.likelihood.batches import Analyser
from simstudy.methods.likelihood.describe import model_words
from simstudy.methods.likelihood.fit import Fit
from simstudy.methods.likelihood.maximum_likelihood import fit_together
from simstudy.methods.likelihood.nested import nested_test
from simstudy.methods.likelihood.problem import Problem, build_problem, likelihood_frame
from simstudy.methods.likelihood.spec import ModelSpec
from simstudy.methods.model import on_sound_data, with_parameters
from simstudy.methods.request import Request
from simstudy.outcome import Outcome, Status
from simstudy.plan.description import Aims, Description

_MOMENTS = "The scale and any working correlation were estimated by moments of Pearson's residuals."
_FEW_GROUPS = (
    "With few groups the plain sandwich is too small, and so are normal quantiles. se: cr2 with "
    "df: satterthwaite, or se: cr3, allows for that."
)


@dataclass(frozen=True)
class Gee(CorrelatedProcedure[GeeFit]):
    """`model` is the likelihood of independent rows that has the same mean and variance function."""

    model: ModelSpec

    @property
    def identity(self) -> Identity:
        return Identity("Gee", model=self.model, correlation=self.correlation, inference=self.inference)

    @property
    def inputs(self) -> list[Expression]:
        return [*self.model.expressions, *self.correlation.expressions]

    @property
    def formulas(self) -> list[Formula]:
        return [self.model.formula]

    def frame(self, batch: Batch) -> ModelFrame:
        groups = [*self.correlation.expressions, *self.inference.clusters]
        return self.correlation.checked(likelihood_frame(self.model, batch, groups))

    def fit(self, frame: ModelFrame) -> GeeFit:
        problem = build_problem(self.model, frame)
        return solve_equations(fit_together(problem.model), problem, self.correlation, self.by_row)

    def apply(self, batch: Batch, request: Request) -> Outcome:
        """Unlike `fit`, this looks for separation only in the data sets that may have it."""

        def results(fit: Fit, problem: Problem, request: Request) -> Outcome:
            return self.results(solve_equations(fit, problem, self.correlation, self.by_row), request)

        with np.errstate(all="ignore"):
            frame = self.frame(batch)
            problem = build_problem(self.model, frame)
            analyse = Analyser(self.estimands, results, reads_rows=True, reads_spread=True)
            return on_sound_data(
                frame, self.estimands, lambda sound: analyse(problem.take(sound), request.take(sound))
            )

    def nested_test(self, fitted: GeeFit, uncertainty: Uncertainty, reduced: Formula) -> Array:
        return nested_test(reduced, fitted, self.inference, uncertainty)

    def judge(self, outcome: Outcome, fitted: GeeFit, estimates: Sequence[Estimate[GeeFit]]) -> None:
        indefinite = is_indefinite(fitted) & fitted.fit.succeeded
        outcome.note(indefinite, "the working correlation is not positive definite")
        outcome.note(fitted.status == Status.NOT_CONVERGED, "the estimating equations were not solved")
        outcome.note((fitted.status == Status.SINGULAR) & (fitted.panel.sizes.max(axis=1) < 2), NO_PAIRS)
        judge_aliasing(outcome, fitted, estimates)
        mean = self.model.family.estimated[0].name
        for row, each in enumerate(self.estimates.values() if self.inference.se != "none" else ()):
            if any(node.prefix == "fit" and node.name != mean for node in own_references(each)):
                reason = "a working parameter has no SE but the bootstrap's"
                outcome.lose_inference(~outcome.failed[row], reason, row)

    def default_estimates(self, frame: ModelFrame) -> dict[str, FitReference]:
        one_correlation = self.correlation.structure in ("exchangeable", "ar1")
        working = ["dispersion", "correlation"] if one_correlation else ["dispersion"]
        return with_parameters(super().default_estimates(frame), working)

    def describe(self, aims: Aims) -> Description:
        model, asked, correlation = self.model, self.inference, self.correlation
        by = f"generalised estimating equations under {correlation_words(correlation, 'working correlation')}"
        heading = [model.formula.text.strip(), model.family.name, f"{model.link.name} link"]
        subject = model_words(model).replace("the ", "the marginal ", 1)
        found = describe_model(
            subject, by, [*heading, f"{correlation.structure} GEE"], asked, self.tests_zero, aims
        )
        plain = asked.estimands if asked.se == "cr0" and asked.df is None else ()
        caveats = dict.fromkeys(plain, _FEW_GROUPS) | dict(found.caveats)
        return replace(found, after=(_MOMENTS, *found.after), caveats=caveats)
