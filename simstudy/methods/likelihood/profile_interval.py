"""The values of an expression that a likelihood-ratio test does not reject."""

import numpy as np

from simstudy.arrays import Array
from simstudy.expressions import Call
from simstudy.inference.reference import critical_value
from simstudy.methods.likelihood.estimand import Estimated, from_link_scale
from simstudy.methods.likelihood.profile import ROUNDS, Profile
from simstudy.methods.likelihood.ratios import part_of, ratio_form_of

_BEYOND_REACH = 1e12  # in standard errors


def limit_of(profile: Profile, side: int, critical: Array) -> Array:
    """Where the root of the deviance reaches the critical value, below (−1) or above (1) the estimate.

    Newton's method moves the penalty's centre, and gives way to bisection where it is slow. Everything
    is mirrored, so that the search runs upwards.
    """
    size, best = profile.model.size, side * profile.best
    if not profile.monotone:  # an estimate that the data leave open may still have limits
        best = np.where(np.isnan(best), -np.inf, best)
    critical = np.broadcast_to(critical, size)
    dispersion = np.broadcast_to(profile.estimated.uncertainty.dispersion, size)
    answer = np.where(best < np.inf, np.where(np.isinf(profile.estimated.fit.peak), best, np.nan), np.inf)
    answer[profile.at_the_end(np.full(size, side)).deviance < critical**2] = np.inf
    live = np.flatnonzero(profile.usable & np.isnan(answer))
    centre = best + critical * (profile.scale + dispersion / (profile.scale * profile.stiffness))
    centre = np.where(np.isfinite(best), centre, side * profile.middle)
    inside, outside, reached = best.copy(), np.full(size, np.inf), best.copy()
    stride, miss, theta = 2 * profile.scale, np.full(size, np.inf), profile.home.copy()
    failed, passed, stiffness = np.zeros(size, bool), np.full(size, np.inf), profile.stiffness.copy()
    for _ in range(ROUNDS):
        if not len(live):
            break
        here, unit, goal, rho = centre[live], profile.scale[live], critical[live], stiffness[live]
        profiled = profile.pulled(live, side * here, rho, theta[live])
        position, root, slope = side * profiled.position, np.sqrt(profiled.deviance), side * profiled.fall
        short = profiled.found & ((root < goal) | ((slope < 0) & (position < best[live])))
        # The expression has come to the end of its range, or the deviance never gets there.
        ended = short & (np.abs(position - reached[live]) < 1e-9 * unit) & (here - position > unit)
        distance = position - np.maximum(side * profile.middle[live], best[live])
        level = (distance > 20 * np.fmax(unit, profile.se[live])) & (
            20 * slope * distance < (goal**2 - root**2) * dispersion[live]
        )
        endless = short & (level | (distance > _BEYOND_REACH * unit))
        reached[live] = np.where(short, position, reached[live])
        low = inside[live] = np.where(short, here, inside[live])
        high = outside[live] = np.where(short, outside[live], here)
        failed[live] = np.where(short, failed[live], ~profiled.found)  # the outer end is only a failed fit
        passed[live] = np.where(short, passed[live], position)
        newton = position + (goal - root) * root * dispersion[live] / slope
        arrived = profiled.found & (np.abs(root - goal) < 1e-4) & (slope > 0)
        # Where the profile bends the wrong way, a soft penalty hops over a stretch of it.
        stretch = passed[live] - reached[live]
        hopped = ~failed[live] & (stretch > 10 * (high - low)) & (rho < 1e6 * profile.stiffness[live])
        closed = (high - low < 1e-8 * unit) & (np.abs(root - goal) < 0.02) & ~failed[live]
        answer[live] = np.select([arrived, ended | closed, endless], [newton, reached[live], np.inf], np.nan)

        proposal, bracketed = newton + slope * goal / root / rho, np.isfinite(low + high)
        sensible = (
            profiled.found
            & (slope > 0)
            & (proposal > low)
            & (proposal < high)
            & (np.abs(root - goal) < miss[live] / 2)
        )
        sensible &= bracketed | (np.abs(proposal - here) < stride[live])
        step = np.where(bracketed, (low + high) / 2, here + np.where(short, 1, -1) * stride[live])
        centre[live] = np.where(sensible, proposal, step)
        stride[live] *= np.where(sensible, 1, 3)
        miss[live] = np.where(profiled.found, np.abs(root - goal), np.inf)
        theta[live] = np.where(profiled.found[:, None], profiled.theta, profile.home[live])
        if profile.model.width == 1 and not profile.monotone:  # from afar, a search could cross a fold of g
            nearer = short & (root > 0.3)
            profile.home[live[nearer]] = profiled.theta[nearer]
        again, stretch = live[hopped], stretch[hopped]
        stiffness[again] *= 30
        inside[again], outside[again], miss[again] = reached[again], np.inf, np.inf
        centre[again], stride[again] = reached[again] + stretch / 2, stretch / 2
        live = live[np.isnan(answer[live]) & (outside[live] - inside[live] >= 1e-8 * unit)]
    return side * answer


def _both(estimated: Estimated, critical: Array) -> tuple[Array, Array]:
    profile = Profile(estimated)
    return profile.natural(limit_of(profile, -1, critical), limit_of(profile, 1, critical))


def profile_limits(estimated: Estimated, critical: Array) -> tuple[Array, Array]:
    """The least and the greatest value at which the root of the deviance is within `critical`."""
    if not (form := ratio_form_of(estimated)):
        return _both(estimated, critical)
    least, most = profile_limits(part_of(estimated, form.signed), critical)
    # A limit that is only rounding error beside the other one is the end of that part's range.
    margin = np.nan_to_num(1e-7 * (most - least), posinf=0)
    either = (least < -margin) & (most > margin)
    if form.top is None:
        sizes = np.abs([least, most])
        return from_link_scale(form.outer, np.where(either, 0, sizes.min(axis=0)), sizes.max(axis=0))
    lower, upper = _both(part_of(estimated, Call("/", (form.top, form.signed))), critical)
    return from_link_scale(form.outer, np.where(either, -np.inf, lower), np.where(either, np.inf, upper))


def profile_interval(estimated: Estimated, level: float) -> tuple[Array, Array]:
    critical = critical_value(level, estimated.df)
    lower, upper = profile_limits(estimated, critical)
    # At an estimate on the edge, rounding must not leave the estimate outside its own interval.
    estimate = estimated.estimate
    lower, upper = np.where(lower > estimate, estimate, lower), np.where(upper < estimate, estimate, upper)
    return estimated.widened(lower, upper, critical)
