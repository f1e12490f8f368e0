"""Tests in a mixed model: Wald and F tests of coefficients, and likelihood ratios of anything nested."""

from dataclasses import replace

import numpy as np

from simstudy.arrays import Array, any_in_row, pick
from simstudy.design.formula import Formula
from simstudy.design.frame import kept_columns
from simstudy.errors import InputError
from simstudy.expressions import Call, FitReference, Literal
from simstudy.inference.estimate import Estimate
from simstudy.inference.reference import upper_tail
from simstudy.inference.settings import Inference
from simstudy.inference.uncertainty import Uncertainty, reference_df
from simstudy.inference.wald import wald_statistic
from simstudy.methods.aliasing import INVOLVED
from simstudy.methods.mixed.data import MixedData, columns_of, random_formulas
from simstudy.methods.mixed.fitted import MixedFit
from simstudy.methods.mixed.generalised.fit import GeneralisedSolution
from simstudy.methods.mixed.names import locate
from simstudy.methods.mixed.nesting import hosts
from simstudy.methods.mixed.solution import pattern_of
from simstudy.numerics.linear_algebra import dot, null_projector, times, unit
from simstudy.outcome import Status

_TIE = 1e-7  # a statistic that is only the error of two searches


def wald_test(fitted: MixedFit, reduced: Formula, inference: Inference, uncertainty: Uncertainty) -> Array:
    """That the coefficients left out are 0. Any that the data leave open are not tested."""
    found, span = fitted.solution, fitted.coefficients
    dropped = ~kept_columns(fitted.frame.layouts["mean"], reduced, fitted.batch)
    rows = np.broadcast_to(found.basis[:, dropped], (len(found.theta), int(dropped.sum()), span.stop))
    if not found.aliased.any():
        return _wald(fitted, slice(None), rows, inference, uncertainty)
    values, vectors = np.linalg.eigh(null_projector(unit((unit(rows) * found.aliased[:, None]).mT, INVOLVED)))
    counts, p_values = (values > 0.5).sum(axis=1), np.full(len(rows), np.nan)
    rows = np.where(any_in_row(found.aliased)[:, None, None], vectors.mT @ unit(rows), rows)
    for count in np.unique(counts[counts > 0]):
        chosen = np.flatnonzero(counts == count)
        p_values[chosen] = _wald(fitted, chosen, rows[chosen, -count:], inference, uncertainty)
    return p_values


def _wald(
    fitted: MixedFit, chosen: Array | slice, rows: Array, inference: Inference, uncertainty: Uncertainty
) -> Array:
    span, found = fitted.coefficients, fitted.solution
    values, covariance = times(rows, fitted.theta[chosen, span]), fitted.covariance[chosen, span, span]
    if fitted.small_sample:
        some = fitted.small_sample.take(chosen)
        if inference.df == "kenward_roger":
            return some.kenward_roger_test(rows, values, covariance)
        return some.satterthwaite_test(rows, values)
    statistic = wald_statistic(values, rows @ covariance @ rows.mT)
    if isinstance(found, GeneralisedSolution):  # a Wald test learns nothing from a coefficient that runs off
        statistic[any_in_row(found.infinite_sd[chosen])] = 0
        if found.limit:
            padded = np.pad(rows, ((0, 0), (0, 0), (0, found.theta.shape[1] - span.stop)))
            statistic[any_in_row(found.limit.take(chosen).tendency(padded) != 0)] = 0
    df = reference_df(fitted, inference, uncertainty, np.zeros((1, fitted.theta.shape[1])))
    return upper_tail(statistic, np.array([rows.shape[1]]), None if df is None else pick(df, chosen))


def nested_ratio_test(fitted: MixedFit, reduced: Formula) -> Array:
    data, layouts, full = fitted.data, fitted.frame.layouts, fitted.spec.formula
    keys, effects = list(random_formulas(full)), []
    for term, host, own in zip(
        reduced.random, hosts(reduced, full), random_formulas(reduced).values(), strict=True
    ):
        kept = kept_columns(layouts[keys[host]], own, fitted.batch)
        effects.append(
            replace(data.effects[host], term=term, z=columns_of(data.effects[host].z.matrix[:, kept]))
        )
    x = columns_of(data.x.matrix[:, kept_columns(layouts["mean"], reduced, fitted.batch)])
    return _ratio_test(fitted, replace(data, x=x, effects=tuple(effects)))


