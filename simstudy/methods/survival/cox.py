"""Cox's proportional hazards regression."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from simstudy.arrays import Array, any_in_row
from simstudy.design.formula import Formula
from simstudy.design.frame import ModelFrame
from simstudy.draw.batch import Batch
from simstudy.expressions import FitReference
from simstudy.inference.curve import LikelihoodCurve
from simstudy.inference.estimate import Estimate
from simstudy.inference.reference import critical_value, upper_tail
from simstudy.inference.uncertainty import Uncertainty, reference_df
from simstudy.inference.wald import Limits
from simstudy.keys import Identity
from simstudy.methods.aliasing import INVOLVED
from simstudy.methods.capabilities import CurveRequest, NoCurve
from simstudy.methods.describe import describe_model
from simstudy.methods.survival.curve import curve_of
from simstudy.methods.survival.fitted import CoxFit, fit_cox
from simstudy.methods.survival.maximum import find_peak
from simstudy.methods.survival.model import SurvivalModel, tiny_follow_up
from simstudy.methods.survival.nested import nested_statistic, tested_directions
from simstudy.methods.survival.partial_likelihood import PartialLikelihood
from simstudy.methods.survival.profile import Profile
from simstudy.numerics.gram_schmidt import orthonormalise_in_place
from simstudy.numerics.linear_algebra import times, unit
from simstudy.outcome import Outcome, Status
from simstudy.plan.description import Aims, Description

_UNDETERMINED = "this needs a covariate that is collinear, or the same throughout every risk set"


@dataclass(frozen=True)
class Cox(SurvivalModel[CoxFit]):
    ties: str

    @property
    def identity(self) -> Identity:
        return Identity("Cox", spec=self.spec, ties=self.ties, inference=self.inference)

    def fit(self, frame: ModelFrame) -> CoxFit:
        return fit_cox(frame, self.spec.follow_up(frame), self.ties == "efron")

    def warm_up(self) -> None:
        design, _ = orthonormalise_in_place(np.array([[[1.0, -1.0]]]), None)
        likelihood = PartialLikelihood(tiny_follow_up(), design, None, True)
        with np.errstate(all="ignore"):
            likelihood.scores(find_peak(likelihood).best.theta)

    def default_estimates(self, frame: ModelFrame) -> dict[str, FitReference]:
        return dict(list(super().default_estimates(frame).items())[1:])

    def interval(self, estimate: Estimate[CoxFit], level: float) -> Limits:
        if self.inference.interval == "profile":
            return Profile(estimate, "profile").limits(critical_value(level, estimate.df))
        return super().interval(estimate, level)

    def test(self, estimate: Estimate[CoxFit], h0: Array) -> Array:
        if (kind := self.inference.test) != "wald":
            return Profile(estimate, f"test: {kind}").p_value(h0, kind)
        return super().test(estimate, h0)

    def nested_test(self, fitted: CoxFit, uncertainty: Uncertainty, reduced: Formula) -> Array:
        df = reference_df(fitted, self.inference, uncertainty, np.zeros_like(fitted.theta[:1]))
        tested = tested_directions(fitted, reduced)
        statistic = nested_statistic(fitted, tested, self.inference.nested_test, uncertainty)
        return upper_tail(statistic, np.rint(np.einsum("bii->b", tested)), df)

    def judge(self, outcome: Outcome, fitted: CoxFit, estimates: Sequence[Estimate[CoxFit]]) -> None:
        peak = fitted.peak
        if peak.aliased.any():
            # A limit can hide what an estimate reads.
            finite = replace(fitted, peak=replace(peak, limit=None))
            for row, estimate in enumerate(estimates):
                gradient = unit(replace(estimate, fitted=finite).gradient)
                involved = np.abs(times(peak.aliased, gradient)).max(axis=1) > INVOLVED
                outcome.fail(involved, Status.SINGULAR, _UNDETERMINED, row)
        for row, reduced in enumerate(self.inference.tests.values(), len(estimates)):
            outcome.fail(~any_in_row(tested_directions(fitted, reduced)), Status.SINGULAR, _UNDETERMINED, row)
        outcome.fail(
            np.einsum("bn->b", peak.likelihood.sets.deaths) == 0, Status.SINGULAR, "there are no events"
        )

    @property
    def likelihood(self) -> str:
        """Two partial likelihoods are comparable only on the same risk sets."""
        settings = ", ".join([*self.spec.settings, f"ties = {self.ties}"])
        return f"partial likelihood of {''.join(self.spec.time.text.split())} ({settings})"

    def curve(self, batch: Batch, asked: CurveRequest) -> LikelihoodCurve:
        if asked.search:
            raise NoCurve(f"--search does not apply to {asked.method}, whose likelihood is partial")
        asked = replace(asked, reported=(asked.reported[0] or self.inference.interval, *asked.reported[1:]))
        with np.errstate(all="ignore"):
            return curve_of(self.fit(self.frame(batch)), self.estimates[asked.estimand], asked)

    def describe(self, aims: Aims) -> Description:
        return describe_model(
            f"the Cox proportional hazards model {self.spec.words()}",
            f"maximum partial likelihood ({self.ties.title()}'s approximation for ties)",
            [self.spec.formula.text.strip(), "Cox", f"{self.ties.title()} ties"],
            self.inference,
            self.tests_zero,
            aims,
        )
