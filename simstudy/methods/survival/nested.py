"""Tests of a Cox model against a formula with some of its terms left out."""

import numpy as np

from simstudy.arrays import Array
from simstudy.design.formula import Formula
from simstudy.design.frame import kept_columns
from simstudy.inference.uncertainty import Uncertainty
from simstudy.inference.wald import wald_statistic
from simstudy.methods.aliasing import INVOLVED
from simstudy.methods.survival.fitted import CoxFit, with_intercept
from simstudy.methods.survival.maximum import find_peak
from simstudy.methods.survival.partial_likelihood import PartialLikelihood
from simstudy.numerics.linear_algebra import null_projector, times, unit

_NO_INFORMATION = 1e-14  # in orthonormal coordinates, where the score is then only rounding error too


def tested_directions(fitted: CoxFit, reduced: Formula) -> Array:
    """The (B, P, P) projector on to what the reduced formula holds at 0.

    What the data say nothing of, such as a category that they lack, is no part of the test.
    """
    kept = kept_columns(fitted.layout, with_intercept(reduced), fitted.batch)[1:]
    aliased = fitted.peak.aliased
    free = np.broadcast_to(null_projector(unit(fitted.basis[:, ~kept])), aliased.shape)
    return null_projector(np.concatenate([free, aliased], axis=1))


def nested_statistic(fitted: CoxFit, tested: Array, kind: str, uncertainty: Uncertainty) -> Array:
    peak, identity = fitted.peak, np.eye(tested.shape[1])
    if kind == "wald":
        covariance = tested @ uncertainty.covariance @ tested
        spread = np.einsum("bii->b", covariance)[:, None, None]
        statistic = wald_statistic(times(tested, fitted.theta), covariance + (identity - tested) * spread)
        if peak.limit is not None:  # a Wald test learns nothing from a coefficient that runs off
            statistic = np.where(np.abs(tested @ peak.limit.null).max(axis=(1, 2)) > INVOLVED, 0, statistic)
        return statistic
    small = find_peak(peak.likelihood, tested)
    if kind == "lr":
        statistic = 2 * (peak.best.value - small.best.value)
    else:
        statistic = score_statistic(small.remaining, small.best.theta)
    return np.where(small.converged, statistic, np.nan)


def score_statistic(likelihood: PartialLikelihood, theta: Array) -> Array:
    """Rao's (1948) U′I⁻U."""
    point = likelihood.evaluate(theta)
    values, vectors = np.linalg.eigh(np.nan_to_num(point.information, posinf=0, neginf=0))
    floor = _NO_INFORMATION * likelihood.mean_weight[:, None]
    parts: Array = times(vectors.transpose(0, 2, 1), point.score) ** 2 / np.maximum(values, floor)
    return np.asarray(parts.sum(axis=1))
