"""The solution of Σ X̃′R⁻¹r = 0 over groups, for Pearson's residuals r, the design X̃ that goes with them, and
the working correlation R. It sets out from the likelihood of independent rows, which says what runs off."""

from dataclasses import dataclass, replace

import numpy as np

from simstudy.arrays import Array, pick
from simstudy.design.matrix import column_of
from simstudy.design.panel import Correlation, Panel
from simstudy.expressions import Expression, FitReference, Scope, Value
from simstudy.inference.dual import Dual
from simstudy.inference.fitted import FittedModel
from simstudy.inference.sandwich import Equations, Sandwich
from simstudy.methods.correlation_structure import at_visits, sandwich_by_group, times_named
from simstudy.methods.gee.moments import working_correlation
from simstudy.methods.likelihood.fit import Fit
from simstudy.methods.likelihood.fitted import LikelihoodFit
from simstudy.methods.likelihood.model import Model
from simstudy.methods.likelihood.problem import Problem
from simstudy.numerics.linear_algebra import dot, invert, times
from simstudy.outcome import Status

_ITERATIONS = 300  # the convergence is linear, and takes about ten
_DECREMENT = 1e-18  # the squared step in standard errors
_ROUNDING_FLOOR = 1e-12  # a decrement that rounding in the data may keep from falling
_NO_RESIDUALS = 1e-20  # a dispersion that is only rounding error, where the variance function sets the scale


@dataclass(frozen=True, kw_only=True)
class GeeFit(LikelihoodFit):
    """`working` has the parameters of R, and `x` (B, k, n), `solved` = R⁻¹X̃ and `residuals` are at θ."""

    correlation: Correlation
    panel: Panel
    by_row: bool
    working: Array
    x: Array
    solved: Array
    residuals: Array

    def read(self, reference: FitReference, scope: Scope, theta: Array) -> Value:
        if reference.prefix != "fit" or reference.name not in ("correlation", "dispersion", "sd"):
            return super().read(reference, scope, theta)
        value = np.where(self.dispersion > 0, self.working.T, np.nan).T
        if reference.name != "correlation":
            value = self.dispersion ** (0.5 if reference.name == "sd" else 1)
        elif reference.covariates:
            assert self.correlation.time is not None
            column = column_of(self.correlation.time.expression, self.batch.scope, text=True).array
            value = at_visits(value, times_named(reference, scope), column, self.panel)
        return Value(Dual(value[:, None], np.zeros((1, 1, theta.shape[1]))))

    def evaluate(self, expression: Expression, scope: Scope, theta: Array) -> Dual:
        return FittedModel.evaluate(self, expression, scope, theta)

    def equations(self) -> Equations:
        scale = np.where(self.dispersion > 0, self.dispersion, 1)[:, None]
        scores = np.zeros((*self.theta.shape, self.batch.rows))
        np.multiply(self.solved, (self.residuals / scale)[:, None], out=scores[:, : self.x.shape[1]])
        return Equations(
            scores,
            self.bread * scale[:, None],
            self.panel.used * 1.0,
            self.residual_df,
            hat=lambda: (self.solved, self.x),
        )

    def sandwich(self, kind: str, clusters: list[Array]) -> Sandwich:
        return sandwich_by_group(self.equations(), kind, clusters, self.panel, self.by_row)


@dataclass(frozen=True)
class _Point:
    """The equations at some coefficients, once the working correlation has been fitted to their residuals."""

    working: Array
    squares: Array
    x: Array
    solved: Array
    residuals: Array
    inverse: Array
    score: Array


