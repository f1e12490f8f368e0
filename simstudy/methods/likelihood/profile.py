"""The profile likelihood of any scalar expression g.

Whatever maximises ℓ(θ) − ½ρ(g(θ) − c)² lies exactly on the profile, at ψ = g(θ), where the profile's
slope is ρ(ψ − c). So the one solver serves, and moving c moves along the profile. Holding
ψ at a target is then the method of multipliers (Hestenes, 1969).
"""

from dataclasses import dataclass, replace

import numpy as np

from simstudy.arrays import Array, pick
from simstudy.inference.link_scale import from_link_scale
from simstudy.inference.monotone import Monotone
from simstudy.methods.likelihood.constrained import maximise_constrained
from simstudy.methods.likelihood.fitted import Estimated
from simstudy.methods.likelihood.model import Model
from simstudy.methods.likelihood.quantity import quantity
from simstudy.methods.likelihood.start import find_start
from simstudy.numerics.linear_algebra import diagonal_of, dot, restricted_inverse, times
from simstudy.numerics.newton import Evaluation
from simstudy.outcome import Status

# The penalty's curvature, over the likelihood's. A stiff one lands on its centre and still leaves ten digits.
# A curved constraint is held loosely, so that Newton's straight steps can follow it.
_STIFF, _LOOSE = 1e6, 20
ROUNDS = 80  # enough to stride out to 1e12 standard errors, and then bisect down to 1e-8 of one
DECISIVE = 1500  # a deviance past which every likelihood-ratio p-value is 0


@dataclass(frozen=True)
class ProfilePoint:
    """A point on the profile. `deviance` is twice the fall from the maximum, over any dispersion."""

    theta: Array
    position: Array
    deviance: Array
    fall: Array  # −d loglik/d position
    found: Array


def _inside(model: Model) -> Array:
    """Starting values. After an exact fit, the spread starts at the size of the response instead of at 0."""
    theta, y = find_start(model).theta, model.observed.y
    if not np.isinf(theta).any():
        return theta
    size = model.observed.mean(y * y) if model.predictors[0].link.has_units else np.ones(1)
    return np.where(np.isinf(theta), 0.5 * np.log(np.where(size > 0, size, 1)), theta)


