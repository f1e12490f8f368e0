"""Generalised least squares as a method."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from simstudy.arrays import Array
from simstudy.design.formula import Formula
from simstudy.design.frame import ModelFrame, kept_columns
from simstudy.draw.batch import Batch
from simstudy.expressions import Expression, FitReference
from simstudy.inference.estimate import Estimate
from simstudy.inference.reference import upper_tail
from simstudy.inference.uncertainty import Uncertainty
from simstudy.keys import Identity
from simstudy.methods.correlation_structure import NO_PAIRS, CorrelatedProcedure, correlation_words
from simstudy.methods.describe import describe_model, offset_words, with_settings
from simstudy.methods.gls.fitted import GlsFit, fit_gls
from simstudy.methods.linear_fit import linear_frame
from simstudy.methods.model import with_parameters
from simstudy.methods.request import Request
from simstudy.numerics.linear_algebra import times
from simstudy.outcome import Outcome, Status
from simstudy.plan.description import Aims, Description

ESTIMATORS = {"reml": "restricted maximum likelihood", "ml": "maximum likelihood"}
_TILE_VALUES = 400_000  # in the largest arrays of the unstructured fits that are made together
_DEGENERATE = "the likelihood has no maximum at which the covariance is positive definite. Too few groups?"


@dataclass(frozen=True)
class Gls(CorrelatedProcedure[GlsFit]):
    formula: Formula
    estimator: str
    weights: Expression | None = None

    @property
    def identity(self) -> Identity:
        return Identity(
            "Gls",
            formula=self.formula,
            correlation=self.correlation,
            estimator=self.estimator,
            weights=self.weights,
            inference=self.inference,
        )

    @property
    def inputs(self) -> list[Expression]:
        return [*self.formula.expressions, *self.correlation.expressions, *filter(None, [self.weights])]

    @property
    def formulas(self) -> list[Formula]:
        return [self.formula]

    def frame(self, batch: Batch) -> ModelFrame:
        numbers = {"weights": self.weights} if self.weights else {}
        groups = [*self.correlation.expressions, *self.inference.clusters]
        return self.correlation.checked(linear_frame(batch, self.formula, numbers, groups))

    def fit(self, frame: ModelFrame) -> GlsFit:
        fitted = replace(fit_gls(frame, self.correlation, self.estimator == "reml"), by_row=self.by_row)
        return fitted.adjusted() if self.inference.df == "kenward_roger" and self.restricted else fitted

    def apply(self, batch: Batch, request: Request) -> Outcome:
        """An unstructured covariance takes much memory, so its fits are made a few at a time."""
        if self.correlation.structure != "unstructured":
            return super().apply(batch, request)
        with np.errstate(all="ignore"):
            frame = self.frame(batch.take(slice(0, 1)))
        visits = self.correlation.panel(frame.batch, frame.used).width
        width = len(frame.layouts["mean"].columns) + visits
        tile = _TILE_VALUES // (batch.rows * width + (visits * width) ** 2) + 1
        outcome = Outcome.empty(self.estimands, batch.size)
        for part in (slice(start, start + tile) for start in range(0, batch.size, tile)):
            outcome.put(part, super().apply(batch.take(part), request.take(part)))
        return outcome

    def nested_test(self, fitted: GlsFit, uncertainty: Uncertainty, reduced: Formula) -> Array:
        inference = self.inference
        if inference.nested_test == "lr":
            return self._likelihood_ratio(fitted, reduced)
        if inference.is_robust or inference.df not in ("satterthwaite", "kenward_roger"):
            return fitted.wald_test(reduced, inference, uncertainty)
        rows, counts = fitted.restrictions(reduced)
        rows = np.broadcast_to(rows, (len(fitted.theta), *rows.shape[1:]))
        counts, p_values = np.broadcast_to(counts, len(rows)), np.full(len(rows), np.nan)
        for count in np.unique(counts[counts > 0]):
            some, k = counts == count, fitted.width
            contrasts = rows[some, :count, :k]
            values = times(contrasts, fitted.theta[some, :k])
            estimated = fitted.estimated.take(some)
            p_values[some] = (
                estimated.satterthwaite_test(contrasts, values)
                if inference.df == "satterthwaite"
                else estimated.kenward_roger_test(contrasts, values, fitted.covariance[some, :k, :k])
            )
        return p_values

    def _likelihood_ratio(self, fitted: GlsFit, reduced: Formula) -> Array:
        """Restricted likelihoods of different formulas cannot be compared, so both fits are by ML."""
        frame = fitted.frame
        full = fitted if self.estimator == "ml" else fit_gls(frame, self.correlation, False)
        small = fit_gls(
            frame, self.correlation, False, kept_columns(fitted.data.layout, reduced, frame.batch)
        )
        p_values = upper_tail(2 * (full.loglik - small.loglik), full.data.rank - small.data.rank, None)
        return np.where(np.maximum(full.status, small.status) < Status.NOT_CONVERGED, p_values, np.nan)

    def judge(self, outcome: Outcome, fitted: GlsFit, estimates: Sequence[Estimate[GlsFit]]) -> None:
        failed = fitted.status >= Status.NOT_CONVERGED
        if self.correlation.structure == "unstructured":
            outcome.note(failed, _DEGENERATE)
        if self.correlation.structure != "independent":
            outcome.note(failed & (fitted.panel.sizes.max(axis=1) < 2), NO_PAIRS)
        exact = ~np.asarray(fitted.data.residuals.any(axis=1))
        outcome.note(exact, "the fit is exact, so there is no covariance to fit")
        fitted.judge(outcome, estimates)

    def default_estimates(self, frame: ModelFrame) -> dict[str, FitReference]:
        spread = {"independent": ["sd"], "unstructured": []}.get(
            self.correlation.structure, ["sd", "correlation"]
        )
        return with_parameters(super().default_estimates(frame), spread)

    @property
    def likelihood(self) -> str | None:
        response = "".join(self.inputs[0].text.split())
        return f"density of {response}" if self.estimator == "ml" else None

    @property
    def restricted(self) -> bool:
        return self.estimator == "reml"

    def by_maximum_likelihood(self) -> Self:
        return replace(self, estimator="ml") if self.restricted else self

    def describe(self, aims: Aims) -> Description:
        correlation, text = self.correlation, self.formula.text.strip()
        noun = "covariance" if correlation.structure == "unstructured" else "correlation"
        extras = [
            correlation_words(correlation, noun),
            *offset_words(self.formula),
            *(f"weights = {each.text}" for each in filter(None, [self.weights])),
        ]
        return describe_model(
            with_settings(f"the normal linear model {text}", extras),
            f"generalised least squares and {ESTIMATORS[self.estimator]}",
            [text, f"{correlation.structure} GLS", self.estimator],
            self.inference,
            self.tests_zero,
            aims,
        )
