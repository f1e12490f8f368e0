"""A built-in method on a batch: which data sets are fitted, and in what company."""

from dataclasses import replace
from functools import partial

import numpy as np

from simstudy.arrays import Array, any_in_row
from simstudy.draw.batch import Batch
from simstudy.expressions import names
from simstudy.expressions.evaluate import has_reduction
from simstudy.families.base import Observed
from simstudy.methods.compose.bootstrap import Resampler
from simstudy.methods.likelihood.maximum_likelihood import fit_model
from simstudy.methods.likelihood.problem import Problem, build_problem
from simstudy.methods.likelihood.results import infer
from simstudy.methods.likelihood.tally import is_plain, tallied
from simstudy.methods.request import Request
from simstudy.outcome import Outcome, Status
from simstudy.study.plan import BuiltIn

_TILE_VALUES = 3_000_000  # in the designs and information matrices of the replicates fitted together


def fit_builtin(procedure: BuiltIn, batch: Batch, request: Request) -> Outcome:
    """A mistake in the method raises InputError. A bad data set only gets a status."""
    with np.errstate(all="ignore"):
        problem, faults = build_problem(procedure.model, batch, procedure.cluster)
        count = np.broadcast_to(problem.model.observed.count[:, 0], batch.size)
        refusals = [
            (np.resize(any_in_row(each.rows), batch.size), Status.ERROR, each.message) for each in faults
        ]
        refusals.append((count == 0, Status.SINGULAR, "every row has a missing value"))
        sound = np.flatnonzero(~np.any([mask for mask, _, _ in refusals], axis=0))
        resampler = None
        if procedure.interval == "bootstrap" and procedure.estimates:
            estimator = partial(_estimates, procedure.point_estimator, request)
            resampler = Resampler(procedure, request, batch.start, estimator)
        if len(sound) == batch.size:
            return _analyse(procedure, problem, request, resampler)
        outcome = Outcome.empty(procedure.estimands, batch.size)
        outcome.numbers["n_used"][:] = count
        if len(sound):
            outcome.put(sound, _analyse(procedure, problem.take(sound), request.take(sound), resampler))
        for mask, status, message in refusals:
            outcome.fail(mask, status, message)
        return outcome


def _estimates(procedure: BuiltIn, request: Request, resamples: Problem) -> Array:
    return _analyse(procedure, resamples, replace(request, targets={}), None).numbers["estimate"]


def _analyse(procedure: BuiltIn, problem: Problem, request: Request, resampler: Resampler | None) -> Outcome:
    """Take the short cuts that counts without covariates allow."""
    model = problem.model
    estimates = procedure.estimates.values()
    reads_rows = has_reduction(*estimates) or set(names(*estimates)) & problem.batch.columns.keys()
    if resampler or procedure.cluster or reads_rows or not is_plain(model):
        return _in_tiles(procedure, problem, request, resampler)
    same_h0 = all(target.h0 is None or len(target.h0) == 1 for target in request.targets.values())
    by_sum = (
        model.family.sum_is_sufficient and procedure.se == "model" and procedure.model.estimator != "quasi"
    )
    if not (by_sum and same_h0 and np.ptp(model.observed.count) == 0):
        return _in_tiles(procedure, replace(problem, model=tallied(model)), request, None)
    # Data sets with the same total have the same fit, and differ only in the likelihood's constant.
    totals = np.broadcast_to(model.observed.total(model.observed.y)[:, 0], model.size)
    _, first, inverse = np.unique(totals, return_index=True, return_inverse=True)
    constant = np.broadcast_to(model.constant(), model.size)
    # The likelihood is linear in y, so one row with the mean stands for them all.
    count = np.full((len(first), 1), model.observed.count[0, 0])
    observed = Observed(totals[first, None] / count, model.observed.known, count)
    shared = {name: value for name, value in problem.batch.columns.items() if len(value.array) == 1}
    pooled, batch = replace(model, observed=observed, size=len(first)), replace(problem.batch, columns=shared)
    some = Problem(pooled, batch.take(first), problem.layouts, problem.positions[first])
    distinct = _in_tiles(procedure, some, request, None)
    distinct.numbers["loglik"] -= pooled.constant()
    outcome = distinct.take(inverse)
    outcome.numbers["loglik"] += constant
    return outcome


def _in_tiles(procedure: BuiltIn, problem: Problem, request: Request, resampler: Resampler | None) -> Outcome:
    """Fit a few replicates at a time where the model is wide, so that memory stays bounded."""
    model = problem.model
    tile = max(1, _TILE_VALUES // (model.width * (model.width + model.observed.rows)))
    if model.size > tile:
        outcome = Outcome.empty(procedure.estimands, model.size)
        for part in (slice(start, start + tile) for start in range(0, model.size, tile)):
            outcome.put(part, _in_tiles(procedure, problem.take(part), request.take(part), resampler))
        return outcome
    (_, fit), *others = fit_model(model)
    outcome = infer(procedure, problem, fit, request, resampler)
    for index, fit in others:
        outcome.put(index, infer(procedure, problem.take(index), fit, request.take(index), resampler))
    return outcome
