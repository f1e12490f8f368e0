"""Tests of a model against a formula with some of its terms left out."""

from dataclasses import replace

import numpy as np

from simstudy.arrays import Array
from simstudy.design.formula import Formula
from simstudy.design.matrix import lay_out, variables_of
from simstudy.errors import InputError
from simstudy.inference.reference import upper_tail
from simstudy.methods.likelihood.constrained import maximise_constrained
from simstudy.methods.likelihood.fit import Fit
from simstudy.methods.likelihood.maximum_likelihood import fit_model
from simstudy.methods.likelihood.model import Model
from simstudy.methods.likelihood.problem import Problem
from simstudy.methods.likelihood.start import find_start
from simstudy.methods.likelihood.uncertainty import Uncertainty
from simstudy.numerics.linear_algebra import dot, invert, null_projector, times, unit
from simstudy.study.plan import BuiltIn


def nested_test(
    reduced: Formula, procedure: BuiltIn, problem: Problem, plain: Model, fit: Fit, uncertainty: Uncertainty
) -> Array:
    """The p-value. `plain` is the model in the formula's own coordinates, which `fit.model` may not be."""
    kept = _kept_columns(reduced, problem)
    estimator, small_sample = procedure.model.estimator, procedure.model.small_sample
    if procedure.se != "model":
        statistic, restrictions = _wald(fit, uncertainty, _restrictions(fit.model, kept))
        return upper_tail(
            statistic, restrictions, uncertainty.df if small_sample or procedure.interval == "t" else None
        )
    peak, rank = _penalised_peak(fit.model, kept) if estimator == "firth" else _peak(_reduced(plain, kept))
    deviance = np.where(fit.peak == peak, 0, 2 * (fit.peak - peak))
    if estimator == "ols":  # the likelihood ratio is (RSS₀/RSS₁)^(n/2)
        deviance = np.expm1(deviance / fit.model.observed.count[:, 0]) * uncertainty.df
    statistic = np.where(deviance < 1e-9, 0, deviance / uncertainty.dispersion)
    return upper_tail(statistic, fit.model.rank() - rank, uncertainty.df if small_sample else None)


def _kept_columns(reduced: Formula, problem: Problem) -> Array:
    full = next(iter(problem.layouts.values()))
    values = variables_of(reduced, problem.batch.scope)
    wanted = {frozenset(column) for column in lay_out(reduced, values, problem.batch, full.levels).columns}
    columns = [frozenset(column) for column in full.columns]
    if not wanted <= set(columns):
        raise InputError(
            f'{reduced.place}: "{reduced.text}" codes its categories differently, so it does not '
            "restrict the full formula's coefficients. Leave out an interaction before the terms within it"
        )
    return np.array([column in wanted for column in columns])


def _reduced(model: Model, kept: Array) -> Model:
    predictors, start = [], 0
    for each in model.predictors:
        size = each.size
        if any(each is main for main in model.main):
            size = int(kept.sum())
            each = replace(each, x=each.design[:, kept] if size and each.x is not None else None)
        predictors.append(replace(each, span=slice(start, start + size)))
        start += size
    return replace(model, predictors=tuple(predictors))


def _peak(model: Model) -> tuple[Array, Array]:
    if not model.width:
        return model.evaluate(np.zeros((model.size, 0))).value, np.zeros(1)
    peak, rank = np.empty(model.size), np.empty(model.size)
    for index, fit in fit_model(model):
        peak[index], rank[index] = np.where(fit.succeeded, fit.peak, np.nan), fit.model.rank()
    return peak, rank


def _restrictions(model: Model, kept: Array) -> Array:
    """The gradients of the coefficients that are left out, (B, q, P)."""
    blocks = []
    for each in model.main:
        block = np.zeros((model.size, int((~kept).sum()), model.width))
        block[:, :, each.span] = (np.eye(each.size)[None] if each.basis is None else each.basis)[:, ~kept]
        blocks.append(block)
    return unit(np.concatenate(blocks, axis=1))


def _penalised_peak(model: Model, kept: Array) -> tuple[Array, Array]:
    """Firth's penalty is the full model's in both fits, or the two would not be comparable."""
    rows = _restrictions(model, kept)
    if model.space.pinned is not None:
        rows = np.concatenate(
            [rows, np.broadcast_to(model.space.pinned, (model.size, model.width, model.width))], axis=1
        )
    free = null_projector(rows)
    start = times(free, find_start(model).theta)
    best, _ = maximise_constrained(model, start, replace(model.space, pinned=np.eye(model.width) - free))
    return np.where(best.stationary, best.value, np.nan), np.rint(np.einsum("bii->b", free))


def _wald(fit: Fit, uncertainty: Uncertainty, rows: Array) -> tuple[Array, Array]:
    identity = np.eye(rows.shape[1])
    testable = identity[None]
    if fit.model.aliased is not None:  # what concerns a category that the sample lacks is left out
        testable = null_projector(unit((rows * fit.model.aliased[:, None]).transpose(0, 2, 1), 1e-9))
        rows = testable @ rows
    values = times(rows, np.nan_to_num(uncertainty.theta, posinf=0, neginf=0))
    covariance = rows @ uncertainty.covariance @ rows.transpose(0, 2, 1)
    inverse, pivot = invert(
        covariance + (identity - testable) * np.einsum("bii->b", covariance)[:, None, None]
    )
    statistic = np.where(pivot > 1e-10, dot(times(inverse, values), values), np.nan)
    if fit.limit is not None:  # a Wald test learns nothing from a coefficient that runs off
        statistic = np.where((fit.limit.tendency(unit(rows, 1e-9)) != 0).any(axis=1), 0, statistic)
    return statistic, np.rint(np.einsum("bii->b", testable))
