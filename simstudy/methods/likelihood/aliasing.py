"""Collinear covariates: which estimates they spoil, and when they spoil the whole fit."""

from collections.abc import Sequence

import numpy as np

from simstudy.arrays import any_in_row
from simstudy.inference.estimate import Estimate, F
from simstudy.methods.likelihood.fitted import LikelihoodFit
from simstudy.methods.likelihood.quantity import quantity
from simstudy.methods.likelihood.start import find_start
from simstudy.outcome import Outcome, Status

NEEDS = "this estimate needs a covariate that is constant, or a level with too few rows"
COLLINEAR = "the covariates are collinear, or there are fewer rows than coefficients"
INVOLVED = 1e-7  # a share of the gradient, well above the rounding error of orthonormalising


def fail_aliased(outcome: Outcome, fitted: LikelihoodFit, estimates: Sequence[Estimate[F]]) -> None:
    model = fitted.fit.model
    if model.aliased is None or not model.aliased.any():
        return
    for row, estimate in enumerate(estimates):
        duals = [estimate.dual]
        if fitted.fit.limit is not None:  # in the limit a link is flat, and hides what it depends on
            duals.append(quantity(estimate.expression, fitted.problem, find_start(model).theta))
        for gradient in (np.abs(dual.origin.gradient[:, 0]) for dual in duals):
            involved = (gradient * model.aliased).max(axis=1) > INVOLVED * gradient.max(axis=1)
            outcome.fail(involved & fitted.fit.succeeded, Status.SINGULAR, NEEDS, row)
    # A category that a sample happens to lack spoils only the estimates that involve it.
    outcome.fail(any_in_row(model.aliased) & ~fitted.problem.lacks_level(), Status.SINGULAR, COLLINEAR)
