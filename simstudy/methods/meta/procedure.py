"""Meta-analysis as a method."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from scipy import special

from simstudy.arrays import Array
from simstudy.design.formula import Formula
from simstudy.design.frame import ModelFrame
from simstudy.draw.batch import Batch
from simstudy.errors import InputError
from simstudy.expressions import Expression, FitReference, own_references
from simstudy.inference.estimate import Estimate
from simstudy.inference.link_scale import from_link_scale
from simstudy.inference.monotone import Monotone
from simstudy.inference.uncertainty import Uncertainty
from simstudy.inference.wald import Limits
from simstudy.keys import Identity
from simstudy.methods.describe import describe_model
from simstudy.methods.linear_fit import linear_frame
from simstudy.methods.meta.fitted import MetaFit, fit_meta
from simstudy.methods.model import ModelProcedure, with_parameters
from simstudy.methods.recipe import IGNORES_CLUSTERS, Recipe, operand
from simstudy.outcome import Outcome, Status
from simstudy.plan.description import Aims, Description, listed

_WEIGHTS = "inverse-variance weights"
ESTIMATORS = {
    "reml": f"{_WEIGHTS} and the restricted maximum-likelihood estimate of τ²",
    "dersimonian_laird": f"{_WEIGHTS} and DerSimonian and Laird's estimate of τ²",
    "paule_mandel": f"{_WEIGHTS} and Paule and Mandel's estimate of τ²",
    "ml": f"{_WEIGHTS} and the maximum-likelihood estimate of τ²",
    "common": _WEIGHTS,
}
_TAU_KNOWN = (
    "Its Wald interval takes τ² as known, so with few studies it is too short. "
    "With interval: hartung_knapp it allows for that."
)
_TAU = FitReference("fit", "tau")


def _of_tau_alone(estimate: Estimate[MetaFit]) -> Monotone | None:
    return estimate.dual.path if set(own_references(estimate.expression)) == {_TAU} else None


@dataclass(frozen=True)
class MetaAnalysis(ModelProcedure[MetaFit]):
    formula: Formula
    variance: Expression
    estimator: str

    @property
    def identity(self) -> Identity:
        return Identity(
            "MetaAnalysis",
            formula=self.formula,
            variance=self.variance,
            estimator=self.estimator,
            inference=self.inference,
        )

    @property
    def inputs(self) -> list[Expression]:
        return [*self.formula.expressions, self.variance]

    @property
    def formulas(self) -> list[Formula]:
        return [self.formula]

    def frame(self, batch: Batch) -> ModelFrame:
        frame = linear_frame(batch, self.formula, {"variance": self.variance}, self.inference.clusters)
        variances = frame.columns["variance"].array
        return frame.refusing(
            (~((variances > 0) & (variances < np.inf)), "a variance must be finite and above 0")
        )

    def fit(self, frame: ModelFrame) -> MetaFit:
        return fit_meta(frame, self.estimator, self.inference.interval == "hartung_knapp")

    def interval(self, estimate: Estimate[MetaFit], level: float) -> Limits:
        """For τ, the values at which Q is not in either tail (Viechtbauer 2007)."""
        if (monotone := _of_tau_alone(estimate)) is None:
            return super().interval(estimate, level)
        studies = estimate.fitted.studies
        distinct, which = np.unique(studies.df, return_inverse=True)
        quantiles = (special.chdtri(distinct, (1 + side * level) / 2)[which] for side in (-1, 1))
        return from_link_scale(monotone, *map(studies.where_q_is, quantiles))

    def test(self, estimate: Estimate[MetaFit], h0: Array) -> Array:
        """For τ, the test that goes with that interval. At 0 it has one tail, and is Cochran's."""
        if (monotone := _of_tau_alone(estimate)) is None:
            return super().test(estimate, h0)
        studies = estimate.fitted.studies
        tau2 = np.broadcast_to(monotone.backward(h0[:, None])[:, 0], len(studies.df))
        above = special.chdtrc(studies.df, np.maximum(studies.regression(tau2).squares, 0))
        return np.asarray(np.select([tau2 == 0, tau2 > 0], [above, 2 * np.minimum(above, 1 - above)], 0))

    def nested_test(self, fitted: MetaFit, uncertainty: Uncertainty, reduced: Formula) -> Array:
        return fitted.wald_test(reduced, self.inference, uncertainty)

    def judge(self, outcome: Outcome, fitted: MetaFit, estimates: Sequence[Estimate[MetaFit]]) -> None:
        outcome.note(fitted.status == Status.SINGULAR, "τ needs more studies than there are coefficients")
        fitted.judge(outcome, estimates)

    def default_estimates(self, frame: ModelFrame) -> dict[str, FitReference]:
        return with_parameters(
            super().default_estimates(frame), [] if self.estimator == "common" else ["tau"]
        )

    @property
    def likelihood(self) -> str | None:
        response = "".join(self.inputs[0].text.split())
        return f"density of {response}" if self.estimator in ("ml", "common") else None

    @property
    def restricted(self) -> bool:
        return self.estimator == "reml"

    def recipe(self, batch: Batch) -> Recipe:
        if self.inference.clusters:
            raise InputError(IGNORES_CLUSTERS)
        recipe = Recipe(frame := self.frame(batch), self.fit(frame))
        recipe.replaces(self.inputs[0], self.inputs[1:])
        mean, variance = recipe.linear("mean", "b", partial(FitReference, "coef")), operand(self.variance)
        variance += "" if self.estimator == "common" else f" + {recipe.parameter('tau')}^2"
        recipe.predictions["mean"] = mean
        recipe.data[recipe.response] = f"normal(mean={mean}, sd=sqrt({variance}))"
        return recipe

    def by_maximum_likelihood(self) -> Self:
        return replace(self, estimator="ml") if self.restricted else self

    def describe(self, aims: Aims) -> Description:
        text, asked = self.formula.text.strip(), self.inference
        kind = "common-effect" if self.estimator == "common" else "random-effects"
        kind += " meta-analysis" if self.formula.terms == ((),) else " meta-regression"
        subject = f"the {kind} {text} (sampling variance = {self.variance.text})"
        found = describe_model(
            subject, ESTIMATORS[self.estimator], [text, kind, self.estimator], asked, self.tests_zero, aims
        )
        of_tau = [name for name, each in self.estimates.items() if set(own_references(each)) == {_TAU}]
        after = found.after
        if of_tau and not asked.is_robust:
            after = (f"For {listed(of_tau)}, intervals and tests were the Q-profile's.", *after)
        plain = self.estimator != "common" and asked.df is None and not asked.is_robust
        caveats = {name: _TAU_KNOWN for name in asked.estimands if plain and name not in of_tau}
        return replace(found, after=after, caveats=caveats | dict(found.caveats))
