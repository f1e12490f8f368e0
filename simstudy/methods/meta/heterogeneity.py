"""Estimates of τ², as reviewed by Viechtbauer (2005).

With weights w = 1/(v + τ²), Q is the weighted sum of squared residuals, y′Py. It falls as τ² grows, and at
the true τ² it is chi-square on the residual degrees of freedom.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simstudy.arrays import Array, Index, pick
from simstudy.methods.gls.likelihood import Products, Profile
from simstudy.methods.linear_fit import LinearData
from simstudy.numerics.linear_algebra import cross_products, dot, times
from simstudy.numerics.newton import Evaluation, Space, maximise

_STARTS = 7  # values of τ², since the likelihood can have a maximum inside as well as one at 0
_ROOT_STEPS, _ROOT_TOLERANCE = 100, 1e-11  # it takes about five, and the tolerance is relative to Q


@dataclass(frozen=True)
class Studies:
    """`variances` and `used`, which is 1 or 0, are (B|1, n)."""

    data: LinearData
    variances: Array
    used: Array

    @cached_property
    def _columns(self) -> Array:
        return self.data.columns

    @property
    def df(self) -> Array:
        return np.broadcast_to(self.used.sum(axis=1) - self.data.rank, len(self.data.residuals))

    def at(self, tau2: Array, restricted: bool = True, index: Index = slice(None)) -> Profile:
        columns, used = self._columns[index], pick(self.used, index)
        total = pick(self.variances, index) + tau2[:, None]
        weights = used / total

        def curvature(matrix: Array) -> Array:
            third = np.einsum("bij,bij->b", cross_products(columns, columns, weights**3), matrix)
            return np.asarray(2 * third - dot(weights, weights))[:, None, None]

        sums, slopes = (cross_products(columns, columns, each) for each in (weights, -weights * weights))
        log_slopes = weights.sum(axis=1, keepdims=True)
        products = Products(sums, slopes[:, None], dot(used, np.log(total)), log_slopes, curvature)
        return Profile(products, pick(self.data.aliased, index), restricted)

    def where_q_is(self, target: Array) -> Array:
        """That τ², or 0 where Q is already less. 1/Q is concave, so Newton's steps from 0 never overshoot."""
        tau2, active = np.zeros(len(target)), np.flatnonzero(target > 0)
        for _ in range(_ROOT_STEPS):
            if not len(active):
                break
            point = self.at(tau2[active], index=active)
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
            point = self.at(np.zeros(len(df)))
            trace, square = _traces(point)
            tau2 = np.maximum((point.squares - df) / trace, 0)
            return tau2, 2 * (df + 2 * tau2 * trace + tau2**2 * square) / trace**2
        if estimator == "paule_mandel":
            tau2 = self.where_q_is(df)
            mean_weight = self.at(tau2).products.log_slopes[:, 0] / self.used.sum(axis=1)
            return tau2, 2 / (df * mean_weight**2)
        tau2 = self._maximum(estimator == "reml")
        return tau2, 2 / _traces(self.at(tau2, estimator == "reml"))[1]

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
