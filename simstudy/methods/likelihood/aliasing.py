"""The verdicts on collinear covariates, for a likelihood whose coefficients may also run off."""

from collections.abc import Sequence

from simstudy.arrays import any_in_row
from simstudy.inference.estimate import Estimate, F
from simstudy.methods.aliasing import fail_aliased, fail_if_involved
from simstudy.methods.likelihood.fitted import LikelihoodFit
from simstudy.methods.likelihood.quantity import quantity
from simstudy.methods.likelihood.start import find_start
from simstudy.outcome import Outcome


def judge_aliasing(outcome: Outcome, fitted: LikelihoodFit, estimates: Sequence[Estimate[F]]) -> None:
    model = fitted.fit.model
    if model.aliased is None or not model.aliased.any():
        return
    if fitted.fit.limit is not None:  # in the limit a link is flat, and hides what it depends on
        start = find_start(model).theta
        for row, estimate in enumerate(estimates):
            at_start = quantity(estimate.expression, fitted.problem, start)
            fail_if_involved(outcome, row, at_start, model.aliased, fitted.status)
    fail_aliased(outcome, estimates, model.aliased, any_in_row(model.aliased) & ~fitted.problem.lacks_level())
