"""Tests of expression = h0: Wald, likelihood ratio and score."""

import numpy as np
from scipy import special

from simstudy.arrays import Array
from simstudy.fit.estimand import Estimated
from simstudy.fit.forms import equations
from simstudy.fit.intervals import sum_of_squares
from simstudy.fit.linear import dot, restricted_inverse, times
from simstudy.fit.profile import DECISIVE, Profile, Spot
from simstudy.fit.reference import two_sided, upper_tail


def wald_test(estimated: Estimated, h0: Array, interval: str) -> Array:
    """On the interval's scale and reference distribution, so that the two agree."""
    estimate, se = estimated.estimate, estimated.se
    if interval == "chi_square":
        route, df = estimated.route(interval), estimated.uncertainty.df
        shift = (route.backward(h0[:, None]) - route.origin.value)[:, 0] / route.origin.gradient[:, 0, -1]
        below = special.chdtr(
            df, sum_of_squares(estimated) * np.exp(-2 * (estimated.uncertainty.theta[:, -1] + shift))
        )
        return np.where(np.isnan(below), 0, 2 * np.minimum(below, 1 - below))
    if interval == "wald_link":
        route = estimated.route(interval)
        (estimate, se), h0 = estimated.on_link_scale(route), route.backward(h0[:, None])[:, 0]
        se = se / np.sqrt(estimated.share_given_covariates)
    statistic = np.where((estimate == h0) | ~np.isfinite(estimate), 0, (estimate - h0) / se)
    return two_sided(np.where(np.isnan(h0), np.inf, statistic), estimated.df)


def likelihood_test(estimated: Estimated, h0: Array, kind: str) -> Array:
    """The likelihood-ratio (`lr`) or `score` test."""
    return np.asarray(np.max([_one_way(*each, kind) for each in equations(estimated, h0)], axis=0))


def _one_way(estimated: Estimated, h0: Array, kind: str) -> Array:
    profile = Profile(estimated)
    target = profile.positions(h0)
    possible = ~np.isnan(target)
    spot = profile.at(target, DECISIVE if kind == "lr" else np.inf)
    end = profile.at_the_end(np.where(np.isinf(target), np.sign(target), 0))
    level = np.isfinite(end.deviance)
    spot.theta[level], spot.deviance[level], spot.found[level] = end.theta[level], end.deviance[level], True
    statistic = spot.deviance if kind == "lr" else _score_statistic(estimated, spot)
    # A value that the model cannot take, or takes only in the limit, is refuted unless it is the estimate.
    certain = ~possible | (np.isinf(target) & ~level) | (np.isinf(estimated.fit.peak) & (kind == "lr"))
    statistic = np.where(estimated.estimate == h0, 0, np.where(certain, np.inf, statistic))
    statistic = np.where(np.isnan(estimated.estimate) & ~certain & (spot.deviance < 1e-6), 0, statistic)
    statistic = statistic * estimated.share_given_covariates
    p_value = upper_tail(statistic, np.ones(1), estimated.df)
    # With h0 at the parameter's limit, half of all estimates lie on it: the reference is ½χ²₀ + ½χ²₁.
    return np.where((level | profile.is_at_limit(spot)) & (statistic > 0), p_value / 2, p_value)


def _score_statistic(estimated: Estimated, spot: Spot) -> Array:
    """U′I⁻¹U at the restricted maximum, with the expected information where the family has it."""
    model = estimated.fit.model
    point = model.evaluate(spot.theta, expected=True)
    # Other parameters that rest at a limit are not part of the test.
    held = model.space.at_bound(spot.theta) & (estimated.dual.origin.gradient[:, 0] == 0)
    covariance, definite = restricted_inverse(point.information, model.space.pinned, held)
    statistic = dot(times(covariance, point.score), point.score) / estimated.uncertainty.dispersion
    # An observed information can be indefinite away from the maximum, and then there is no test.
    if not model.family.exact_derivatives:
        statistic = np.where(definite, statistic, np.nan)
    return np.where(spot.found, statistic, np.nan)
