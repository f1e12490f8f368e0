"""A Cox model's fit, as a fitted thing."""

from dataclasses import dataclass, replace

import numpy as np

from simstudy.arrays import Array
from simstudy.design.formula import Formula
from simstudy.design.frame import ModelFrame
from simstudy.design.matrix import Layout
from simstudy.errors import InputError
from simstudy.expressions import FitReference, Scope, Value
from simstudy.inference.fitted import FittedModel
from simstudy.inference.prediction import DesignRows
from simstudy.inference.sandwich import Equations
from simstudy.methods.survival.maximum import Peak, find_peak
from simstudy.methods.survival.partial_likelihood import PartialLikelihood
from simstudy.methods.survival.risk_sets import FollowUp
from simstudy.numerics.gram_schmidt import orthonormalise_in_place
from simstudy.outcome import Status


@dataclass(frozen=True, kw_only=True)
class CoxFit(FittedModel):
    """The coefficients are `basis` (B|1, P, P) times θ. The `layout` also has an intercept, first."""

    layout: Layout
    basis: Array
    peak: Peak

    def read(self, reference: FitReference, scope: Scope, theta: Array) -> Value:
        if reference.prefix != "coef":
            raise InputError(
                f"a Cox model has no {reference.prefix}.{reference.name}. It has log hazard ratios, "
                f'as in coef["{self.layout.names[1]}"]'
            )
        if not (position := self.layout.position(reference.indexed_name)):
            raise InputError("a Cox model has no intercept: that is part of the baseline hazard")
        dual = DesignRows(self.basis[:, position - 1, :, None]).linear(theta, slice(None))
        return Value(replace(dual, limit=self.peak.limit))

    def equations(self) -> Equations:
        return Equations(self.peak.remaining.scores(self.theta), self.covariance, self.used, self.residual_df)


def with_intercept(formula: Formula) -> Formula:
    """As in R, the baseline hazard stands for one whatever the formula says, and categories are coded so."""
    return replace(formula, terms=((), *filter(None, formula.terms)))


def fit_cox(frame: ModelFrame, rows: FollowUp, efron: bool) -> CoxFit:
    layout, batch = frame.layouts["time"], frame.batch
    if len(layout.columns) == 1:
        raise InputError(f"{layout.formula.place}: a Cox model needs a covariate that has two values or more")
    design, basis = orthonormalise_in_place(frame.design("time"), frame.used)
    offset = frame.offsets["time"].array if frame.offsets else None
    likelihood = PartialLikelihood(rows, design[:, 1:], offset, efron)
    peak = find_peak(likelihood)
    rank = peak.aliased.shape[1] - np.rint(np.einsum("bii->b", peak.aliased))
    runs_off = np.zeros(batch.size, bool) if peak.limit is None else peak.limit.runs_off
    status = np.select(
        [rank == 0, ~peak.converged, runs_off],
        [Status.SINGULAR, Status.NOT_CONVERGED, Status.BOUNDARY],
        Status.OK,
    )
    return CoxFit(
        batch=batch,
        theta=peak.best.theta,
        covariance=peak.best.covariance,
        status=status,
        used=frame.used,
        n_used=likelihood.sets.size.astype(float),
        n_parameters=rank,
        residual_df=likelihood.sets.size - rank,
        loglik=peak.best.value,
        layout=layout,
        basis=basis[:, 1:, 1:],
        peak=peak,
    )
