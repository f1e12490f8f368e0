"""Collinear covariates: which estimates they spoil, and when they spoil the whole fit.

A coefficient is aliased if its column is a combination of those before it. `aliased` is a (B|1, k) mask of
the first k parameters, in the orthonormal coordinates of the fit.
"""

from collections.abc import Sequence

import numpy as np

from simstudy.arrays import Array, any_in_row
from simstudy.design.frame import ModelFrame
from simstudy.inference.dual import Dual
from simstudy.inference.estimate import Estimate, F
from simstudy.outcome import Outcome, Status

INVOLVED = 1e-7  # a share of the gradient, well above the rounding error of orthonormalising
_NEEDS = "this estimate needs a covariate that is constant, or a level with too few rows"
_COLLINEAR = "the covariates are collinear, or there are fewer rows than coefficients"


def is_collinear(frame: ModelFrame, aliased: Array, weights: Array | None) -> Array:
    """(B|1,). Not where a sample only happens to lack a category, which spoils just the estimates of that."""
    found = any_in_row(aliased)
    if not found.any():
        return found
    return np.asarray(found & ~frame.layouts["mean"].lacks_level(frame.variables["mean"], weights))


def fail_aliased(
    outcome: Outcome, estimates: Sequence[Estimate[F]], aliased: Array, collinear: Array
) -> None:
    """Fail the estimates that need an aliased coefficient, and every row of the `collinear` data sets."""
    if not aliased.any():
        return
    for row, estimate in enumerate(estimates):
        fail_if_involved(outcome, row, estimate.dual, aliased, estimate.fitted.status)
    outcome.fail(np.broadcast_to(collinear, outcome.size), Status.SINGULAR, _COLLINEAR)


def fail_if_involved(outcome: Outcome, row: int, value: Dual, aliased: Array, status: Array) -> None:
    """Fail one row where its value moves with an aliased coefficient. A fit that failed keeps its reason."""
    gradient = np.abs(value.origin.gradient[:, 0, : aliased.shape[1]])
    involved = (gradient * aliased).max(axis=1) > INVOLVED * gradient.max(axis=1)
    outcome.fail(involved & (status < Status.NOT_CONVERGED), Status.SINGULAR, _NEEDS, row)
