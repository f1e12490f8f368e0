"""The profile likelihood of any scalar expression g, and the interval that it gives.

Whatever maximises ℓ(θ) − ½ρ(g(θ) − c)² lies exactly on the profile, at ψ = g(θ), where the profile's
slope is ρ(ψ − c). So the one solver serves, and moving c moves along the profile.
"""

from dataclasses import dataclass

import numpy as np

from simstudy.arrays import Array, pick
from simstudy.fit.climb import climb
from simstudy.fit.estimand import Estimated, from_link_scale
from simstudy.fit.linear import diagonal_of, dot, restricted_inverse, times
from simstudy.fit.model import Model
from simstudy.fit.newton import Point
from simstudy.fit.quantity import quantity
from simstudy.fit.ratios import Ratio, as_ratio
from simstudy.fit.reference import critical_value
from simstudy.fit.route import Route
from simstudy.fit.start import find_start
from simstudy.outcome import Status

_ROUNDS = 80
_BEYOND_REACH = 1e12  # in standard errors


@dataclass(frozen=True)
class Spot:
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
    """Where the estimate has a `route`, positions are on the link scale, so the constraint is linear."""

    def __init__(self, estimated: Estimated) -> None:
        self.estimated, self.model = estimated, estimated.fit.model
        self.route: Route | None = estimated.dual.path
        fit, everyone = estimated.fit, np.arange(self.model.size)
        dual = estimated.dual.origin
        self.best = np.broadcast_to(dual.settled().value[:, 0], self.model.size)
        self.scale = np.sqrt(estimated.uncertainty.variance(dual))
        self.regular = (fit.status == Status.OK) & (self.scale > 0)
        self.home, self.middle = fit.theta.copy(), self.best.copy()
        self.gradient = np.broadcast_to(dual.gradient[:, 0], fit.theta.shape).copy()
        self.spread = np.sqrt(diagonal_of(fit.covariance))
        self.slant = np.zeros(fit.theta.shape)
        if len(odd := everyone[~self.regular & fit.succeeded]):
            # A fit at a limit says nothing of the scale, and is no place to start from.
            model = self.model.take(odd)
            self.home[odd] = _inside(model)
            self.middle[odd], gradient = self._evaluate(self.home[odd], odd)
            covariance, _ = restricted_inverse(
                model.evaluate(self.home[odd], expected=True).information, model.space.pinned
            )
            self.gradient[odd] = gradient
            self.spread[odd] = np.sqrt(diagonal_of(covariance))
            self.scale[odd] = np.sqrt(dot(times(covariance, gradient), gradient))
            # From an exact fit, the search must set out where the residuals are not 0, or it stays there.
            slant = times(covariance, gradient) / self.scale[odd, None] ** 2
            self.slant[odd] = np.where(np.isinf(fit.peak[odd, None]), slant, 0)
        # A curved constraint is held more loosely, so that Newton's straight steps can follow it.
        self.stiffness = (1e6 if self.route else 20) / self.scale**2
        at_pole = (fit.status == Status.OK) & ~np.isfinite(self.best)
        self.usable = fit.succeeded & ~at_pole & np.isfinite(self.stiffness) & (self.stiffness > 0)

    def _evaluate(self, theta: Array, which: Array) -> tuple[Array, Array]:
        """The position at some replicates' parameters, and its gradient."""
        dual = quantity(self.estimated.expression, self.estimated.problem.take(which), theta)
        if self.route:
            dual = dual.origin
        return dual.value[:, 0], np.broadcast_to(dual.gradient[:, 0], theta.shape)

    def _constraint(self, theta: Array, which: Array) -> tuple[Array, Array]:
        if not self.route:
            return self._evaluate(theta, which)
        return self.middle[which] + dot(self.gradient[which], theta - self.home[which]), self.gradient[which]

    def _curvature(self, theta: Array, which: Array, gradient: Array) -> Array:
        """The constraint's Hessian, by differences. It only steers the search, so a few digits will do."""
        count, width = theta.shape
        steps = 1e-6 * self.spread[which]
        moved = (theta[:, None] + steps[:, :, None] * np.eye(width)).reshape(-1, width)
        change = (
            self._constraint(moved, np.repeat(which, width))[1].reshape(count, width, width)
            - gradient[:, None]
        )
        hessian = np.nan_to_num(change / steps[:, :, None], posinf=0, neginf=0)
        symmetric: Array = (hessian + hessian.transpose(0, 2, 1)) / 2
        return symmetric

    def _pulled(self, which: Array, centre: Array, stiffness: Array, theta: Array) -> Spot:
        """Where a penalty about `centre` leads, from parameters near there."""
        home = self.home[which] + self.slant[which] * (centre - self.middle[which])[:, None]
        theta = np.where(self.regular[which, None] & (not self.model.fenced), theta, home)

        def penalty(point: Point, trial: Array, among: Array) -> Point:
            position, gradient = self._constraint(trial, which[among])
            gap, rho = position - centre[among], stiffness[among]
            bend = gradient[:, :, None] * gradient[:, None]
            if not self.route:
                bend += gap[:, None, None] * self._curvature(trial, which[among], gradient)
            return Point(
                point.value - 0.5 * rho * gap * gap,
                point.score - (rho * gap)[:, None] * gradient,
                point.information + rho[:, None, None] * bend,
            )

        model = self.model if len(which) == self.model.size else self.model.take(which)
        best, _ = climb(model, theta, model.space, penalty)
        position, _ = self._constraint(best.theta, which)
        loglik = best.value + 0.5 * stiffness * (position - centre) ** 2
        deviance = (
            2 * (self.estimated.fit.peak[which] - loglik) / pick(self.estimated.uncertainty.dispersion, which)
        )
        return Spot(
            best.theta, position, np.maximum(deviance, 0), stiffness * (centre - position), best.stationary
        )

    def is_at_limit(self, spot: Spot) -> Array:
        """Whether the position there is set by a parameter that rests at its bound."""
        if self.route:
            return np.isfinite(spot.position) & np.isin(spot.position, self.route.bounds)
        space = self.model.space
        bound = np.minimum(spot.theta - space.lower, space.upper - spot.theta) <= 1e-5 * self.spread
        if not bound.any():
            return np.zeros(1, bool)
        moves = np.abs(self._evaluate(spot.theta, np.arange(self.model.size))[1]) * self.spread
        return np.asarray(dot(moves, bound) > 1e4 * dot(moves, ~bound))

    def at(self, targets: Array, enough: float = np.inf) -> Spot:
        """The profile at (B,) positions. The deviance is NaN where a fit failed.

        It only grows towards a target, and the search stops short once it is more than `enough`.
        """
        size = self.model.size
        result = Spot(self.home.copy(), targets, np.full(size, np.nan), np.zeros(size), np.zeros(size, bool))
        live = np.flatnonzero(self.usable & np.isfinite(targets))
        # The quadratic approximation foretells the slope.
        result.fall[:] = np.where(self.regular, (targets - self.best) / self.scale**2, 0)
        stiffness, previous = self.stiffness.copy(), np.full(size, np.inf)
        for _ in range(_ROUNDS):
            if not len(live):
                break
            centre = targets[live] + result.fall[live] / stiffness[live]
            spot = self._pulled(live, centre, stiffness[live], result.theta[live])
            gap = targets[live] - spot.position
            deviance = spot.deviance + 2 * spot.fall * gap / pick(self.estimated.uncertainty.dispersion, live)
            result.theta[live], result.fall[live], result.found[live] = spot.theta, spot.fall, spot.found
            result.deviance[live] = np.where(spot.found, deviance, np.nan)
            stiffness[live] *= np.where(np.abs(gap) > previous[live] / 10, 5, 1)
            previous[live] = np.abs(gap)
            live = live[spot.found & (np.abs(gap) > 1e-7 * self.scale[live]) & (deviance <= enough)]
        return result

    def limit(self, side: int, critical: Array) -> Array:
        """Where the root of the deviance reaches the critical value, below (−1) or above (1) the estimate.

        Newton's method moves the penalty's centre, and gives way to bisection where it is slow. Everything
        is mirrored, so that the search runs upwards.
        """
        size, best = self.model.size, side * self.best
        if not self.route:  # an estimate that the data leave open may still have limits
            best = np.where(np.isnan(best), -np.inf, best)
        critical = np.broadcast_to(critical, size)
        dispersion = np.broadcast_to(self.estimated.uncertainty.dispersion, size)
        answer = np.where(best < np.inf, np.where(np.isinf(self.estimated.fit.peak), best, np.nan), np.inf)
        live = np.flatnonzero(self.usable & np.isfinite(self.estimated.fit.peak) & (best < np.inf))
        centre = best + critical * (self.scale + dispersion / (self.scale * self.stiffness))
        centre = np.where(np.isfinite(best), centre, side * self.middle)
        inside, outside, reached = best.copy(), np.full(size, np.inf), best.copy()
        stride, miss, theta = 2 * self.scale, np.full(size, np.inf), self.home.copy()
        failed, passed, stiffness = np.zeros(size, bool), np.full(size, np.inf), self.stiffness.copy()
        for _ in range(_ROUNDS):
            if not len(live):
                break
            here, unit, goal, rho = centre[live], self.scale[live], critical[live], stiffness[live]
            spot = self._pulled(live, side * here, rho, theta[live])
            position, root, slope = side * spot.position, np.sqrt(spot.deviance), side * spot.fall
            short = spot.found & ((root < goal) | (slope < 0))
            # The expression has come to the end of its range, or the deviance never gets there.
            ended = short & (np.abs(position - reached[live]) < 1e-9 * unit) & (here - position > unit)
            distance = position - side * self.middle[live]
            level = (distance > 20 * unit) & (20 * slope * distance < (goal**2 - root**2) * dispersion[live])
            endless = short & (level | (distance > _BEYOND_REACH * unit))
            reached[live] = np.where(short, position, reached[live])
            low = inside[live] = np.where(short, here, inside[live])
            high = outside[live] = np.where(short, outside[live], here)
            failed[live] = np.where(short, failed[live], ~spot.found)  # the outer end is only a failed fit
            passed[live] = np.where(short, passed[live], position)
            newton = position + (goal - root) * root * dispersion[live] / slope
            arrived = spot.found & (np.abs(root - goal) < 1e-4) & (slope > 0)
            # Where the profile bends the wrong way, a soft penalty hops over a stretch of it.
            stretch = passed[live] - reached[live]
            hopped = ~failed[live] & (stretch > 10 * (high - low)) & (rho < 1e6 * self.stiffness[live])
            closed = (high - low < 1e-8 * unit) & ~failed[live] & ~hopped
            answer[live] = np.select(
                [arrived, ended | closed, endless], [newton, reached[live], np.inf], np.nan
            )

            proposal, bracketed = newton + slope * goal / root / rho, np.isfinite(low + high)
            sensible = (
                spot.found
                & (slope > 0)
                & (proposal > low)
                & (proposal < high)
                & (np.abs(root - goal) < miss[live] / 2)
            )
            sensible &= bracketed | (np.abs(proposal - here) < stride[live])
            step = np.where(bracketed, (low + high) / 2, here + np.where(short, 1, -1) * stride[live])
            centre[live] = np.where(sensible, proposal, step)
            stride[live] *= np.where(sensible, 1, 3)
            miss[live] = np.where(spot.found, np.abs(root - goal), np.inf)
            theta[live] = np.where(spot.found[:, None], spot.theta, self.home[live])
            again, stretch = live[hopped], stretch[hopped]
            stiffness[again] *= 30
            inside[again], outside[again], miss[again] = reached[again], np.inf, np.inf
            centre[again], stride[again] = reached[again] + stretch / 2, stretch / 2
            live = live[np.isnan(answer[live]) & (outside[live] - inside[live] >= 1e-8 * unit)]
        return side * answer


