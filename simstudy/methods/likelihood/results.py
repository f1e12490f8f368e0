"""From a fit to its rows of results: estimates, intervals and tests, with a status for each."""

from dataclasses import replace

import numpy as np

from simstudy.arrays import Array, any_in_row
from simstudy.draw.truths import Target
from simstudy.inference.reference import critical_value
from simstudy.methods.compose.bootstrap import Resampler
from simstudy.methods.likelihood.estimand import Estimated, tests_zero
from simstudy.methods.likelihood.fit import Fit
from simstudy.methods.likelihood.hypotheses import likelihood_test, wald_test
from simstudy.methods.likelihood.intervals import CLOSED_FORMS
from simstudy.methods.likelihood.nested import nested_test
from simstudy.methods.likelihood.problem import Problem
from simstudy.methods.likelihood.profile_interval import profile_interval
from simstudy.methods.likelihood.start import find_start
from simstudy.methods.likelihood.uncertainty import assess
from simstudy.methods.request import Request
from simstudy.outcome import Outcome, Status
from simstudy.study.plan import BuiltIn

_COLLINEAR = "the covariates are collinear, or there are fewer rows than coefficients"
_FAILURES = {
    Status.NOT_CONVERGED: "the search for the maximum did not converge",
    Status.SINGULAR: "the data do not determine every parameter",
}
_NO_LIMIT = {"profile": "a profile limit was not found", "bootstrap": "most of the bootstrap's fits failed"}


def infer(
    procedure: BuiltIn, plain: Problem, fit: Fit, request: Request, resampler: Resampler | None
) -> Outcome:
    """`plain` has the model in the formula's own coordinates, which `fit.model` may not be in."""
    problem, size = replace(plain, model=fit.model), fit.model.size
    uncertainty = assess(fit, procedure, problem.clusters)
    small_sample = procedure.model.small_sample and procedure.interval != "wald"
    df = uncertainty.df if small_sample or procedure.interval == "t" else None
    outcome = Outcome.empty(procedure.estimands, size)
    numbers = outcome.numbers
    outcome.status[:] = fit.status
    numbers["loglik"][:], numbers["n_parameters"][:] = uncertainty.loglik, fit.model.rank()
    numbers["n_used"][:] = fit.model.observed.count[:, 0]
    resampled = resampler.limits(plain, fit, uncertainty.theta) if resampler else None
    for row, (name, expression) in enumerate(procedure.estimates.items()):
        target = request.targets.get(name, Target())
        estimated = Estimated(expression, problem, fit, uncertainty, df, target.population, procedure)
        numbers["estimate"][row], numbers["se"][row] = estimated.estimate, estimated.se
        lower, upper = _interval(
            procedure, estimated, request.level, None if resampled is None else resampled[:, row]
        )
        numbers["lower"][row], numbers["upper"][row] = lower, upper
        if procedure.interval in _NO_LIMIT:
            outcome.note(np.isnan(lower) | np.isnan(upper), _NO_LIMIT[procedure.interval], row)
        h0 = np.zeros(1) if target.h0 is None and tests_zero(expression.root) else target.h0
        if h0 is not None and procedure.test == "wald":
            numbers["p_value"][row] = wald_test(estimated, h0, procedure.interval)
        elif h0 is not None:
            numbers["p_value"][row] = likelihood_test(estimated, h0, procedure.test)
            outcome.note(np.isnan(numbers["p_value"][row]), "the fit under h0 gives no test", row)
        _judge_estimate(outcome, row, estimated)
    for row, reduced in enumerate(procedure.tests.values(), len(procedure.estimates)):
        numbers["p_value"][row] = nested_test(reduced, procedure, problem, plain.model, fit, uncertainty)
        outcome.note(np.isnan(numbers["p_value"][row]), "this test cannot be computed on these data", row)
    for mask, reason in reversed(uncertainty.gaps):
        if mask.any():
            gap = np.broadcast_to(mask, size)
            outcome.note(gap, reason)
            for name in ("se", "p_value") if resampler else ("se", "lower", "upper", "p_value"):
                numbers[name][:, gap] = np.nan
    _judge_fit(outcome, problem, fit)
    return outcome


def _interval(
    procedure: BuiltIn, estimated: Estimated, level: float, resampled: Array | None
) -> tuple[Array, Array]:
    if resampled is None:
        return (profile_interval if procedure.interval == "profile" else CLOSED_FORMS[procedure.interval])(
            estimated, level
        )
    lower, upper = resampled
    if procedure.resampling == "parametric":  # which keeps the covariates as they are
        return estimated.widened(lower, upper, critical_value(level, None))
    return lower, upper


def _judge_estimate(outcome: Outcome, row: int, estimated: Estimated) -> None:
    estimate, aliased = estimated.estimate, estimated.fit.model.aliased
    if not np.isfinite(estimate.sum()):
        outcome.status[row, ~np.isfinite(estimate)] = Status.INFINITE
        undefined = np.isnan(estimate) & (estimated.fit.status == Status.OK)
        outcome.fail(
            undefined, Status.ERROR, f'"{estimated.expression.text}" is not a number at this fit', row
        )
    if aliased is not None and aliased.any():
        duals = [estimated.dual]
        if estimated.fit.limit is not None:  # in the limit a link is flat, and hides what it depends on
            duals.append(estimated.at(find_start(estimated.fit.model).theta))
        for gradient in (np.abs(dual.origin.gradient[:, 0]) for dual in duals):
            involved = (gradient * aliased).max(axis=1) > 1e-7 * gradient.max(axis=1)
            outcome.fail(
                involved,
                Status.SINGULAR,
                "this estimate needs a covariate that is constant, or a level with too few rows",
                row,
            )


def _judge_fit(outcome: Outcome, problem: Problem, fit: Fit) -> None:
    if not fit.succeeded.all():
        for status, message in _FAILURES.items():
            outcome.fail(fit.status == status, status, message)
    if fit.model.aliased is not None and fit.model.aliased.any():
        # A category that a sample happens to lack spoils only the estimates that involve it.
        outcome.fail(any_in_row(fit.model.aliased) & ~problem.lacks_level(), Status.SINGULAR, _COLLINEAR)
