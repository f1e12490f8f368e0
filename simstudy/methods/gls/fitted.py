"""Generalised least squares as a fitted thing. θ is the coefficients, and then the parameters of V."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from simstudy.arrays import Array
from simstudy.design.frame import ModelFrame
from simstudy.design.matrix import column_of
from simstudy.design.panel import Correlation, Panel
from simstudy.expressions import FitReference, Scope, Value
from simstudy.inference.dual import Dual
from simstudy.inference.sandwich import Equations, Sandwich
from simstudy.inference.satterthwaite import EstimatedCovariance
from simstudy.methods.correlation_structure import at_visits, sandwich_by_group, times_named
from simstudy.methods.gls.likelihood import Profile
from simstudy.methods.gls.one_correlation import OneCorrelation, correlation_at
from simstudy.methods.gls.unstructured import Unstructured
from simstudy.methods.linear_fit import LinearFit, block_diagonal, linear_data
from simstudy.numerics.linear_algebra import times
from simstudy.outcome import Status


@dataclass(frozen=True, kw_only=True)
class GlsFit(LinearFit):
    frame: ModelFrame
    correlation: Correlation
    panel: Panel
    structure: OneCorrelation | Unstructured
    profile: Profile
    by_row: bool = False

    @property
    def width(self) -> int:
        """k."""
        return int(self.data.x.shape[1])

    @cached_property
    def estimated(self) -> EstimatedCovariance:
        spread = self.covariance[:, self.width :, self.width :]
        return EstimatedCovariance(self.profile.covariance, self.profile.covariance_slopes, spread)

    def degrees(self, rule: str, gradient: Array) -> Array:
        own, spread = gradient[:, self.width :], self.estimated.spread
        return self.estimated.degrees(gradient[:, : self.width], (own * times(spread, own)).sum(axis=1))

    def adjusted(self) -> "GlsFit":
        """With Kenward and Roger's covariance of the coefficients."""
        assert isinstance(self.structure, Unstructured)
        estimated = self.estimated
        second = self.structure.second_order(self.theta[:, self.width :], estimated.spread)
        plain = estimated.covariance
        adjusted = estimated.adjusted(np.zeros((1, 1, 1, *plain.shape[1:]))) + 2 * plain @ second @ plain
        return replace(self, covariance=block_diagonal(adjusted, estimated.spread))

    def read_spread(self, reference: FitReference, scope: Scope, theta: Array) -> Value:
        structure, gradients = self.structure, np.eye(theta.shape[1])[self.width :]
        if isinstance(structure, Unstructured):
            named = times_named(reference, scope)
            first, second = named[0], named[-1]
            sd = np.sqrt(self._covariance(structure, first, first, theta))
            if reference.name == "sd":
                return Value(sd)
            other = np.sqrt(self._covariance(structure, second, second, theta))
            return Value(self._covariance(structure, first, second, theta) / (sd * other))
        if reference.name == "sd":
            return Value(np.exp(Dual(theta[:, -2:-1], gradients[None, :1], linear=True)))
        z, largest = theta[:, -1:], structure.largest[:, None]
        rho, slope, _ = correlation_at(z, largest)
        rho = np.where(structure.at_limit(theta[:, -2:])[:, None], np.where(z > 0, 1, 1 / (1 - largest)), rho)
        return Value(Dual(rho, slope[..., None] * gradients[1]))

    def _covariance(self, structure: Unstructured, first: Array, second: Array, theta: Array) -> Dual:
        assert self.correlation.time is not None
        column = column_of(self.correlation.time.expression, self.batch.scope, text=True).array
        places = np.moveaxis(structure.places, 0, 2)
        which = at_visits(
            np.broadcast_to(places, (len(theta), *places.shape)), [first, second], column, self.panel
        )
        known = (which * structure.together).any(axis=1, keepdims=True)
        value = np.where(known, (which * theta[:, self.width :]).sum(axis=1, keepdims=True), np.nan)
        return Dual(value, np.pad(np.nan_to_num(which), ((0, 0), (self.width, 0)))[:, None], linear=True)

    def equations(self) -> Equations:
        """Those of the coefficients, which are orthogonal to the parameters of V."""
        x, parameters = self.data.columns[:, :-1], self.theta[:, self.width :]
        if isinstance(self.structure, Unstructured):
            solved = self.panel.solve("unstructured", self.structure.matrices(parameters), x)
        else:
            rho = correlation_at(parameters[:, 1], self.structure.largest)[0]
            precision = np.exp(-2 * parameters[:, :1, None])
            solved = self.panel.solve(self.correlation.structure, rho, x) * precision
        residuals = self.data.residuals - times(x.mT, self.profile.coefficients)
        scores = np.pad(solved * residuals[:, None], ((0, 0), (0, parameters.shape[1]), (0, 0)))
        bread = block_diagonal(self.profile.covariance, np.zeros_like(self.estimated.spread))
        return Equations(scores, bread, self.used, self.residual_df, hat=lambda: (solved, x))

    def sandwich(self, kind: str, clusters: list[Array]) -> Sandwich:
        return sandwich_by_group(self.equations(), kind, clusters, self.panel, self.by_row)


def fit_gls(
    frame: ModelFrame, correlation: Correlation, restricted: bool, kept: Array | slice = slice(None)
) -> GlsFit:
    """Of the columns of the design that are `kept`. A row's variance is divided by its prior weight."""
    weights = frame.weights
    log_weights = 0 if weights is None else np.log(np.where(weights > 0, weights, 1)).sum(axis=1)
    data, panel = linear_data(frame, weights, kept), correlation.panel(frame.batch, frame.used)
    structure = (
        Unstructured(panel.to_grid(data.columns), panel)
        if correlation.structure == "unstructured"
        else OneCorrelation.of(correlation.structure, data, panel)
    )
    paired = (panel.sizes.max(axis=1) > 1) | (correlation.structure == "independent")
    best = structure.maximum(data, restricted, searched := data.residuals.any(axis=1) & paired)
    profile = Profile(structure.products(best.theta), data.aliased, restricted)
    status = np.select(
        [~searched, ~best.stationary, ~best.definite, structure.at_limit(best.theta)],
        [Status.SINGULAR, Status.NOT_CONVERGED, Status.SINGULAR, Status.BOUNDARY],
    )
    # At a limit something is fitted with no variance. Only at the lower can the restriction make up for that.
    unbounded = structure.at_limit(best.theta) & ((best.theta[:, -1] > 0) | (not restricted))
    return GlsFit(
        batch=frame.batch,
        theta=np.column_stack([data.start + profile.coefficients, best.theta]),
        covariance=block_diagonal(profile.covariance, best.covariance),
        status=status.astype(np.int8),
        used=frame.used,
        n_used=frame.count,
        n_parameters=data.rank + structure.n_parameters,
        residual_df=frame.count - data.rank,
        loglik=np.where(unbounded, np.inf, profile.loglik(data, frame.count) + 0.5 * log_weights),
        data=data,
        frame=frame,
        correlation=correlation,
        panel=panel,
        structure=structure,
        profile=profile,
    )