def ratio_test(estimate: Estimate[MixedFit], h0: Array) -> Array:
    """That an estimate is h0: a function of one linear combination of coefficients, or an sd that is 0."""
    fitted, root = estimate.fitted, estimate.expression.root
    match root:
        case Call("^", (inner, Literal(float() as power))) if power > 0:
            root = inner
    if isinstance(root, FitReference) and root.prefix == "random_sd" and not h0.any():
        return _ratio_test(
            fitted, _without_effect(fitted, locate(root, fitted.spec.formula, fitted.frame.layouts)[0])
        )
    if (path := estimate.dual.path) is None:
        raise InputError(
            f"{estimate.expression.place}: in a mixed model, lr tests a function of one linear predictor, "
            "such as exp(coef.x), or that a random_sd is 0. Use test: wald"
        )
    span, found, data = fitted.coefficients, fitted.solution, fitted.data
    contrast = np.broadcast_to(path.origin.gradient[:, 0, span], found.theta[:, span].shape) * ~found.aliased
    constant = path.origin.value[:, 0] - dot(contrast, found.theta[:, span])
    target = path.backward(h0[:, None])[:, 0] - constant
    x = found.basis.mT @ data.x.matrix * ~found.aliased[:, :, None]
    shift = times(
        x.mT, contrast * np.nan_to_num(target / dot(contrast, contrast), posinf=0, neginf=0)[:, None]
    )
    # The coefficient that weighs most in the contrast follows from the others.
    sets, pivot = np.arange(data.size), np.abs(contrast).argmax(axis=1)
    x = x - np.nan_to_num(contrast / contrast[sets, pivot, None])[:, :, None] * x[sets, pivot, None]
    x = x[np.arange(span.stop) != pivot[:, None]].reshape(data.size, span.stop - 1, data.rows)
    p_values = _ratio_test(fitted, replace(data, x=columns_of(x), offset=data.offset + shift))
    return np.where(np.isfinite(target) | np.isnan(constant), p_values, 0)  # no parameter gives such an h0


def _without_effect(fitted: MixedFit, effect: int) -> MixedData:
    effects = []
    for each, span in zip(fitted.data.effects, fitted.pattern.spans, strict=True):
        if (kept := np.arange(span.start, span.stop) != effect).any():
            effects.append(replace(each, z=columns_of(each.z.matrix[:, kept])))
    return replace(fitted.data, effects=tuple(effects))


def _ratio_test(fitted: MixedFit, reduced: MixedData) -> Array:
    """REML's likelihoods compare only under the same fixed effects. Otherwise both are refitted by ML."""
    spec, full, same_fixed = fitted.spec, fitted.solution, reduced.x.shape[1] == fitted.coefficients.stop
    if spec.reml and not same_fixed:
        spec = spec.by_ml
        full = spec.solve(fitted.data)
    small, pattern = spec.solve(reduced), pattern_of(reduced)
    fitted_both = (full.status < Status.NOT_CONVERGED) & (small.status < Status.NOT_CONVERGED)
    statistic = np.where(fitted_both, 2 * (full.loglik - small.loglik), np.nan)
    df = full.rank - small.rank + fitted.pattern.size - pattern.size
    p_values = upper_tail(statistic, df, None)
    # One effect, correlated with df − 1 others, goes and nothing else does (Stram and Lee 1994).
    widths = sorted((*pattern.widths, *[0] * (len(fitted.pattern.widths) - len(pattern.widths))))
    if (
        same_fixed
        and len(widths) == len(fitted.pattern.widths)
        and sum(widths) == sum(fitted.pattern.widths) - 1
    ):
        p_values = (p_values + np.where(df > 1, upper_tail(statistic, df - 1, None), 0)) / 2
    return np.where((statistic < _TIE) & (df > 0), 1, p_values)
