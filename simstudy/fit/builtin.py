"""A built-in method on a batch: fit, then estimates, intervals and tests, with a status for each."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from simstudy.arrays import Array
from simstudy.draw.batch import Batch
from simstudy.draw.datasets import Target
from simstudy.expressions import names
from simstudy.fit import bootstrap
from simstudy.fit.estimand import Estimated, tests_zero
from simstudy.fit.estimate import Fit, fit_model
from simstudy.fit.hypotheses import likelihood_test, wald_test
from simstudy.fit.intervals import CLOSED_FORMS
from simstudy.fit.nested import nested_test
from simstudy.fit.problem import Problem, is_plain, prepare, tallied
from simstudy.fit.profile import profile_interval
from simstudy.fit.reference import critical_value
from simstudy.fit.uncertainty import assess
from simstudy.outcome import Outcome, Status
from simstudy.study.plan import BuiltIn

_COLLINEAR = "the covariates are collinear, or there are fewer rows than coefficients"
_FAILURES = {
    Status.NOT_CONVERGED: "the search for the maximum did not converge",
    Status.SINGULAR: "the data do not determine every parameter",
}


@dataclass(frozen=True)
class Request:
    """What a method is asked for, beyond the data.

    `targets` has an entry for any of the estimands. `streams` gives the method's own generator for a
    replicate's number. Only the replicates at the positions `wanted` of the batch need results, which
    spares slow methods the rest. With `reraise`, an exception in a user's function is not caught.
    """

    level: float
    targets: Mapping[str, Target]
    streams: Callable[[int], np.random.Generator]
    wanted: range
    reraise: bool = False

    def take(self, index: Array | slice) -> "Request":
        return replace(self, targets={name: target.take(index) for name, target in self.targets.items()})


def fit_builtin(procedure: BuiltIn, batch: Batch, request: Request) -> Outcome:
    """A mistake in the method raises InputError. A bad data set only gets a status."""
    with np.errstate(all="ignore"):
        problem, faults = prepare(procedure.model, batch, procedure.cluster)
        count = np.broadcast_to(problem.model.observed.count[:, 0], batch.size)
        refusals = [
            (np.broadcast_to(each.rows.any(axis=1), batch.size), Status.ERROR, each.message)
            for each in faults
        ]
        refusals.append((count == 0, Status.SINGULAR, "every row has a missing value"))
        sound = np.flatnonzero(~np.any([mask for mask, _, _ in refusals], axis=0))
        if len(sound) == batch.size:
            outcome = _analyse(procedure, problem, request)
        else:
            outcome = Outcome.empty((*procedure.estimates, *procedure.tests), batch.size)
            outcome.numbers["n_used"][:] = count
            if len(sound):
                outcome.put(sound, _analyse(procedure, problem.take(sound), request.take(sound)))
            for mask, status, message in refusals:
                outcome.fail(mask, status, message)
        if procedure.interval == "bootstrap" and procedure.estimates:
            _add_bootstrap(outcome, procedure, problem, request)
        return outcome


def _analyse(procedure: BuiltIn, problem: Problem, request: Request) -> Outcome:
    model = problem.model
    reads_rows = procedure.cluster or set(names(*procedure.estimates.values())) & problem.batch.columns.keys()
    if reads_rows or not is_plain(model):
        return _analyse_each(procedure, problem, request)
    same_h0 = all(target.h0 is None or len(target.h0) == 1 for target in request.targets.values())
    by_sum = (
        model.family.sum_is_sufficient and procedure.se == "model" and procedure.model.estimator != "quasi"
    )
    if not (by_sum and same_h0 and np.ptp(model.observed.count) == 0):
        return _analyse_each(procedure, replace(problem, model=tallied(model)), request)
    # Data sets with the same total have the same fit, and differ only in the likelihood's constant.
    totals = np.broadcast_to(model.observed.total(model.observed.y)[:, 0], model.size)
    _, first, inverse = np.unique(totals, return_index=True, return_inverse=True)
    constant = np.broadcast_to(model.constant(), model.size)
    some = problem.take(first)
    distinct = _analyse_each(procedure, replace(some, model=tallied(some.model)), request)
    distinct.numbers["loglik"] -= constant[first]
    outcome = distinct.take(inverse)
    outcome.numbers["loglik"] += constant
    return outcome


def _analyse_each(procedure: BuiltIn, problem: Problem, request: Request) -> Outcome:
    (_, fit), *others = fit_model(problem.model)
    outcome = _infer(procedure, problem, fit, request)
    for index, fit in others:
        outcome.put(index, _infer(procedure, problem.take(index), fit, request.take(index)))
    return outcome


def _infer(procedure: BuiltIn, plain: Problem, fit: Fit, request: Request) -> Outcome:
    problem, size = replace(plain, model=fit.model), fit.model.size
    uncertainty = assess(fit, procedure, problem.clusters)
    small_sample = procedure.model.estimator in ("ols", "quasi") and procedure.interval != "wald"
    df = uncertainty.df if small_sample or procedure.interval == "t" else None
    outcome = Outcome.empty((*procedure.estimates, *procedure.tests), size)
    numbers = outcome.numbers
    outcome.status[:] = fit.status
    numbers["loglik"][:], numbers["n_parameters"][:] = uncertainty.loglik, fit.model.rank()
    numbers["n_used"][:] = fit.model.observed.count[:, 0]
    for row, (name, expression) in enumerate(procedure.estimates.items()):
        target = request.targets.get(name, Target())
        estimated = Estimated(expression, problem, fit, uncertainty, df, target.population)
        _fill_row(outcome, row, procedure, estimated, target, request.level)
    for row, reduced in enumerate(procedure.tests.values(), len(procedure.estimates)):
        numbers["p_value"][row] = nested_test(reduced, procedure, problem, plain.model, fit, uncertainty)
        outcome.note(np.isnan(numbers["p_value"][row]), "this test cannot be computed on these data", row)
    for mask, reason in reversed(uncertainty.gaps):
        if mask.any():
            gap = np.broadcast_to(mask, size)
            outcome.note(gap, reason)
            for name in ("se", "lower", "upper", "p_value"):
                numbers[name][:, gap] = np.nan
    if not fit.succeeded.all():
        for status, message in _FAILURES.items():
            outcome.fail(fit.status == status, status, message)
    if fit.model.aliased is not None and (aliased := fit.model.aliased.any(axis=1)).any():
        # A category that a sample happens to lack spoils only the estimates that involve it.
        outcome.fail(aliased & ~problem.lacks_level(), Status.SINGULAR, _COLLINEAR)
    return outcome


def _fill_row(
    outcome: Outcome, row: int, procedure: BuiltIn, estimated: Estimated, target: Target, level: float
) -> None:
    numbers, fit, estimate = outcome.numbers, estimated.fit, estimated.estimate
    numbers["estimate"][row], numbers["se"][row] = estimate, estimated.se
    if procedure.interval == "bootstrap":  # the averaging's part waits here for the resamples
        margin = critical_value(level, None) * np.sqrt(estimated.averaging_variance)
        numbers["upper"][row] = margin * (procedure.resampling == "parametric")
    else:
        interval = profile_interval if procedure.interval == "profile" else CLOSED_FORMS[procedure.interval]
        numbers["lower"][row], numbers["upper"][row] = interval(estimated, level)
        if procedure.interval == "profile":
            outcome.note(
                np.isnan(numbers["lower"][row]) | np.isnan(numbers["upper"][row]),
                "a profile limit was not found",
                row,
            )
    h0 = np.zeros(1) if target.h0 is None and tests_zero(estimated.expression.root) else target.h0
    if h0 is not None and procedure.test == "wald":
        numbers["p_value"][row] = wald_test(estimated, h0, procedure.interval)
    elif h0 is not None:
        numbers["p_value"][row] = likelihood_test(estimated, h0, procedure.test)
        outcome.note(np.isnan(numbers["p_value"][row]), "the fit under h0 did not converge", row)
    if not np.isfinite(estimate.sum()):
        outcome.status[row, ~np.isfinite(estimate)] = Status.INFINITE
        undefined = np.isnan(estimate) & (fit.status == Status.OK)
        outcome.fail(
            undefined, Status.ERROR, f'"{estimated.expression.text}" is not a number at this fit', row
        )
    if fit.model.aliased is not None and fit.model.aliased.any():
        origin = estimated.dual.path.origin if estimated.dual.path else estimated.dual
        gradient = np.abs(origin.gradient[:, 0])
        involved = (gradient * fit.model.aliased).max(axis=1) > 1e-7 * gradient.max(axis=1)
        outcome.fail(involved, Status.SINGULAR, "this estimate needs a category that the sample lacks", row)


def _add_bootstrap(outcome: Outcome, procedure: BuiltIn, problem: Problem, request: Request) -> None:
    count = len(procedure.estimates)
    plainly = replace(procedure, se="model", cluster=None, interval="wald", test="wald", tests={})

    def estimator(resamples: Problem) -> Array:
        return _analyse(plainly, resamples, replace(request, targets={})).numbers["estimate"]

    estimates, lower, upper = (outcome.numbers[name][:count] for name in ("estimate", "lower", "upper"))
    margin, succeeded = upper.copy(), ~outcome.failed[:count]
    upper[:] = np.nan
    # Whole tiles, whatever is wanted, so that a replicate's last bits never depend on its company.
    tile = bootstrap.tile_size(procedure, problem.batch.rows)
    for start in range(request.wanted.start // tile * tile, request.wanted.stop, tile):
        if len(chosen := start + np.flatnonzero(succeeded[:, start : start + tile].any(axis=0))):
            streams = [request.streams(problem.batch.start + int(b)) for b in chosen]
            limits = bootstrap.bootstrap_limits(
                procedure, problem.take(chosen), streams, estimator, request.level
            )
            lower[:, chosen], upper[:, chosen] = (
                np.where(succeeded[:, chosen], each, np.nan) for each in limits
            )
    for limit, side in ((lower, -1), (upper, 1)):
        limit[:] = np.where(margin > 0, estimates + side * np.hypot(limit - estimates, margin), limit)
    for row in range(count):
        outcome.note(np.isnan(lower[row]) & succeeded[row], "most of the bootstrap's fits failed", row)