@dataclass(frozen=True)
class _Solver:
    """`weights` (B|1, n) are the prior weights times any trials. `pinned` projects on what is not free."""

    structure: str
    model: Model
    panel: Panel
    weights: Array
    pinned: Array | None
    exact: Array

    def take(self, index: Array) -> "_Solver":
        pinned = None if self.pinned is None else pick(self.pinned, index)
        parts = self.model.take(index), self.panel.take(index), pick(self.weights, index)
        return _Solver(self.structure, *parts, pinned, self.exact[index])

    def at(self, theta: Array, last: Array) -> _Point:
        model, terms = self.model, self.model.terms(theta, expected=True)
        prior = np.ones(model.observed.rows) if model.observed.weights is None else model.observed.weights
        root = np.sqrt(np.where(prior > 0, terms.information[0, 0] * prior, 0))
        x = model.predictors[0].design * root[:, None]
        residuals = np.where((root == 0) | self.exact[:, None], 0, terms.score[0] * prior / root)
        squares = dot(residuals, residuals)
        if model.family.name != "normal":
            exact = squares < _NO_RESIDUALS * model.observed.rows
            residuals[exact], squares[exact] = 0, 0
        scale = np.sqrt(np.where(squares > 0, self.weights.sum(axis=1) / squares, 0))[:, None]
        values = np.stack(
            np.broadcast_arrays(residuals * scale * np.sqrt(self.weights), self.weights), axis=1
        )
        working = working_correlation(self.structure, self.panel, values, last)
        solved = self.panel.solve(self.structure, np.nan_to_num(working), x)
        information, free = solved @ x.mT, np.eye(x.shape[1])
        if self.pinned is None:
            inverse = invert(information)[0]
        else:
            free = free - self.pinned
            inverse = free @ invert(free @ information @ free + self.pinned)[0] @ free
        return _Point(working, squares, x, solved, residuals, inverse, times(solved, residuals))

    def solve(self, theta: Array, searched: Array) -> tuple[Array, Array]:
        """Move θ to the solution. Gives any one working correlation, and which fits got there."""
        rho, before, done = np.zeros(len(theta)), np.full(len(theta), np.inf), ~searched
        active, solver, span = np.arange(len(theta)), self, self.model.predictors[0].span
        for _ in range(_ITERATIONS):
            if not searched.all():
                if not searched.any():
                    break
                active, solver = active[searched], solver.take(np.flatnonzero(searched))
            point = solver.at(theta[active], rho[active])
            theta[active, span] += (step := times(point.inverse, point.score))
            rows = solver.model.observed.rows
            decrement = (
                dot(step, step * dot(point.x, point.x)) * rows / np.where(point.squares > 0, point.squares, 1)
            )
            if point.working.ndim == 1:
                decrement += ((latest := np.nan_to_num(point.working)) - rho[active]) ** 2
                rho[active] = latest
            stalled = (decrement < _ROUNDING_FLOOR) & (decrement >= before[active])
            done[active], before[active] = (decrement < _DECREMENT) | stalled, decrement
            searched = ~done[active] & np.isfinite(decrement)
        return rho, done


def solve_equations(fit: Fit, plain: Problem, correlation: Correlation, by_row: bool) -> GeeFit:
    """From the `fit` of independent rows. `plain` has its model in the formula's own coordinates."""
    model, span = fit.model, fit.model.predictors[0].span
    weights = np.ones((1, model.observed.rows)) * model.observed.known.get("trials", 1)
    weights = weights if model.observed.weights is None else weights * model.observed.weights
    if (log_sd := model.predictors[-1].offset) is not None and len(model.predictors) > 1:
        weights = weights * np.exp(-2 * log_sd)  # where the normal keeps its prior weights
    panel, pinned = correlation.panel(plain.batch, weights), model.space.pinned
    if pinned is not None:
        pinned = (pinned if fit.limit is None else pinned + fit.limit.null)[:, span, span]
    solver = _Solver(correlation.structure, fit.remaining, panel, weights, pinned, np.isinf(fit.peak))
    theta = fit.theta.copy()
    theta[:, span.stop :] = 0  # the normal's variance function is 1
    rho, solved = solver.solve(theta, fit.succeeded)
    point, rows = solver.at(theta, rho), panel.used.sum(axis=1)
    bread, dispersion = np.zeros((*theta.shape, model.width)), point.squares / rows
    bread[:, span, span] = point.inverse
    status = np.where(solved & np.isfinite(bread).all(axis=(1, 2)), fit.status, Status.NOT_CONVERGED)
    status = np.where(fit.succeeded, status, fit.status).astype(np.int8)
    if correlation.structure != "independent":
        status[np.broadcast_to(panel.sizes.max(axis=1) < 2, model.size)] = Status.SINGULAR
    covariance = bread * dispersion[:, None, None]
    return GeeFit(
        batch=plain.batch,
        theta=theta,
        covariance=covariance,
        status=status,
        used=None if panel.used.all() else panel.used * 1.0,
        n_used=rows,
        n_parameters=model.rank(main=True),
        residual_df=rows - model.rank(main=True),
        loglik=np.full(1, np.nan),
        fit=replace(fit, theta=theta, covariance=covariance, status=status),
        problem=replace(plain, model=model),
        plain=plain.model,
        estimator="gee",
        bread=bread,
        dispersion=dispersion,
        correlation=correlation,
        panel=panel,
        by_row=by_row,
        working=point.working,
        x=point.x,
        solved=point.solved,
        residuals=point.residuals,
    )


def is_indefinite(fitted: GeeFit) -> Array:
    """(B,): whether some group's R is no correlation matrix, as moments do not rule out."""
    rho, panel = fitted.working, fitted.panel
    if fitted.correlation.structure == "unstructured":
        return np.asarray(np.isnan(panel.precisions(np.nan_to_num(rho))[1]))
    others = panel.sizes.max(axis=1) - 1 if fitted.correlation.structure == "exchangeable" else 1
    return np.asarray((rho >= 1) | (rho * others <= -1))
