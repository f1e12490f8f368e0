"""Tests of a model against a formula with some of its terms left out."""

from dataclasses import replace

import numpy as np

from simstudy.arrays import Array, Index
from simstudy.design.formula import Formula
from simstudy.design.frame import kept_columns
from simstudy.inference.reference import upper_tail
from simstudy.inference.settings import Inference
from simstudy.inference.uncertainty import Uncertainty, joint_p_value, reference_df
from simstudy.inference.wald import wald_statistic
from simstudy.methods.likelihood.constrained import maximise_constrained
from simstudy.methods.likelihood.fit import Fit
from simstudy.methods.likelihood.fitted import LikelihoodFit
from simstudy.methods.likelihood.maximum_likelihood import fit_model
from simstudy.methods.likelihood.model import Model
from simstudy.methods.likelihood.start import find_start
from simstudy.numerics.linear_algebra import diagonal_of, null_projector, times, unit

_TIE = 1e-9  # a statistic that is only the solver's error
_NO_INFORMATION = 1e-11  # an eigenvalue of a correlation matrix that is only rounding error


def nested_test(
    reduced: Formula, fitted: LikelihoodFit, inference: Inference, uncertainty: Uncertainty
) -> Array:
    """The p-value. With degrees of freedom, it is that of an F test."""
    kept, fit = kept_columns(next(iter(fitted.problem.layouts.values())), reduced, fitted.batch), fitted.fit
    if inference.nested_test == "wald":
        tested = _wald(fitted, uncertainty, _restrictions(fit.model, kept))
        return joint_p_value(*tested, fitted, inference, uncertainty)
    df = reference_df(fitted, inference, uncertainty, np.zeros((1, fit.model.width)))
    statistic, rank = (_score if inference.nested_test == "score" else _deviance)(fitted, kept)
    return upper_tail(
        np.where(statistic < _TIE, 0, statistic / fitted.dispersion), fit.model.rank() - rank, df
    )


def _deviance(fitted: LikelihoodFit, kept: Array) -> tuple[Array, Array]:
    """Twice the fall in the log-likelihood, and the number of parameters that are left."""
    fit = fitted.fit
    peak, rank = (
        _penalised_peak(fit.model, kept) if fit.model.penalised else _peak(_reduced(fitted.plain, kept))
    )
    deviance = np.where(fit.peak == peak, 0, 2 * (fit.peak - peak))
    if fitted.estimator == "ols":  # the likelihood ratio is (RSS₀/RSS₁)^(n/2)
        deviance = np.expm1(deviance / fitted.n_used) * fitted.residual_df
    return deviance, rank


def _score(fitted: LikelihoodFit, kept: Array) -> tuple[Array, Array]:
    """Rao's (1948) U′I⁻U at the reduced model's maximum, with the expected information where there is one.

    Rows that the reduced model fits perfectly in the limit add nothing to U or to I.
    """
    plain, small = fitted.plain, _reduced(fitted.plain, kept)
    statistic, rank = np.empty(plain.size), np.zeros(plain.size)
    fits: list[tuple[Index, Fit | None]] = [*fit_model(small)] if small.width else [(slice(None), None)]
    for index, fit in fits:
        model, held = plain.take(index), None
        theta = np.zeros((model.size, model.width))
        if fit:
            theta, rank[index] = _embedded(fit, model, kept), fit.model.rank()
            model = replace(model, observed=replace(model.observed, weights=fit.remaining.observed.weights))
            held = model.space.at_bound(theta)  # a parameter that rests at its limit is no part of the test
        point = model.evaluate(theta, expected=True)
        found = _generalised_form(point.information, point.score, held)
        found = np.where(model.observed.count[:, 0] == 0, 0, found)
        statistic[index] = np.where(fit.succeeded, found, np.nan) if fit else found
    return statistic, rank


def _embedded(fit: Fit, full: Model, kept: Array) -> Array:
    """The reduced model's parameters as the full model's, in the formula's own coordinates."""
    theta = np.zeros((full.size, full.width))
    for position, (small, large) in enumerate(zip(fit.model.predictors, full.predictors, strict=True)):
        own = fit.theta[:, small.span]
        columns = np.arange(full.width)[large.span][kept if position < len(full.main) else slice(None)]
        theta[:, columns] = own if small.basis is None else times(small.basis, own)
    return theta


def _generalised_form(information: Array, score: Array, held: Array | None) -> Array:
    """U′I⁻U, in the directions that have information. NaN if I is not finite, or is indefinite."""
    scale = np.sqrt(np.abs(diagonal_of(information)))
    scale = np.where((scale > 0) & (True if held is None else ~held), 1 / scale, 0)
    correlation = information * scale[:, :, None] * scale[:, None]
    values, vectors = np.linalg.eigh(np.nan_to_num(correlation, posinf=0, neginf=0))
    parts = np.where(
        values > _NO_INFORMATION, times(vectors.transpose(0, 2, 1), score * scale) ** 2 / values, 0
    )
    return np.where(
        (values[:, 0] > -_NO_INFORMATION) & np.isfinite(correlation.sum(axis=(1, 2))),
        parts.sum(axis=1),
        np.nan,
    )


def _reduced(model: Model, kept: Array) -> Model:
    predictors, start = [], 0
    for each in model.predictors:
        size = each.size
        if any(each is main for main in model.main):
            size = int(kept.sum())
            each = replace(each, columns=each.design[:, kept] if size and each.columns is not None else None)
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


def _wald(fitted: LikelihoodFit, uncertainty: Uncertainty, rows: Array) -> tuple[Array, Array, Array]:
    """The statistic, with the number of restrictions that can be tested, and their gradients."""
    fit, identity = fitted.fit, np.eye(rows.shape[1])
    testable = identity[None]
    if fit.model.aliased is not None:  # what concerns a category that the sample lacks is left out
        testable = null_projector(unit((rows * fit.model.aliased[:, None]).transpose(0, 2, 1), 1e-9))
        rows = testable @ rows
    values = times(rows, np.nan_to_num(fitted.theta, posinf=0, neginf=0))
    covariance = rows @ uncertainty.covariance @ rows.transpose(0, 2, 1)
    spread = np.einsum("bii->b", covariance)[:, None, None]
    statistic = wald_statistic(values, covariance + (identity - testable) * spread)
    if fit.limit is not None:  # a Wald test learns nothing from a coefficient that runs off
        statistic = np.where((fit.limit.tendency(unit(rows, 1e-9)) != 0).any(axis=1), 0, statistic)
    return statistic, np.rint(np.einsum("bii->b", testable)), rows
