"""A mixed model, and the inference drawn from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from simstudy.arrays import Array
from simstudy.design.formula import Formula
from simstudy.design.frame import ModelFrame
from simstudy.draw.batch import Batch
from simstudy.expressions import Expression, FitReference, own_references
from simstudy.inference.estimate import Estimate
from simstudy.inference.uncertainty import Uncertainty
from simstudy.keys import Identity
from simstudy.methods.aliasing import fail_aliased, is_collinear
from simstudy.methods.likelihood.describe import likelihood_words
from simstudy.methods.mixed.data import Effects, MixedData, columns_of, factor_of
from simstudy.methods.mixed.describe import describe
from simstudy.methods.mixed.fitted import MixedFit, fit_mixed
from simstudy.methods.mixed.hypotheses import nested_ratio_test, ratio_test, wald_test
from simstudy.methods.mixed.names import every_effect
from simstudy.methods.mixed.nesting import keeps_random
from simstudy.methods.mixed.parametric_bootstrap import fixed_part, redrawn
from simstudy.methods.mixed.recipe import draw_mixed
from simstudy.methods.mixed.spec import MixedSpec
from simstudy.methods.model import ModelProcedure, with_parameters
from simstudy.methods.read_inference import combinations
from simstudy.methods.recipe import Recipe
from simstudy.methods.request import Request
from simstudy.outcome import Outcome, Status
from simstudy.plan.description import Aims, Description

_UNIDENTIFIED = (
    "the data do not determine every variance: there may be too few groups, too few rows in each, "
    "or no variation left"
)


@dataclass(frozen=True)
class MixedMethod(ModelProcedure[MixedFit]):
    spec: MixedSpec

    @property
    def identity(self) -> Identity:
        return Identity("Mixed", spec=self.spec, inference=self.inference)

    @property
    def inputs(self) -> list[Expression]:
        return self.spec.expressions

    @property
    def formulas(self) -> list[Formula]:
        return [self.spec.formula]

    @property
    def groupings(self) -> list[Expression]:
        return [each.expression for term in self.spec.formula.random for each in term.groups]

    @property
    def units(self) -> Sequence[Expression]:
        """The groups that the formula does not nest in others."""
        terms = {factor_of(term): term for term in self.spec.formula.random}
        outermost = (term for factor, term in terms.items() if not any(other < factor for other in terms))
        return [combinations([each.expression for each in term.groups]) for term in outermost]

    def describe(self, aims: Aims) -> Description:
        return describe(self.spec, self.inference, self.tests_zero, aims)

    def warm_up(self) -> None:
        rows = np.arange(6)[None]
        effects = Effects(self.spec.formula.random[0], columns_of(np.ones((1, 1, 6))), rows // 2)
        with np.errstate(all="ignore"):
            self.spec.solve(
                MixedData(1, effects.z, 1.0 * (rows > 2), 0.0 * rows, np.ones((1, 1)), None, (effects,))
            )

    def frame(self, batch: Batch) -> ModelFrame:
        return self.spec.frame(batch)

    def fit(self, frame: ModelFrame) -> MixedFit:
        return fit_mixed(self.spec, frame, self.spec.data(frame), self.inference.df)

    def default_estimates(self, frame: ModelFrame) -> dict[str, FitReference]:
        found = super().default_estimates(frame) | every_effect(self.spec.formula, frame.layouts)
        return with_parameters(found, (each.name for each in self.spec.model.family.estimated[1:]))

    def test(self, estimate: Estimate[MixedFit], h0: Array) -> Array:
        return ratio_test(estimate, h0) if self.inference.test == "lr" else super().test(estimate, h0)

    def nested_test(self, fitted: MixedFit, uncertainty: Uncertainty, reduced: Formula) -> Array:
        if self.inference.nested_test == "wald" and keeps_random(reduced, self.spec.formula):
            return wald_test(fitted, reduced, self.inference, uncertainty)
        return nested_ratio_test(fitted, reduced)

    def judge(self, outcome: Outcome, fitted: MixedFit, estimates: Sequence[Estimate[MixedFit]]) -> None:
        outcome.note(fitted.status == Status.SINGULAR, _UNIDENTIFIED)
        outcome.note(
            fitted.status == Status.INFINITE, "the groups separate the responses, so an sd is infinite"
        )
        for row, estimate in enumerate(estimates):
            if any(node.prefix == "random_cor" for node in own_references(estimate.expression)):
                undefined = np.isnan(estimate.value) & (fitted.status == Status.BOUNDARY)
                outcome.fail(
                    undefined, Status.SINGULAR, "an effect with a variance of 0 has no correlation", row
                )
        aliased = fitted.solution.aliased
        fail_aliased(outcome, estimates, aliased, is_collinear(fitted.frame, aliased, fitted.used))

    @property
    def likelihood(self) -> str | None:
        return None if self.spec.reml else likelihood_words(self.spec.model)

    @property
    def restricted(self) -> bool:
        return self.spec.reml

    def recipe(self, batch: Batch) -> Recipe:
        draw_mixed(recipe := Recipe(frame := self.frame(batch), self.fit(frame)), self.spec)
        return recipe

    def by_maximum_likelihood(self) -> Self:
        return replace(self, spec=self.spec.by_ml)

    @property
    def cannot_redraw(self) -> str:
        return self.needs_more_than(self.spec.model.response)

    def redrawn_estimates(
        self, batch: Batch, streams: Sequence[np.random.Generator], counts: Sequence[int]
    ) -> Array:
        fitted, parts = self.fit(self.frame(batch)), []
        centre = fixed_part(fitted)
        for count in counts:
            y = np.concatenate([redrawn(fitted, b, centre, rng, count) for b, rng in enumerate(streams)])
            frame = self.frame(batch.take(sets := np.arange(batch.size).repeat(count)))
            data = replace(fitted.data.take(sets), y=np.nan_to_num(y))
            request = Request(0.5, {}, streams.__getitem__, range(len(sets)))
            estimates = self.results(fit_mixed(self.spec, frame, data, None), request).numbers["estimate"]
            parts.append(np.where(np.isnan(y[:, 0]), np.nan, estimates).reshape(-1, batch.size, count))
        return np.concatenate(parts, axis=2)
