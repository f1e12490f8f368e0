"""The partial likelihood of one combination of the coefficients, maximised over the others."""

import numpy as np

from simstudy.arrays import Array
from simstudy.inference.estimate import Estimate
from simstudy.inference.link_scale import from_link_scale, monotone_of
from simstudy.inference.reference import upper_tail
from simstudy.inference.wald import Limits
from simstudy.methods.survival.fitted import CoxFit
from simstudy.methods.survival.maximum import LONGEST_STEP, find_peak, newton_search
from simstudy.methods.survival.nested import score_statistic
from simstudy.numerics.linear_algebra import dot, times, unit
from simstudy.outcome import Status

_CLOSE = 1e-5  # in log-likelihood. One more Newton step from there leaves an error near 1e-10
_ROUNDS = 40  # in each of which the search can double its distance


class Profile:
    """The estimate is a monotone function of a position, which is θ along the (B, P) unit `direction`."""

    def __init__(self, estimate: Estimate[CoxFit], needed_by: str) -> None:
        self.estimate, self.fitted = estimate, estimate.fitted
        self.monotone = monotone_of(estimate, needed_by, "wald")
        origin, theta = self.monotone.origin, self.fitted.theta
        gradient = np.broadcast_to(origin.gradient[:, 0], theta.shape)
        self.direction = unit(gradient)
        self.slope = dot(gradient, self.direction)
        self.intercept = origin.value[:, 0] - dot(gradient, theta)
        self.best = (origin.settled().value[:, 0] - self.intercept) / self.slope
        held = self.direction[:, :, None] * self.direction[:, None]
        # Which of the other parameters run off does not depend on where this one is held.
        self.peak = find_peak(self.fitted.peak.likelihood, held, theta)

    def _at(self, chosen: Array, position: Array) -> tuple[Array, Array]:
        """The log-likelihood, which is NaN where it was not found, and the θ that gives it."""
        theta, direction = self.peak.best.theta[chosen], self.direction[chosen]
        start = theta + direction * (position - dot(theta, direction))[:, None]
        best = newton_search(self.peak.remaining, chosen, start, self.peak.pinned[chosen])
        return np.where(best.stationary, best.value, np.nan), best.theta

    def loglik(self, values: Array) -> tuple[Array, Array]:
        """At (B,) values of the estimate, with the θ there. It is −inf at one that it cannot take."""
        position = (self.monotone.backward(values[:, None])[:, 0] - self.intercept) / self.slope
        possible = np.isfinite(position)
        value, theta = self._at(np.arange(len(position)), np.where(possible, position, 0))
        value = np.where(possible, value, -np.inf)
        return np.where(self.estimate.value == values, self.fitted.loglik, value), theta

    def p_value(self, h0: Array, kind: str) -> Array:
        """Of the likelihood-ratio (`lr`) or `score` test. An impossible value is refuted."""
        value, theta = self.loglik(h0)
        statistic = 2 * (self.fitted.loglik - value)
        if kind == "score":
            ordinary = np.isfinite(value) & (self.estimate.value != h0)
            statistic = np.where(ordinary, score_statistic(self.peak.remaining, theta), statistic)
        return upper_tail(statistic, np.ones(1), self.estimate.df)

    def limits(self, critical: Array) -> Limits:
        """Where the root of the deviance reaches the critical value."""
        ends = (self.intercept + self.slope * self._limit(side, critical) for side in (-1, 1))
        return from_link_scale(self.monotone, *ends)

    def _limit(self, side: int, critical: Array) -> Array:
        """The profile is concave, so Newton's method closes in from either side. It is mirrored to run up."""
        fitted, likelihood, best = self.fitted, self.peak.remaining, side * self.best
        goal = fitted.loglik - critical**2 / 2
        stride = LONGEST_STEP / dot(likelihood.reach, np.abs(self.direction))
        se = np.sqrt(dot(times(fitted.covariance, self.direction), self.direction))
        last = np.where(np.isfinite(best), best, 0)
        position = np.where(np.isfinite(best), best + np.minimum(critical * se, np.abs(best) + stride), 0)
        answer = np.where(best < np.inf, np.nan, np.inf)
        estimable = np.abs(times(fitted.peak.aliased, self.direction)).max(axis=1) < 1e-6
        live = np.flatnonzero(np.isnan(answer) & estimable & (fitted.status <= Status.BOUNDARY))
        for _ in range(_ROUNDS):
            if not len(live):
                break
            here = position[live]
            value, theta = self._at(live, side * here)
            fall = -side * dot(likelihood.evaluate(theta, live).score, self.direction[live])
            excess, longest = value - goal[live], np.abs(here) + stride[live]
            step = np.where(fall > 0, np.clip(excess / fall, -longest, longest), longest)
            found, arrived = np.isfinite(value + fall), np.abs(excess) < _CLOSE
            answer[live[arrived]] = (here + step)[arrived]
            position[live] = np.where(found, here + step, (here + last[live]) / 2)
            last[live[found]] = here[found]
            live = live[~arrived]
        return side * answer