class Profile:
    """Where the estimate has a `monotone`, positions are on the link scale, so the constraint is linear.

    `best` is the estimate's position. Searches set out from the parameters `home`, at the position `middle`.
    There the position has the `gradient` and the standard error `scale`, and the parameters have `spread`.
    `slant` moves that start towards a target.
    """

    def __init__(self, estimated: Estimated) -> None:
        fit, dual = estimated.fitted.fit, estimated.dual.origin
        self.estimated, self.model = estimated, fit.model
        self.monotone: Monotone | None = estimated.dual.path
        self.best = np.broadcast_to(dual.settled().value[:, 0], self.model.size)
        self.se = np.sqrt(estimated.uncertainty.variance(dual.gradient[:, 0]))
        self.regular = (fit.status == Status.OK) & (self.se > 0)

        self.home, self.middle, self.scale = fit.theta.copy(), self.best.copy(), self.se.copy()
        self.gradient = np.broadcast_to(dual.gradient[:, 0], fit.theta.shape).copy()
        self.spread = np.sqrt(diagonal_of(fit.covariance))
        self.slant = np.zeros(fit.theta.shape)
        # A fit at a limit says nothing of the scale, and is no place to start from.
        if len(at_limit := np.flatnonzero(~self.regular & fit.succeeded)):
            self.home[at_limit] = self._start_inside(at_limit)
            self._measure_at_home(at_limit)

        self.stiffness = (_STIFF if self.monotone else _LOOSE) / self.scale**2
        at_pole = (fit.status == Status.OK) & ~np.isfinite(self.best)
        self.usable = fit.succeeded & ~at_pole & np.isfinite(self.stiffness) & (self.stiffness > 0)

    def _start_inside(self, which: Array) -> Array:
        """The usual start, moved along the limit where it lies on a ratio's pole, as a flat one can."""
        theta, limit = _inside(self.model.take(which)), self.estimated.fitted.fit.limit
        if limit is None or self.monotone:
            return theta
        moved = theta + limit.direction[which]
        here, there = (np.abs(self._evaluate(each, which)[0]) for each in (theta, moved))
        return np.where((here > 1e6 * there)[:, None], moved, theta)

    def _measure_at_home(self, which: Array) -> None:
        """Take the scales from the expected information there."""
        model, theta = self.model.take(which), self.home[which]
        self.middle[which], gradient = self._evaluate(theta, which)
        covariance, _ = restricted_inverse(
            model.evaluate(theta, expected=True).information, model.space.pinned
        )
        self.gradient[which], self.spread[which] = gradient, np.sqrt(diagonal_of(covariance))
        self.scale[which] = np.sqrt(dot(times(covariance, gradient), gradient))
        # From an exact fit, the search must set out where the residuals are not 0, or it stays there.
        slant = times(covariance, gradient) / self.scale[which, None] ** 2
        self.slant[which] = np.where(np.isinf(self.estimated.fitted.fit.peak[which, None]), slant, 0)

    def _evaluate(self, theta: Array, which: Array) -> tuple[Array, Array]:
        """The position at some replicates' parameters, and its gradient."""
        dual = quantity(self.estimated.expression, self.estimated.fitted.problem.take(which), theta)
        if self.monotone:
            dual = dual.origin
        return dual.value[:, 0], np.broadcast_to(dual.gradient[:, 0], theta.shape)

    def _constraint(self, theta: Array, which: Array) -> tuple[Array, Array]:
        if not self.monotone:
            return self._evaluate(theta, which)
        return self.middle[which] + dot(self.gradient[which], theta - self.home[which]), self.gradient[which]

    def _curvature(self, theta: Array, which: Array, gradient: Array) -> Array:
        """The constraint's Hessian, by differences. It only steers the search, so a few digits will do."""
        count, width = theta.shape
        steps = 1e-6 * self.spread[which]  # which leaves about six digits
        moved = (theta[:, None] + steps[:, :, None] * np.eye(width)).reshape(-1, width)
        change = (
            self._constraint(moved, np.repeat(which, width))[1].reshape(count, width, width)
            - gradient[:, None]
        )
        hessian = np.nan_to_num(change / steps[:, :, None], posinf=0, neginf=0)
        symmetric: Array = (hessian + hessian.transpose(0, 2, 1)) / 2
        return symmetric

    def pulled(self, which: Array, centre: Array, stiffness: Array, theta: Array) -> ProfilePoint:
        """Where a penalty about `centre` leads, from parameters near there."""
        home = self.home[which] + self.slant[which] * (centre - self.middle[which])[:, None]
        theta = np.where(self.regular[which, None] & (not self.model.constrained), theta, home)

        def penalty(point: Evaluation, trial: Array, among: Array) -> Evaluation:
            position, gradient = self._constraint(trial, which[among])
            gap, rho = position - centre[among], stiffness[among]
            bend = gradient[:, :, None] * gradient[:, None]
            if not self.monotone:
                bend += gap[:, None, None] * self._curvature(trial, which[among], gradient)
            return Evaluation(
                point.value - 0.5 * rho * gap * gap,
                point.score - (rho * gap)[:, None] * gradient,
                point.information + rho[:, None, None] * bend,
            )

        model = self.model if len(which) == self.model.size else self.model.take(which)
        best, _ = maximise_constrained(model, theta, model.space, penalty)
        position, _ = self._constraint(best.theta, which)
        loglik = best.value + 0.5 * stiffness * (position - centre) ** 2
        fitted = self.estimated.fitted
        deviance = 2 * (fitted.fit.peak[which] - loglik) / pick(fitted.dispersion, which)
        return ProfilePoint(
            best.theta, position, np.maximum(deviance, 0), stiffness * (centre - position), best.stationary
        )

    def positions(self, values: Array) -> Array:
        """Where (B|1,) values lie on the profile's own scale, with NaN for any that the model cannot take."""
        if self.monotone:
            values, (lowest, highest) = self.monotone.backward(values[:, None])[:, 0], self.monotone.bounds
            values = np.where((lowest <= values) & (values <= highest), values, np.nan)
        return np.broadcast_to(values, self.model.size)

    def natural(self, lower: Array, upper: Array) -> tuple[Array, Array]:
        """Two positions as values of the expression, the lesser first."""
        return from_link_scale(self.monotone, lower, upper) if self.monotone else (lower, upper)

    def is_at_limit(self, profiled: ProfilePoint) -> Array:
        """Whether the position there is set by a parameter that rests at its bound."""
        if self.monotone:
            return np.isfinite(profiled.position) & np.isin(profiled.position, self.monotone.bounds)
        space = self.model.space
        # A barrier leaves a parameter about 1e-7 inside. The free ones must count for next to nothing.
        bound = np.minimum(profiled.theta - space.lower, space.upper - profiled.theta) <= 1e-5 * self.spread
        if not bound.any():
            return np.zeros(1, bool)
        moves = np.abs(self._evaluate(profiled.theta, np.arange(self.model.size))[1]) * self.spread
        return np.asarray(dot(moves, bound) > 1e4 * dot(moves, ~bound))

    def at(self, targets: Array, enough: float = np.inf) -> ProfilePoint:
        """The profile at (B,) positions. The deviance is NaN where a fit failed.

        It only grows towards a target, and the search stops short once it is more than `enough`.
        """
        size = self.model.size
        result = ProfilePoint(
            self.home.copy(), targets, np.full(size, np.nan), np.zeros(size), np.zeros(size, bool)
        )
        live = np.flatnonzero(self.usable & np.isfinite(targets))
        # The quadratic approximation foretells the slope.
        result.fall[:] = np.where(self.regular, (targets - self.best) / self.scale**2, 0)
        stiffness, previous = self.stiffness.copy(), np.full(size, np.inf)
        for _ in range(ROUNDS):
            if not len(live):
                break
            centre = targets[live] + result.fall[live] / stiffness[live]
            profiled = self.pulled(live, centre, stiffness[live], result.theta[live])
            gap = targets[live] - profiled.position
            dispersion = pick(self.estimated.fitted.dispersion, live)
            deviance = profiled.deviance + 2 * profiled.fall * gap / dispersion
            result.theta[live], result.fall[live] = profiled.theta, profiled.fall
            result.found[live] = profiled.found
            result.deviance[live] = np.where(profiled.found, deviance, np.nan)
            stiffness[live] *= np.where(np.abs(gap) > previous[live] / 10, 5, 1)
            previous[live] = np.abs(gap)
            # The deviance is corrected to first order, so its error is the square of this gap.
            live = live[profiled.found & (np.abs(gap) > 1e-7 * self.scale[live]) & (deviance <= enough)]
        return result

    def at_the_end(self, sides: Array) -> ProfilePoint:
        """The profile as the position goes to −∞ or ∞, for (B,) `sides` of −1 or 1, or 0 for neither.

        The deviance is infinite unless it levels off, as when a size or a t's degrees of freedom grow without
        end. It then nears its limit by a factor e for each unit, so two points far out give that limit.
        """
        main = slice(self.model.main[-1].span.stop)
        second = [each for each in self.model.predictors[len(self.model.main) :] if not each.link.has_units]
        moves = any(self.gradient[:, each.span].any() for each in second)
        open_ended = (
            self.monotone and self.monotone.bounds == (-np.inf, np.inf) and not self.gradient[:, main].any()
        )
        if not (moves and open_ended and self.model.family.levels_off):
            sides = np.zeros_like(sides)
        near, far = (
            self.at(np.where(sides == 0, np.nan, self.middle + sides * step), DECISIVE) for step in (6, 8)
        )
        rise = far.deviance - near.deviance
        # One that grows without end gains at least 2 for each unit.
        level = (rise < 0.5) & (np.abs(far.fall) < np.abs(near.fall) + 1e-5)
        return replace(far, deviance=np.where(level, far.deviance + rise / np.expm1(2), np.inf))
