"""The covariance that a method uses: small-sample estimators, and sandwich standard errors."""

from dataclasses import dataclass, replace

import numpy as np

from simstudy.arrays import Array, any_in_row, pick
from simstudy.families.base import Observed
from simstudy.inference.dual import Dual
from simstudy.methods.likelihood.fit import Fit
from simstudy.numerics.linear_algebra import (
    cross_products,
    diagonal_of,
    dot,
    leverages,
    restricted_inverse,
    times,
)
from simstudy.study.plan import BuiltIn


@dataclass(frozen=True)
class Uncertainty:
    """`theta` and `covariance` after the estimator's corrections.

    `df` (B|1,) serves t and F. `dispersion` (B|1,) scales deviances. `gaps` are the replicates that have
    no standard error, each with the reason. `loglik` is NaN where there is no likelihood.
    """

    theta: Array
    covariance: Array
    df: Array
    dispersion: Array
    loglik: Array
    gaps: tuple[tuple[Array, str], ...] = ()

    def variance(self, dual: Dual) -> Array:
        """By the delta method."""
        gradient = dual.gradient[:, 0]
        return np.maximum(dot(times(self.covariance, gradient), gradient), 0)


def assess(fit: Fit, procedure: BuiltIn, clusters: Array | None) -> Uncertainty:
    estimator, model = procedure.model.estimator, fit.model
    informative_weights = replace(model.observed, weights=model.family.informative_weights(model.observed))
    rows = informative_weights.count[:, 0]
    df = rows - model.rank(main=True)
    inflation = np.where(df > 0, rows / df, np.nan)
    theta, covariance, peak, dispersion = fit.theta, fit.covariance, fit.peak, np.ones(1)
    gaps: list[tuple[Array, str]] = []
    if estimator == "firth":
        point = replace(model, penalised=False).evaluate(theta)
        covariance, peak = restricted_inverse(point.information, model.space.pinned)[0], point.value
    if procedure.se != "model":
        covariance, df, gaps = _sandwich(fit, covariance, procedure, clusters, df, informative_weights)
    if estimator == "ols":  # the variance is e'e/(n − p)
        theta = theta.copy()
        theta[:, -1] += 0.5 * np.log(inflation)
        covariance = covariance * inflation[:, None, None] if procedure.se == "model" else covariance
    if estimator == "quasi":
        terms = fit.remaining.terms(theta, expected=True)
        information = terms.information[0, 0]
        pearson = fit.remaining.observed.total(
            np.where(information > 0, terms.score[0] ** 2 / information, 0)
        )
        dispersion, peak = pearson[:, 0] * inflation / rows, np.full(model.size, np.nan)
        covariance = covariance * dispersion[:, None, None] if procedure.se == "model" else covariance
    if procedure.model.small_sample or procedure.se != "model":
        # Residuals that are only rounding error are none.
        vanished = ~any_in_row(~(diagonal_of(covariance) <= 1e-24 * diagonal_of(fit.covariance)))
        covariance = np.where(vanished[:, None, None], 0, covariance)
        gaps.insert(0, (np.isnan(inflation), "there are as many coefficients as rows, so no standard error"))
    return Uncertainty(theta, covariance, df, dispersion, peak + model.constant(), tuple(gaps))


def cluster_sums(values: Array, clusters: Array) -> Array:
    """Sum (B, m, n) values within each cluster, giving (B, m, G)."""
    groups, lines = int(clusters.max()) + 1, values.shape[0] * values.shape[1]
    cells = clusters[:, None] + groups * np.arange(lines).reshape(*values.shape[:2], 1)
    return np.bincount(cells.ravel(), values.ravel(), lines * groups).reshape(*values.shape[:2], groups)


def row_influences(fit: Fit, gradient: Array) -> Array:
    """(B, n): how each row's score moves a function of θ with this gradient."""
    model, direction = fit.remaining, times(fit.covariance, gradient)
    scores = zip(model.predictors, model.terms(fit.theta).score, strict=True)
    moves = np.nan_to_num(sum(each.change(direction) * score for each, score in scores), posinf=0, neginf=0)
    return np.asarray(moves if model.observed.weights is None else moves * model.observed.weights)


def _sandwich(
    fit: Fit,
    bread: Array,
    procedure: BuiltIn,
    clusters: Array | None,
    df: Array,
    informative_weights: Observed,
) -> tuple[Array, Array, list[tuple[Array, str]]]:
    model, kind, rows = fit.model, procedure.se, informative_weights.count[:, 0]
    meat, levered = np.empty_like(bread), np.zeros(model.size, bool)
    for part in model.tiles(model.size):
        meat[part], levered[part] = _meat(
            fit.take(part), kind, None if clusters is None else pick(clusters, part)
        )
    scale = rows / df if kind == "hc1" else np.ones(1)
    gaps = [(levered, f"a row has leverage 1, so {kind} does not exist")]
    if clusters is not None:
        in_use = np.ones(clusters.shape) * (
            1.0 if informative_weights.weights is None else informative_weights.weights
        )
        groups = (cluster_sums(in_use[:, None], clusters) > 0).sum(axis=(1, 2))
        scale = groups / (groups - 1) * ((rows - 1) / df if procedure.model.estimator == "ols" else 1)
        df, gaps = groups - 1, [(groups < 2, "there is only one cluster, so no standard error")]
    return bread @ meat @ bread * scale[:, None, None], df, gaps


def _meat(fit: Fit, kind: str, clusters: Array | None) -> tuple[Array, Array | bool]:
    """The sum of the outer products of the rows' or the clusters' scores, and where a leverage is 1."""
    model = fit.remaining
    shape = model.size, model.observed.rows
    weights = np.broadcast_to(1.0 if model.observed.weights is None else model.observed.weights, shape)
    levered: Array | bool = False
    if kind in ("hc2", "hc3"):
        room = 1 - _leverage(fit, weights)
        levered = any_in_row((room < 1e-9) & (weights > 0))
        weights = np.where(weights > 0, weights / (room if kind == "hc2" else room * room), 0)
    weights = np.sqrt(weights) if clusters is None else weights
    scores = np.empty((model.size, model.width, shape[1]))
    for predictor, score in zip(model.predictors, model.terms(fit.theta).score, strict=True):
        np.multiply(predictor.design, (score * weights)[:, None], out=scores[:, predictor.span])
    scores[np.isinf(fit.peak) | (model.observed.count[:, 0] == 0)] = 0  # a perfect fit has no residuals
    scores = scores if clusters is None else cluster_sums(scores, clusters)
    return cross_products(scores, scores, None), levered


def _leverage(fit: Fit, weights: Array) -> Array:
    """The diagonal of the hat matrix of the main formula, with the working weights of Fisher scoring."""
    model = fit.remaining
    main = model.predictors[0]
    working = model.terms(fit.theta, expected=True).information[0, 0]
    working = np.broadcast_to(np.where(np.isinf(fit.peak)[:, None], 1, working), weights.shape)
    x = np.broadcast_to(main.design, (len(main.design), main.size, weights.shape[1]))
    pinned = fit.model.space.pinned
    if pinned is not None:
        pinned = (pinned if fit.limit is None else pinned + fit.limit.null)[:, main.span, main.span]
    return np.asarray(working * leverages(x, working * weights, pinned))
