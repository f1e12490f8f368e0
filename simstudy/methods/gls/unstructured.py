"""A variance for each visit and a covariance for each pair, which are themselves the parameters.

With Ω the inverse of a group's covariance and U = ΩZ, the slope of Z′V⁻¹Z in a parameter is −Σ U′EU, where E
marks that parameter's places in the covariance (Jennrich and Schluchter 1986).
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from simstudy.arrays import Array, Index, pick
from simstudy.design.panel import Panel
from simstudy.methods.gls.likelihood import Products, Profile
from simstudy.methods.linear_fit import LinearData
from simstudy.numerics.newton import Evaluation, Maximum, Space, among, maximise

_NEAR = 0.5  # a decrement from which Newton's steps are safe
_SCORING_STEPS, _NEWTON_STEPS = range(25), range(60)  # each about six times what an ordinary fit takes


@dataclass(frozen=True)
class Unstructured:
    """`grid` (B, G, T, K) is Z."""

    grid: Array
    panel: Panel

    @cached_property
    def _pairs(self) -> tuple[Array, ...]:
        return np.triu_indices(self.panel.width)

    @cached_property
    def places(self) -> Array:
        """E, (m, T, T)."""
        first, second = np.eye(self.panel.width)[np.array(self._pairs)]
        one_way = first[:, :, None] * second[:, None]
        return np.asarray(np.maximum(one_way, one_way.mT))

    @cached_property
    def together(self) -> Array:
        """(B|1, m): how many groups have both of each parameter's visits."""
        seen = self.panel.seen * 1.0
        first, second = self._pairs
        return np.asarray((seen.mT @ seen)[:, first, second])

    @property
    def n_parameters(self) -> Array:
        return np.asarray((self.together > 0).sum(axis=1))

    def matrices(self, parameters: Array) -> Array:
        return np.tensordot(parameters, self.places, 1)

    def products(self, parameters: Array, index: Index = slice(None)) -> Products:
        grid, places = self.grid[index], self.places.reshape(len(self.places), -1)
        size, groups, visits, width = grid.shape
        precisions, log_determinant = self.panel.precisions(self.matrices(parameters), index)
        solved = precisions @ grid
        flat, (first, second) = solved.reshape(size, groups, -1), self._pairs
        pairs = (flat.mT @ flat).reshape(size, visits, width, visits, width).swapaxes(2, 3)[:, first, second]
        slopes = (pairs + pairs.mT) * np.where(first == second, -0.5, -1)[:, None, None]

        def curvature(matrix: Array) -> Array:
            other = -precisions
            if matrix.any():
                other += (solved.reshape(size, -1, width) @ (2 * matrix)).reshape(grid.shape) @ solved.mT
            both = precisions.reshape(size, groups, -1).mT @ other.reshape(size, groups, -1)
            both = both.reshape(size, *[visits] * 4).swapaxes(2, 3).reshape(both.shape)
            return np.asarray(places @ both @ places.T)

        sums = grid.reshape(size, -1, width).mT @ solved.reshape(size, -1, width)
        log_slopes = precisions.sum(axis=1).reshape(size, -1) @ places.T
        return Products(sums, slopes, log_determinant, log_slopes, curvature)

    def maximum(self, data: LinearData, restricted: bool, searched: Array) -> Maximum:
        """By Fisher's scoring from independent visits, and then by Newton's method."""

        def objective(parameters: Array, index: Index, scoring: bool = False) -> Evaluation:
            products = self.products(parameters, index)
            return Profile(products, pick(data.aliased, index), restricted).evaluation(scoring)

        (first, second), count = self._pairs, len(self.places)
        squares, seen = (self.grid[..., -1] ** 2).sum(axis=1), self.panel.seen.sum(axis=1)
        variances = (squares + (squares.sum(axis=1) / seen.sum(axis=1))[:, None]) / (seen + 1)
        start = np.where(searched[:, None], variances[:, first] * (first == second), np.nan)
        pinned = None if self.together.all() else (self.together == 0)[:, None] * np.eye(count)
        space = Space.unbounded(count, pinned)
        near = maximise(partial(objective, scoring=True), start, space, _SCORING_STEPS, _NEAR)
        best = maximise(objective, near.theta, space, _NEWTON_STEPS)
        # With few complete groups the likelihood is unbounded, and those steps can pass its finite maximum.
        if len(lost := np.flatnonzero(searched & ~best.stationary)):
            best.put(lost, maximise(among(objective, lost), start[lost], space.take(lost), _NEWTON_STEPS))
        return best

    def at_limit(self, parameters: Array) -> Array:
        return np.zeros(len(parameters), bool)

    def second_order(self, parameters: Array, spread: Array) -> Array:
        """Σ w_ij X′V⁻¹V_iV⁻¹V_jV⁻¹X (Kenward and Roger's Q), for the parameters' covariance w."""
        precisions = self.panel.precisions(self.matrices(parameters))[0]
        solved = precisions @ self.grid[..., :-1]
        weights = np.einsum("iac,bij,jde->bcdae", self.places, spread, self.places, optimize=True)
        middle = np.einsum("bgcd,bcdae->bgae", precisions, weights, optimize=True)
        shape = len(solved), -1, solved.shape[3]
        return np.asarray(solved.reshape(shape).mT @ (middle @ solved).reshape(shape))
