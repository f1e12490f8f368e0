"""Tests of a Cox model against a formula with some of its terms left out."""

import numpy as np

from simstudy.arrays import Array
from simstudy.inference.uncertainty import Uncertainty
from simstudy.inference.wald import wald_statistic
from simstudy.methods.survival.fitted import CoxFit
from simstudy.methods.survival.maximum import find_peak
from simstudy.methods.survival.partial_likelihood import PartialLikelihood
from simstudy.numerics.linear_algebra import null_projector, times, unit

_NO_INFORMATION = 1e-14  # in orthonormal coordinates, where the score is then only rounding error too


def nested_statistic(fitted: CoxFit, kept: Array, kind: str, uncertainty: Uncertainty) -> tuple[Array, Array]:
    """The chi-square statistic for dropping the coefficients that are not `kept`, and its degrees of freedom.

    What the data say nothing of, such as a category that they lack, is no part of the test.
    """
    peak, identity = fitted.peak, np.eye(len(kept))
    free = np.broadcast_to(null_projector(unit(fitted.basis[:, ~kept])), peak.aliased.shape)
    tested = null_projector(np.concatenate([free, peak.aliased], axis=1))
    restrictions = np.rint(np.einsum("bii->b", tested))
    if kind == "wald":
        covariance = tested @ uncertainty.covariance @ tested
        spread = np.einsum("bii->b", covariance)[:, None, None]
        statistic = wald_statistic(times(tested, fitted.theta), covariance + (identity - tested) * spread)
        if peak.limit is not None:  # a Wald test learns nothing from a coefficient that runs off
            statistic = np.where(np.abs(tested @ peak.limit.null).max(axis=(1, 2)) > 1e-7, 0, statistic)
        return statistic, restrictions
    small = find_peak(peak.likelihood, tested)
    if kind == "lr":
        statistic = 2 * (peak.best.value - small.best.value)
    else:
        statistic = score_statistic(small.remaining, small.best.theta)
    return np.where(small.converged, statistic, np.nan), restrictions


def score_statistic(likelihood: PartialLikelihood, theta: Array) -> Array:
    """Rao's (1948) U′I⁻U."""
    point = likelihood.evaluate(theta)
    values, vectors = np.linalg.eigh(np.nan_to_num(point.information, posinf=0, neginf=0))
    floor = _NO_INFORMATION * likelihood.mean_weight[:, None]
    parts: Array = times(vectors.transpose(0, 2, 1), point.score) ** 2 / np.maximum(values, floor)
    return np.asarray(parts.sum(axis=1))
