"""The profile likelihood of any scalar expression g, and the interval that it gives.

Whatever maximises ℓ(θ) − ½ρ(g(θ) − c)² lies exactly on the profile, at ψ = g(θ), where the profile's
slope is ρ(ψ − c). So the one solver serves, and moving c moves along the profile.
"""

from dataclasses import dataclass

import numpy as np

from simstudy.arrays import Array, pick
from simstudy.fit.climb import climb
from simstudy.fit.dual import Route
from simstudy.fit.estimand import Estimated, from_link_scale
from simstudy.fit.linear import dot, times
from simstudy.fit.newton import Point, restricted_inverse
from simstudy.fit.quantity import quantity
from simstudy.fit.reference import critical_value
from simstudy.fit.start import find_start
from simstudy.outcome import Status

_ROUNDS = 80
_BEYOND_REACH = 1e4  # in standard errors


@dataclass(frozen=True)
class Spot:
    """A point on the profile. `deviance` is twice the fall from the maximum, over any dispersion."""

    theta: Array
    position: Array
    deviance: Array
    fall: Array  # −d loglik/d position
    found: Array


class Profile:
    """Where the estimate has a `route`, positions are on the link scale, so the constraint is linear."""

    def __init__(self, estimated: Estimated) -> None:
        self.estimated, self.model = estimated, estimated.fit.model
        self.route: Route | None = estimated.dual.path
        fit, everyone = estimated.fit, np.arange(self.model.size)
        dual = self.route.origin if self.route else estimated.dual
        self.best = np.broadcast_to(dual.settled().value[:, 0], self.model.size)
        self.scale = np.sqrt(estimated.uncertainty.variance(dual))
        self.regular = (fit.status == Status.OK) & (self.scale > 0)
        self.home, self.middle = fit.theta.copy(), self.best.copy()
        if len(odd := everyone[~self.regular & fit.succeeded]):
            # A fit at a limit says nothing of the scale, and is no place to start from.
            model = self.model.take(odd)
            self.home[odd] = find_start(model).theta
            self.middle[odd], gradient = self._constraint(self.home[odd], odd)
            covariance, _ = restricted_inverse(
                model.evaluate(self.home[odd], expected=True).information, model.space.pinned
            )
            self.scale[odd] = np.sqrt(dot(times(covariance, gradient), gradient))
        # A curved constraint is held more loosely, so that Newton's straight steps can follow it.
        self.stiffness = (1e4 if self.route else 20) / self.scale**2
        self.usable = (
            fit.succeeded & np.isfinite(fit.peak) & np.isfinite(self.stiffness) & (self.stiffness > 0)
        )

    def _constraint(self, theta: Array, which: Array) -> tuple[Array, Array]:
        dual = quantity(self.estimated.expression, self.estimated.problem.take(which), theta)
        if self.route and dual.path:
            dual = dual.path.origin
        return dual.value[:, 0], np.broadcast_to(dual.gradient[:, 0], theta.shape)

    def near(self, which: Array, target: Array, fall: Array, theta: Array) -> Spot:
        """Points near the targets, given guesses of the slope there and of the parameters."""
        stiffness = self.stiffness[which]
        centre = target + fall / stiffness
        theta = np.where(self.regular[which, None], theta, self.home[which])
        anchor, direction = self._constraint(theta, which)

        def constraint(trial: Array, among: Array) -> tuple[Array, Array]:
            if self.route:
                return anchor[among] + dot(direction[among], trial - theta[among]), direction[among]
            return self._constraint(trial, which[among])

        def penalty(point: Point, trial: Array, among: Array) -> Point:
            position, gradient = constraint(trial, among)
            gap, rho = position - centre[among], stiffness[among]
            return Point(
                point.value - 0.5 * rho * gap * gap,
                point.score - (rho * gap)[:, None] * gradient,
                point.information + rho[:, None, None] * gradient[:, :, None] * gradient[:, None],
            )

        model = self.model.take(which)
        best, _ = climb(model, theta, model.space, penalty)
        position, _ = constraint(best.theta, np.arange(len(which)))
        loglik = best.value + 0.5 * stiffness * (position - centre) ** 2
        deviance = (
            2 * (self.estimated.fit.peak[which] - loglik) / pick(self.estimated.uncertainty.dispersion, which)
        )
        return Spot(
            best.theta, position, np.maximum(deviance, 0), stiffness * (centre - position), best.stationary
        )

    def at(self, targets: Array) -> Spot:
        """The profile at (B,) positions. The deviance is infinite at one that cannot be reached."""
        size = self.model.size
        result = Spot(self.home.copy(), targets, np.full(size, np.nan), np.zeros(size), np.zeros(size, bool))
        live = np.flatnonzero(self.usable & np.isfinite(targets))
        previous = np.full(size, np.inf)
        for _ in range(_ROUNDS):
            if not len(live):
                break
            spot = self.near(live, targets[live], result.fall[live], result.theta[live])
            gap = targets[live] - spot.position
            deviance = spot.deviance + 2 * spot.fall * gap / pick(self.estimated.uncertainty.dispersion, live)
            result.theta[live], result.fall[live], result.found[live] = spot.theta, spot.fall, spot.found
            # The deviance only grows towards the target, and past 1500 every p-value is 0.
            arrived = (np.abs(gap) < 1e-7 * self.scale[live]) | (deviance > 1500)
            stuck = np.abs(gap) > (1 - 1e-9) * previous[live]
            result.deviance[live] = np.where(spot.found, np.where(stuck & ~arrived, np.inf, deviance), np.nan)
            previous[live] = np.abs(gap)
            live = live[spot.found & ~arrived & ~stuck]
        return result

    def limit(self, side: int, critical: Array) -> Array:
        """Where the signed root of the deviance reaches the critical value, below (−1) or above (1)."""
        size, scale = self.model.size, self.scale
        critical = np.broadcast_to(critical, size)
        # Everything is mirrored, so that the search runs upwards.
        inside, outside = side * self.best, np.full(size, np.inf)
        answer = np.where(
            np.isnan(inside) | (inside == np.inf),
            np.inf,
            np.where(np.isinf(self.estimated.fit.peak), inside, np.nan),
        )
        live = np.flatnonzero(self.usable & (inside < np.inf))
        target = np.where(np.isfinite(inside), inside + critical * scale, side * self.middle)
        stride, last = 2 * scale, np.full(size, np.nan)
        theta, fall = self.home.copy(), np.where(self.regular, critical / scale, 0)
        for _ in range(_ROUNDS):
            if not len(live):
                break
            spot = self.near(live, side * target[live], side * fall[live], theta[live])
            position, root, slope = side * spot.position, np.sqrt(spot.deviance), side * spot.fall
            short = root < critical[live]
            inside[live] = np.where(spot.found & short, np.maximum(inside[live], position), inside[live])
            outside[live] = np.where(spot.found & ~short, np.minimum(outside[live], position), outside[live])
            low, high, unit = inside[live], outside[live], scale[live]
            dispersion = pick(self.estimated.uncertainty.dispersion, live)
            newton = position + (critical[live] - root) * root * dispersion / slope
            bracketed = np.isfinite(low) & np.isfinite(high)
            fallback = np.where(
                bracketed, (low + high) / 2, np.where(short, low + stride[live], high - stride[live])
            )
            sensible = (
                (newton > low) & (newton < high) & (bracketed | (np.abs(newton - position) < stride[live]))
            )
            arrived = spot.found & (np.abs(root - critical[live]) < 1e-4) & (slope > 0)
            # The expression can go no further: it has reached the end of its range.
            ended = (
                spot.found
                & short
                & (np.abs(position - last[live]) < 1e-9 * unit)
                & (target[live] > position + 1e-6 * unit)
            )
            closed = high - low < 1e-8 * unit
            endless = spot.found & short & (position - side * self.middle[live] > _BEYOND_REACH * unit)
            answer[live] = np.select([arrived, ended | closed, endless], [newton, low, np.inf], np.nan)
            retreat = (np.where(np.isfinite(low), low, target[live] - 2 * stride[live]) + target[live]) / 2
            target[live] = np.where(spot.found, np.where(sensible, newton, fallback), retreat)
            stride[live] *= np.where(sensible, 1, 2)
            last[live] = position
            theta[live] = np.where(spot.found[:, None], spot.theta, self.home[live])
            fall[live] = np.where(spot.found, np.clip(slope, 0, 1e3 / unit), 0)
            live = live[np.isnan(answer[live])]
        return side * answer


def profile_interval(estimated: Estimated, level: float) -> tuple[Array, Array]:
    profile, critical = Profile(estimated), critical_value(level, estimated.df)
    lower, upper = profile.limit(-1, critical), profile.limit(1, critical)
    if profile.route:
        lower, upper = from_link_scale(profile.route, lower, upper)
    return estimated.widened(lower, upper, critical)
