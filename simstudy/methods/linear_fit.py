"""A fit whose mean is linear in the coefficients of one formula, in coordinates that lose no digits."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from simstudy.arrays import Array, any_in_row
from simstudy.design.formula import Formula
from simstudy.design.frame import ModelFrame, kept_columns, model_frame
from simstudy.design.matrix import Layout
from simstudy.draw.batch import Batch
from simstudy.expressions import Expression, FitReference, Scope, Value, names, own_references
from simstudy.inference.estimate import Estimate, F
from simstudy.inference.fitted import FittedModel
from simstudy.inference.prediction import DesignRows, coefficient, rows_at, settings_of
from simstudy.inference.settings import Inference
from simstudy.inference.uncertainty import Uncertainty, joint_p_value
from simstudy.inference.wald import wald_statistic
from simstudy.methods.aliasing import INVOLVED, fail_aliased, is_collinear
from simstudy.numerics.linear_algebra import dot, null_projector, orthonormalise, times, unit
from simstudy.outcome import Outcome

_EXACT = 1e-26  # a residual sum of squares, beside the response's, that is only rounding error
_NO_SANDWICH = "the sandwich is of the coefficients alone. Use se: bootstrap"


@dataclass(frozen=True)
class LinearData:
    """A regression after weighted least squares, with each row multiplied by the root of its weight.

    `x` (B|1, k, n) is orthonormal, but 0 in the columns that are `aliased`; a coefficient of the formula is
    `basis` times those of `x`. `start` (B, k) are those, and the `residuals` are (B, n).
    """

    layout: Layout
    x: Array
    basis: Array
    aliased: Array
    start: Array
    residuals: Array
    collinear: Array

    @property
    def rank(self) -> Array:
        return np.asarray((~self.aliased).sum(axis=1))

    @property
    def log_determinant(self) -> Array:
        """That of XᵀWX in the formula's own coordinates."""
        diagonal = np.where(self.aliased, 1, np.einsum("bii->bi", self.basis))
        return np.asarray(-2 * np.log(np.abs(diagonal)).sum(axis=1))

    @property
    def columns(self) -> Array:
        """(B, k + 1, n): `x`, and then the residuals."""
        x = np.broadcast_to(self.x, (len(self.residuals), *self.x.shape[1:]))
        return np.concatenate([x, self.residuals[:, None]], axis=1)


def linear_frame(
    batch: Batch, formula: Formula, numbers: Mapping[str, Expression], groups: Sequence[Expression]
) -> ModelFrame:
    frame = model_frame(batch, {"mean": formula}, numbers, groups)
    return frame.refusing((~np.isfinite(frame.response.array), "the response must be a finite number"))


def linear_data(frame: ModelFrame, weights: Array | None, kept: Array | slice = slice(None)) -> LinearData:
    """Of the columns of a `linear_frame` that are `kept`."""
    layout, y = frame.layouts["mean"], frame.filled(frame.response.array)
    y = y - frame.filled(frame.offsets["mean"].array) if frame.offsets else y
    x, basis, aliased = orthonormalise(frame.design("mean")[:, kept], weights)
    y = np.broadcast_to(y, (frame.batch.size, frame.batch.rows))
    if weights is not None:
        x, y = x * np.sqrt(weights)[:, None], y * np.sqrt(weights)
    start = times(x, y)
    residuals = y - times(x.mT, start)
    residuals *= (dot(residuals, residuals) > _EXACT * dot(y, y))[:, None]
    return LinearData(layout, x, basis, aliased, start, residuals, is_collinear(frame, aliased, weights))


@dataclass(frozen=True, kw_only=True)
class LinearFit(FittedModel):
    """θ begins with the coefficients of `data.x`."""

    data: LinearData

    @abstractmethod
    def read_spread(self, reference: FitReference, scope: Scope, theta: Array) -> Value:
        """Whatever is not a coefficient or a mean."""

    def read(self, reference: FitReference, scope: Scope, theta: Array) -> Value:
        layout = self.data.layout
        if reference.prefix == "coef":
            rows = coefficient(layout, reference.indexed_name)
        elif reference.name == "mean":
            settings = settings_of(reference, scope, names(*layout.formula.expressions[1:]))
            rows = rows_at(layout, settings, scope, self.batch.scope)
        else:
            return self.read_spread(reference, scope, theta)
        return rows.value(self._turned(rows).linear(theta, slice(0, len(layout.columns))))

    def _turned(self, rows: DesignRows) -> DesignRows:
        return replace(rows, x=self.data.basis.mT @ rows.x)

    def restrictions(self, reduced: Formula) -> tuple[Array, Array]:
        """The (B|1, q, P) contrasts that a nested formula makes 0, and how many can be tested."""
        data = self.data
        rows = testable(data.basis[:, ~kept_columns(data.layout, reduced, self.batch)], data.aliased)
        rest = self.theta.shape[1] - rows.shape[2]
        return np.pad(rows, ((0, 0), (0, 0), (0, rest))), rows.any(axis=2).sum(axis=1)

    def wald_test(self, reduced: Formula, inference: Inference, uncertainty: Uncertainty) -> Array:
        return joint_wald_test(self.restrictions(reduced)[0], self, inference, uncertainty)

    def judge(self, outcome: Outcome, estimates: Sequence[Estimate[F]]) -> None:
        """Fail what collinearity leaves open, and give no sandwich to an estimate that reads the spread."""
        fail_aliased(outcome, estimates, self.data.aliased, self.data.collinear)
        for row, each in enumerate(estimates):
            robust = each.inference.is_robust or each.inference.includes_averaging(each.expression)
            read = own_references(each.expression)
            if robust and any(node.prefix == "fit" and node.name != "mean" for node in read):
                outcome.lose_inference(~outcome.failed[row], _NO_SANDWICH, row)


def testable(rows: Array, aliased: Array) -> Array:
    """As much of (B|1, q, k) contrasts, in orthonormal coordinates, as the data can test.

    What concerns a category that the sample lacks cannot be. Its rows are 0, and come last.
    """
    if not aliased.any():
        return rows
    free = null_projector(unit((unit(rows) * aliased[:, None]).mT, INVOLVED))
    some = unit(free @ unit(rows), INVOLVED) * ~aliased[:, None]
    empty = orthonormalise(some, None)[2]
    some = some * (np.linalg.norm(rows, axis=2) * ~empty)[..., None]
    some = np.take_along_axis(some, np.argsort(empty, axis=1, kind="stable")[..., None], axis=1)
    return np.where(any_in_row(aliased)[:, None, None], some, rows)


def joint_wald_test(
    rows: Array, fitted: FittedModel, inference: Inference, uncertainty: Uncertainty
) -> Array:
    """The p-value of (B|1, q, P) contrasts of θ, leaving out any that are 0."""
    tested = np.asarray(rows.any(axis=2))
    covariance = rows @ uncertainty.covariance @ rows.mT + ~tested[:, None] * np.eye(rows.shape[1])
    statistic = wald_statistic(times(rows, fitted.theta), covariance)
    return joint_p_value(statistic, tested.sum(axis=1), rows, fitted, inference, uncertainty)


def block_diagonal(first: Array, second: Array) -> Array:
    """Of two stacks of square matrices."""
    width = first.shape[1]
    whole = np.pad(second, ((0, 0), (width, 0), (width, 0)))
    whole[:, :width, :width] = first
    return whole
