"""One parameter of a model, as a linear function of θ on its link's scale."""

from dataclasses import dataclass

import numpy as np

from simstudy.arrays import Array, Index, pick, row_sum
from simstudy.families.base import Parameter
from simstudy.families.links import Derivatives, Link, change_scale
from simstudy.families.zero_inflated import ZERO
from simstudy.numerics.columns import Columns
from simstudy.numerics.linear_algebra import column_sums

SATURATED = 40.0  # a log overdispersion or log odds past which, either way, no digit of a likelihood changes


@dataclass(frozen=True)
class Predictor:
    """link(parameter) = θ[span]·x + offset.

    `columns` make up x, which is (B|1, k, n). A constant has none. A held parameter has an empty span,
    and its value as the offset. Where the design has been orthonormalised, the coefficients are `basis`
    (B|1, k, k) times θ[span].
    """

    parameter: Parameter
    link: Link
    span: slice
    columns: Columns | Array | None = None
    offset: Array | None = None
    basis: Array | None = None

    @property
    def size(self) -> int:
        return int(self.span.stop - self.span.start)

    @property
    def design(self) -> Array:
        """x, with a constant's spelt out."""
        if self.columns is None:
            return np.ones((1, self.size, 1))
        return self.columns.matrix if isinstance(self.columns, Columns) else self.columns

    @property
    def saturates(self) -> bool:
        """Whether the likelihood levels off both ways: in an overdispersion, or the odds of extra zeros."""
        return (bool(self.parameter.probes) or self.parameter == ZERO) and self.columns is not None

    def take(self, index: Index) -> "Predictor":
        def picked(array: Array | None) -> Array | None:
            return None if array is None else pick(array, index)

        columns = self.columns.take(index) if isinstance(self.columns, Columns) else picked(self.columns)
        return Predictor(
            self.parameter, self.link, self.span, columns, picked(self.offset), picked(self.basis)
        )

    def sums(self, values: Array, weights: Array | None, rows: int) -> Array:
        """Σ weight·value·x over the rows, (B|1, k)."""
        if self.columns is None:
            return row_sum(values, weights, rows)[:, None]
        return column_sums(self.design, values if weights is None else values * weights)

    def change(self, theta: Array) -> Array:
        """θ[span]·x, (B, n|1)."""
        if self.columns is None:
            return theta[:, self.span] if self.size else np.zeros((1, 1), theta.dtype)
        product: Array = (
            theta[:, self.span] @ self.design[0]
            if len(self.design) == 1
            else (theta[:, None, self.span] @ self.design)[:, 0]
        )
        return product

    def linear(self, theta: Array) -> Array:
        return self.change(theta) if self.offset is None else self.change(theta) + self.offset

    def working(self, theta: Array) -> Array:
        """The predictor on the family's working scale."""
        eta = self.linear(theta)
        return eta if self.link is self.parameter.scale else self.curve(eta)[0]

    def curve(self, eta: Array) -> Derivatives:
        """The working value as a function of the linear predictor."""
        if not self.saturates:
            return change_scale(eta, self.link, self.parameter.scale)
        clipped = np.clip(eta, -SATURATED, SATURATED)
        value, slope, curvature = change_scale(clipped, self.link, self.parameter.scale)
        return value, slope * (eta == clipped), curvature * (eta == clipped)

    @property
    def edges(self) -> list[tuple[float, int]]:
        """Where a link can leave the parameter's domain, each with the sign of the way back in."""
        if (
            self.link is self.parameter.scale
            or not self.parameter.links
            or self.link is self.parameter.links[0]
        ):
            return []
        ends = self.link.forward(self.parameter.scale.inverse(np.array([-np.inf, np.inf])))
        inside = self.link.forward(self.parameter.scale.inverse(np.zeros(1)))[0]
        return [(float(end), int(np.sign(inside - end))) for end in ends if np.isfinite(end)]
