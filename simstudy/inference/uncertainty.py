"""The covariance that a method uses for its parameters: the model's, or a sandwich."""

from dataclasses import dataclass

import numpy as np

from simstudy.arrays import Array, any_in_row, numbered
from simstudy.design.matrix import column_of
from simstudy.inference.fitted import FittedModel, one_number
from simstudy.inference.reference import upper_tail
from simstudy.inference.sandwich import Gaps, Sandwich
from simstudy.inference.settings import USUAL_DF, Inference
from simstudy.numerics.linear_algebra import diagonal_of, dot, times

NO_RESIDUAL_DF = "there are as many coefficients as rows, so no standard error"
_NO_RESIDUALS = 1e-24  # a variance this small beside the bread's comes of rounding error in the residuals


@dataclass(frozen=True)
class Uncertainty:
    """`usual_df` (B|1,) are the degrees of freedom that go with this covariance."""

    covariance: Array
    usual_df: Array
    sandwich: Sandwich | None = None
    gaps: Gaps = ()

    def variance(self, gradient: Array) -> Array:
        """By the delta method, for a (B|1, P) gradient. Only two-way clusters can make it negative."""
        variance = dot(times(self.covariance, gradient), gradient)
        return variance if self.sandwich and len(self.sandwich.groupings) > 1 else np.maximum(variance, 0)


def assess(fitted: FittedModel, inference: Inference) -> Uncertainty:
    gaps = fitted.gaps
    if inference.is_robust or inference.df in (USUAL_DF, "residual"):
        gaps += ((fitted.residual_df <= 0, NO_RESIDUAL_DF),)
    if not inference.is_robust:
        return Uncertainty(fitted.covariance, fitted.residual_df, gaps=gaps)
    batch = fitted.batch
    clusters = [
        numbered(column_of(each, batch.scope, text=True).array, batch.rows) for each in inference.clusters
    ]
    robust = fitted.sandwich(inference.se, clusters)
    covariance = without_rounding(robust.covariance, robust.bread)
    return Uncertainty(covariance, robust.df, robust, gaps + robust.gaps)


def without_rounding(covariance: Array, bread: Array) -> Array:
    """With 0 for the fits whose residuals are only rounding error."""
    vanished = ~any_in_row(~(np.abs(diagonal_of(covariance)) <= _NO_RESIDUALS * diagonal_of(bread)))
    return np.where(vanished[:, None, None], 0, covariance) if vanished.any() else covariance


def reference_df(
    fitted: FittedModel, inference: Inference, uncertainty: Uncertainty, gradient: Array
) -> Array | None:
    """The (B|1,) degrees of freedom of t for an estimate with a (B|1, P) gradient, or None for the normal."""
    rule = inference.df
    if rule is None or rule == USUAL_DF:
        return None if rule is None else uncertainty.usual_df
    if rule == "satterthwaite" and uncertainty.sandwich:
        return uncertainty.sandwich.satterthwaite(gradient[:, None])
    if isinstance(rule, str):
        return fitted.residual_df if rule == "residual" else fitted.degrees(rule, gradient)
    df = one_number(rule, fitted.scope(), fitted.theta[:, :0]).value[:, 0]
    return np.where(df > 0, df, np.nan)


def joint_p_value(
    statistic: Array, count: Array, rows: Array, fitted: FittedModel, inference: Inference, found: Uncertainty
) -> Array:
    """Of the Wald statistic of (B|1, q, P) contrasts, of which `count` can be tested.

    Satterthwaite's degrees of freedom for a sandwich make it Hotelling's T² (Tipton and Pustejovsky 2015).
    """
    if inference.df == "satterthwaite" and found.sandwich:
        wishart = found.sandwich.satterthwaite(rows)
        df = np.where(wishart > count - 1, wishart - count + 1, np.nan)
        return upper_tail(statistic * df / wishart, count, df)
    return upper_tail(statistic, count, reference_df(fitted, inference, found, np.zeros((1, rows.shape[2]))))
