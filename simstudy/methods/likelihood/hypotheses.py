"""Tests of expression = h0: Wald, likelihood ratio and score."""

import numpy as np
from scipy import special

from simstudy.arrays import Array
from simstudy.inference.link_scale import monotone_of, wald_link_p_value
from simstudy.inference.reference import upper_tail
from simstudy.methods.likelihood.fitted import Estimated
from simstudy.methods.likelihood.intervals import sum_of_squares
from simstudy.methods.likelihood.profile import DECISIVE, Profile, ProfilePoint
from simstudy.methods.likelihood.ratios import equations
from simstudy.numerics.linear_algebra import dot, restricted_inverse, times


def wald_test(estimated: Estimated, h0: Array) -> Array:
    """On the interval's scale and reference distribution, so that the two agree."""
    interval = estimated.inference.interval
    if interval == "chi_square":
        monotone, df = monotone_of(estimated, interval), estimated.fitted.residual_df
        origin = monotone.origin
        shift = (monotone.backward(h0[:, None]) - origin.value)[:, 0] / origin.gradient[:, 0, -1]
        log_sd = estimated.fitted.theta[:, -1] + shift
        below = special.chdtr(df, sum_of_squares(estimated) * np.exp(-2 * log_sd))
        return np.where(np.isnan(below), 0, 2 * np.minimum(below, 1 - below))
    if interval == "wald_link":
        return wald_link_p_value(estimated, h0)
    return estimated.wald_p_value(h0)


def likelihood_test(estimated: Estimated, h0: Array) -> Array:
    """The likelihood-ratio (`lr`) or `score` test."""
    return np.asarray(
        np.max([_one_way(*each, estimated.inference.test) for each in equations(estimated, h0)], axis=0)
    )


def _one_way(estimated: Estimated, h0: Array, kind: str) -> Array:
    profile = Profile(estimated)
    target = profile.positions(h0)
    possible = ~np.isnan(target)
    profiled = profile.at(target, DECISIVE if kind == "lr" else np.inf)
    end = profile.at_the_end(np.where(np.isinf(target), np.sign(target), 0))
    level = np.isfinite(end.deviance)
    profiled.theta[level], profiled.deviance[level] = end.theta[level], end.deviance[level]
    profiled.found[level] = True
    statistic = profiled.deviance if kind == "lr" else _score_statistic(estimated, profiled)
    # A value that the model cannot take, or takes only in the limit, is refuted unless it is the estimate.
    certain = ~possible | (np.isinf(target) & ~level) | (np.isinf(estimated.fitted.fit.peak) & (kind == "lr"))
    statistic = np.where(estimated.value == h0, 0, np.where(certain, np.inf, statistic))
    statistic = np.where(np.isnan(estimated.value) & ~certain & (profiled.deviance < 1e-6), 0, statistic)
    p_value = upper_tail(statistic, np.ones(1), estimated.df)
    # With h0 at the parameter's limit, half of all estimates lie on it: the reference is ½χ²₀ + ½χ²₁.
    return np.where((level | profile.is_at_limit(profiled)) & (statistic > 0), p_value / 2, p_value)


def _score_statistic(estimated: Estimated, profiled: ProfilePoint) -> Array:
    """U′I⁻¹U at the restricted maximum, with the expected information where the family has it."""
    model = estimated.fitted.fit.model
    point = model.evaluate(profiled.theta, expected=True)
    # Other parameters that rest at a limit are not part of the test.
    held = model.space.at_bound(profiled.theta) & (estimated.dual.origin.gradient[:, 0] == 0)
    covariance, definite = restricted_inverse(point.information, model.space.pinned, held)
    statistic = dot(times(covariance, point.score), point.score) / estimated.fitted.dispersion
    # An observed information can be indefinite away from the maximum, and then there is no test.
    if not model.family.exact_derivatives:
        statistic = np.where(definite, statistic, np.nan)
    return np.where(profiled.found, statistic, np.nan)