def _limits(estimated: Estimated, critical: Array) -> tuple[Array, Array]:
    profile = Profile(estimated)
    lower, upper = profile.limit(-1, critical), profile.limit(1, critical)
    return from_link_scale(profile.route, lower, upper) if profile.route else (lower, upper)


def _ratio_limits(ratio: Ratio, critical: Array) -> tuple[Array, Array]:
    """If the denominator may have either sign, values without end are not rejected on both sides."""
    (lower, upper), (least, most) = (_limits(each, critical) for each in (ratio.whole, ratio.denominator))
    # A limit that is only rounding error beside the other one is the end of the denominator's range.
    margin = np.nan_to_num(1e-7 * (most - least), posinf=0)
    either = (least < -margin) & (most > margin)
    lower, upper = np.where(either, -np.inf, lower), np.where(either, np.inf, upper)
    return from_link_scale(ratio.outer, lower, upper)


def profile_interval(estimated: Estimated, level: float) -> tuple[Array, Array]:
    critical, ratio = critical_value(level, estimated.df), as_ratio(estimated)
    lower, upper = _ratio_limits(ratio, critical) if ratio else _limits(estimated, critical)
    # At an estimate on the edge, rounding must not leave the estimate outside its own interval.
    estimate = estimated.estimate
    lower, upper = np.where(lower > estimate, estimate, lower), np.where(upper < estimate, estimate, upper)
    return estimated.widened(lower, upper, critical)
