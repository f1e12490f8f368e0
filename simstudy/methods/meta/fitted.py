"""A meta-analysis as a fitted thing. θ is the coefficients, and then τ²."""

from dataclasses import dataclass, replace

import numpy as np

from simstudy.arrays import Array
from simstudy.design.frame import ModelFrame
from simstudy.expressions import FitReference, Scope, Value
from simstudy.inference.monotone import Monotone
from simstudy.inference.prediction import last_parameter
from simstudy.inference.sandwich import Equations
from simstudy.methods.gls.likelihood import Profile
from simstudy.methods.linear_fit import LinearFit, block_diagonal, linear_data
from simstudy.methods.meta.heterogeneity import Studies
from simstudy.numerics.linear_algebra import times
from simstudy.outcome import Status


@dataclass(frozen=True, kw_only=True)
class MetaFit(LinearFit):
    studies: Studies
    profile: Profile

    def read_spread(self, reference: FitReference, scope: Scope, theta: Array) -> Value:
        tau2 = last_parameter(theta)
        return Value(np.sqrt(replace(tau2, monotone=Monotone(tau2, bounds=(0, np.inf)))))

    def equations(self) -> Equations:
        """Those of the coefficients, with the weights taken as known."""
        x, covariance = self.data.x, self.profile.covariance
        solved = x / (self.studies.variances + self.theta[:, -1:])[:, None]
        residuals = self.data.residuals - times(x.mT, self.profile.coefficients)
        return Equations(
            np.pad(solved * residuals[:, None], ((0, 0), (0, 1), (0, 0))),
            np.pad(covariance, ((0, 0), (0, 1), (0, 1))),
            self.used,
            self.residual_df,
            lambda: (covariance @ solved * x).sum(axis=1),
            hat=lambda: (solved, x),
        )


def fit_meta(frame: ModelFrame, estimator: str, rescaled: bool) -> MetaFit:
    """If it is `rescaled`, the covariance is multiplied by Q/df (Hartung and Knapp 2001), even below 1."""
    data, every = linear_data(frame, frame.used), np.ones((1, frame.batch.rows))
    variances = frame.filled(frame.columns["variance"].array) * every
    studies = Studies(data, variances, every if frame.used is None else frame.used)
    tau2, spread = studies.estimate(estimator)
    maximised, free = estimator in ("reml", "ml", "common"), estimator != "common"
    profile = studies.at(tau2, estimator == "reml") if maximised else studies.regression(tau2)
    scale = np.maximum(profile.squares, 0) / studies.df if rescaled else np.ones(1)
    status = np.select(
        [free & (studies.df < 1), np.isnan(tau2), free & (tau2 == 0)],
        [Status.SINGULAR, Status.NOT_CONVERGED, Status.BOUNDARY],
    )
    return MetaFit(
        batch=frame.batch,
        theta=np.column_stack([data.start + profile.coefficients, tau2]),
        covariance=block_diagonal(profile.covariance * scale[:, None, None], spread[:, None, None]),
        status=status.astype(np.int8),
        used=frame.used,
        n_used=frame.count,
        n_parameters=data.rank + free,
        residual_df=studies.df,
        loglik=profile.loglik(data, frame.count) if maximised else np.full(1, np.nan),
        data=data,
        studies=studies,
        profile=profile,
    )
