"""The normal likelihood, or the restricted one (Patterson and Thompson 1971), profiled over the coefficients.

With Z = [X, y] and K = k + 1, it depends on the covariance V of the rows only through Z′V⁻¹Z and log|V|.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simstudy.arrays import Array
from simstudy.methods.linear_fit import LinearData
from simstudy.numerics.linear_algebra import dot, invert, times
from simstudy.numerics.newton import Evaluation


@dataclass(frozen=True)
class Products:
    """The (B, K, K) `sums` Z′V⁻¹Z and (B,) log|V|, with their slopes in m parameters along the second axis.

    `curvature` gives, for a (B, K, K) matrix W, the (B, m, m) second derivatives of log|V| + tr(W·Z′V⁻¹Z).
    """

    sums: Array
    slopes: Array
    log_determinant: Array
    log_slopes: Array
    curvature: Callable[[Array], Array]


@dataclass(frozen=True)
class Profile:
    """Generalised least squares at one V. The (B|1, k) columns that are `aliased` are 0 in X."""

    products: Products
    aliased: Array
    restricted: bool

    @cached_property
    def _information(self) -> Array:
        return np.asarray(
            self.products.sums[:, :-1, :-1] + self.aliased[:, None] * np.eye(self.aliased.shape[1])
        )

    @cached_property
    def covariance(self) -> Array:
        return invert(self._information)[0]

    @cached_property
    def coefficients(self) -> Array:
        return times(self.covariance, self.products.sums[:, :-1, -1])

    @cached_property
    def residual(self) -> Array:
        """(B, K): the combination of Z's columns that is the residual r."""
        return np.column_stack([-self.coefficients, np.ones(len(self.coefficients))])

    @cached_property
    def squares(self) -> Array:
        """r′V⁻¹r."""
        return dot(self.products.sums[:, -1], self.residual)

    @cached_property
    def log_determinants(self) -> Array:
        own = np.linalg.slogdet(self._information)[1] if self.restricted else 0
        return np.asarray(self.products.log_determinant + own)

    @property
    def value(self) -> Array:
        return np.asarray(-0.5 * (self.log_determinants + self.squares))

    @property
    def covariance_slopes(self) -> Array:
        """(B, m, k, k)."""
        return np.asarray(
            -self.covariance[:, None] @ self.products.slopes[..., :-1, :-1] @ self.covariance[:, None]
        )

    def evaluation(self, scoring: bool = False) -> Evaluation:
        """For `scoring`, the information is that which is expected of the unrestricted likelihood."""
        products, residual = self.products, self.residual
        weights = residual[:, None] * residual[:, :, None]
        if self.restricted:
            weights[:, :-1, :-1] += self.covariance
        score = -0.5 * (products.log_slopes + np.einsum("bmij,bij->bm", products.slopes, weights))
        if scoring:
            return Evaluation(self.value, score, -0.5 * products.curvature(np.zeros_like(weights)))
        pulls = times(products.slopes[:, :, :-1], residual[:, None])
        information = 0.5 * products.curvature(weights) - pulls @ self.covariance @ pulls.mT
        if self.restricted:
            turned = self.covariance[:, None] @ products.slopes[..., :-1, :-1]
            shape = (*turned.shape[:2], -1)
            information -= 0.5 * turned.reshape(shape) @ turned.mT.reshape(shape).mT
        return Evaluation(self.value, score, information)

    def loglik(self, data: LinearData, rows: Array) -> Array:
        """With its constants. The restricted one's are lme4's."""
        if not self.restricted:
            return np.asarray(self.value - 0.5 * rows * np.log(2 * np.pi))
        return np.asarray(self.value - 0.5 * ((rows - data.rank) * np.log(2 * np.pi) + data.log_determinant))
