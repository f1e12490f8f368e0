"""Estimates of τ², as reviewed by Viechtbauer (2005).

With weights w = 1/(v + τ²), Q is the weighted sum of squared residuals, y′Py. It falls as τ² grows, and at
the true τ² it is chi-square on the residual degrees of freedom.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from simstudy.arrays import Array, Index, pick
from simstudy.methods.gls.likelihood import Products, Profile
from simstudy.methods.linear_fit import LinearData
from simstudy.numerics.linear_algebra import cross_products, dot, times
from simstudy.numerics.newton import Evaluation, Space, maximise

_STARTS = 7  # values of τ², since the likelihood can have a maximum inside as well as one at 0
_ROOT_STEPS, _ROOT_TOLERANCE = 100, 1e-6  # it takes about four, and the last squares this relative error in Q


@dataclass(frozen=True)
class Studies:
    """`variances` and `used`, which is 1 or 0, are (B|1, n)."""

    data: LinearData
    variances: Array
    used: Array

    @cached_property
    def _columns(self) -> Array:
        return self.data.columns

    @cached_property
    def df(self) -> Array:
        return np.broadcast_to(self.used.sum(axis=1) - self.data.rank, len(self.data.residuals))

    def regression(self, tau2: Array, index: Index = slice(None)) -> Profile:
        """Weighted least squares. It has no likelihood, whose logarithms would take longer than the rest."""
        columns, weights = self._columns[index], pick(self.variances, index) + tau2[:, None]
        np.divide(pick(self.used, index), weights, out=weights)
        weighted = columns * weights[:, None]

        def curvature(matrix: Array) -> Array:
            third = np.einsum("bij,bij->b", cross_products(weighted, weighted, weights), matrix)
            return np.asarray(2 * third - np.vecdot(weights, weights))[:, None, None]

        sums, slopes = (
            np.vecdot(weighted[:, None], columns[:, :, None]),
            -cross_products(weighted, weighted, None),
        )
        total = np.einsum("bn->b", weights)[:, None]
        products = Products(sums, slopes[:, None], np.full(1, np.nan), total, curvature)
        return Profile(products, pick(self.data.aliased, index), True)

    def at(self, tau2: Array, restricted: bool, index: Index = slice(None)) -> Profile:
        fit = self.regression(tau2, index)
        logs = np.vecdot(pick(self.used, index), np.log(pick(self.variances, index) + tau2[:, None]))
        return Profile(replace(fit.products, log_determinant=logs), fit.aliased, restricted)

    def where_q_is(self, target: Array) -> Array:
        """That τ², or 0 where Q is already less.

        1/Q is concave, so Newton's steps from below never overshoot. They start from a bound on the root.
        """
        least = np.vecdot(self.data.residuals, self.data.residuals) / target - self.variances.max(axis=1)
        tau2, active = np.where((target > 0) & (least > 0), least, 0), np.flatnonzero(target > 0)
        for _ in range(_ROOT_STEPS):
            if not len(active):
                break
            point = self.regression(tau2[active], active if len(active) < len(tau2) else slice(None))
            excess = point.squares / target[active] - 1
            fall = -dot(times(point.products.slopes[:, 0], point.residual), point.residual)
            tau2[active] += np.where(excess > 0, excess * point.squares / fall, 0)
            active = active[excess > _ROOT_TOLERANCE]
        return tau2

    def estimate(self, estimator: str) -> tuple[Array, Array]:
        """τ², which is NaN where it was not found, and its variance in large samples."""
        df = self.df
        if estimator == "common":
            return np.zeros(len(df)), np.zeros(len(df))
        if estimator == "dersimonian_laird":
            point = self.regression(np.zeros(len(df)))
            trace, square = _traces(point)
            tau2 = np.maximum((point.squares - df) / trace, 0)
            return tau2, 2 * (df + 2 * tau2 * trace + tau2**2 * square) / trace**2
        if estimator == "paule_mandel":
            tau2 = self.where_q_is(df)
            mean_weight = np.vecdot(self.used, 1 / (self.variances + tau2[:, None])) / self.used.sum(axis=1)
            return tau2, 2 / (df * mean_weight**2)
        tau2 = self._maximum(estimator == "reml")
        return tau2, 2 / _traces(replace(self.regression(tau2), restricted=estimator == "reml"))[1]

    def _maximum(self, restricted: bool) -> Array:
        """The higher of the maximum that is nearest the best start, and 0."""
        least = np.where(self.used > 0, self.variances, np.inf).min(axis=1)
        most = dot(self.data.residuals, self.data.residuals) / self.df
        starts = np.array([least * ((1 + most / least) ** (i / _STARTS) - 1) for i in range(_STARTS + 1)])
        values = np.array([self.at(each, restricted).value for each in starts])
        start = np.take_along_axis(starts[1:], values[1:].argmax(axis=0)[None], axis=0).T

        def objective(tau2: Array, index: Index) -> Evaluation:
            return self.at(tau2[:, 0], restricted, index).evaluation()

        best = maximise(objective, start, Space(np.zeros(1), np.full(1, np.inf)))
        return np.where(values[0] > best.value, 0, np.where(best.stationary, best.theta[:, 0], np.nan))


def _traces(point: Profile) -> tuple[Array, Array]:
    """tr P and tr P², or those of the weights if the likelihood is not restricted."""
    products, covariance = point.products, point.covariance * point.restricted
    turned = covariance @ products.slopes[:, 0, :-1, :-1]
    second = products.curvature(np.pad(covariance, ((0, 0), (0, 1), (0, 1))))[:, 0, 0]
    trace = products.log_slopes[:, 0] + np.einsum("bii->b", turned)
    return trace, np.einsum("bij,bji->b", turned, turned) - second
