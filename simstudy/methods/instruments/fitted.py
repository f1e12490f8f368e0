"""Two-stage least squares: β = (X̂′WX̂)⁻¹X̂′Wy, where X̂ is the fit of X on the instruments (Theil 1953)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simstudy.arrays import Array, any_in_row
from simstudy.design.frame import ModelFrame
from simstudy.design.matrix import Layout
from simstudy.errors import InputError
from simstudy.expressions import FitReference, Scope, Value, names
from simstudy.inference.fitted import FittedModel
from simstudy.inference.prediction import coefficient, last_parameter, rows_at, settings_of
from simstudy.inference.sandwich import Equations
from simstudy.inference.uncertainty import NO_RESIDUAL_DF
from simstudy.methods.aliasing import is_collinear
from simstudy.numerics.linear_algebra import column_sums, dot, orthonormalise, times
from simstudy.outcome import Status

_IRRELEVANT = 1e-10  # the share of a covariate's length that the instruments explain, if only by rounding


@dataclass(frozen=True, kw_only=True)
class TwoStageFit(FittedModel):
    """θ is the coefficients, and then log σ. `bread` is (X̂′WX̂)⁻¹.

    The `instruments` (B|1, m, n) are orthonormal, and `reduced` (B|1, k, m) is X in their coordinates.
    `basis` and `aliased` come of making that orthonormal.
    """

    layout: Layout
    instruments: Array
    reduced: Array
    basis: Array
    aliased: Array
    bread: Array
    weights: Array
    residuals: Array

    @cached_property
    def projected(self) -> Array:
        """X̂."""
        return np.asarray(self.reduced @ self.instruments)

    def read(self, reference: FitReference, scope: Scope, theta: Array) -> Value:
        span = slice(0, theta.shape[1] - 1)
        if reference.prefix == "coef":
            return Value(coefficient(self.layout, reference.indexed_name).linear(theta, span))
        formula = self.layout.formula
        settings = settings_of(reference, scope, names(*formula.expressions[1:]))
        if reference.name == "sd":
            return Value(np.exp(last_parameter(theta)))
        rows = rows_at(self.layout, settings, scope, self.batch.scope)
        return rows.value(rows.linear(theta, span))

    def equations(self) -> Equations:
        """log σ solves Σ (we²/σ² − 1) = 0, whose slope in β is small and is left out."""
        squares = self.weights * self.residuals**2
        spread = np.nan_to_num(squares / (squares.sum(axis=1) / self.n_used)[:, None] - 1) * (
            self.weights > 0
        )
        scores = np.concatenate(
            [self.projected * (self.weights * self.residuals)[:, None], spread[:, None]], axis=1
        )
        bread = np.pad(self.bread, ((0, 0), (0, 1), (0, 1)))
        bread[:, -1, -1] = 0.5 / self.n_used
        return Equations(scores, bread, self.used, self.residual_df, self._leverage, least_squares=True)

    def _leverage(self) -> Array:
        """That of the second stage, as in R's ivreg."""
        return np.asarray(
            self.weights * np.einsum("bkn,bkn->bn", self.bread @ self.projected, self.projected)
        )


def two_stage(frame: ModelFrame) -> TwoStageFit:
    size, rows = frame.batch.size, frame.batch.rows
    x, z, layout = frame.design("mean"), frame.design("instruments"), frame.layouts["mean"]
    if z.shape[1] < x.shape[1]:
        raise InputError(
            f"{frame.formulas['instruments'].place}: {x.shape[1]} coefficients need as many instruments, but "
            f"there are {z.shape[1]}. List the covariates that are their own instruments too, as in ~ z + x"
        )
    weights = np.ones((size, rows)) * (1 if frame.weights is None else frame.weights)
    y = frame.filled(frame.response.array) - (
        frame.filled(frame.offsets["mean"].array) if frame.offsets else 0
    )
    instruments, _, _ = orthonormalise(z, frame.weights)
    weighted = x if frame.weights is None else x * weights[:, None]
    # In the instruments' coordinates, the second stage has one row for each of them.
    reduced = weighted @ instruments.transpose(0, 2, 1)
    new, basis, aliased = orthonormalise(reduced, None)
    explained, whole = dot(reduced, reduced), np.vecdot(weighted, x)
    irrelevant = any_in_row(explained < _IRRELEVANT**2 * whole)
    unidentified, rank = irrelevant | is_collinear(frame, aliased, frame.weights), (~aliased).sum(axis=1)
    coefficients = times(basis, times(new, column_sums(instruments, y * weights)))
    residuals, df = y - (coefficients[:, None] @ x)[:, 0], frame.count - rank
    variance, bread = (
        dot(residuals * weights, residuals) / df,
        np.broadcast_to(basis @ basis.mT, (size, *basis.shape[1:])),
    )
    covariance = np.pad(bread * variance[:, None, None], ((0, 0), (0, 1), (0, 1)))
    covariance[:, -1, -1] = 0.5 / df
    return TwoStageFit(
        batch=frame.batch,
        theta=np.column_stack([coefficients, 0.5 * np.log(variance)]),
        covariance=covariance,
        status=np.where(np.resize(unidentified, size), Status.SINGULAR, Status.OK).astype(np.int8),
        used=frame.used,
        n_used=frame.count,
        n_parameters=rank + 1,
        residual_df=df,
        loglik=np.full(1, np.nan),
        gaps=((df <= 0, NO_RESIDUAL_DF),),
        layout=layout,
        instruments=instruments,
        reduced=reduced,
        basis=basis,
        aliased=aliased,
        bread=bread,
        weights=weights,
        residuals=residuals,
    )
