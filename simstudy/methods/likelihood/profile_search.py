"""One limit of a profile interval: where the root of the deviance reaches a critical value.

Newton's method moves the penalty's centre, and gives way to bisection where it is slow, as in Press and
others' `rtsafe` (2007). Everything is mirrored, so that the search runs upwards.
"""

from dataclasses import dataclass

import numpy as np

from simstudy.arrays import Array
from simstudy.methods.likelihood.profile import ROUNDS, Profile, ProfilePoint

_BEYOND_REACH = 1e12  # standard errors, at which a position has no digits left for one
_CLOSE = 1e-4  # to the critical value. One more Newton step from there leaves an error near 1e-8
_NARROW = 1e-8  # standard errors: a bracket that is only rounding error
_STIFFEST = 1e6  # times the first stiffness, past which the penalty swamps the likelihood's digits


@dataclass(frozen=True)
class _Reading:
    """A point on the mirrored profile. `short` says that the limit lies beyond it."""

    position: Array
    root: Array
    slope: Array
    found: Array
    short: Array


@dataclass
class _Search:
    """The state of the replicates `which` that are still searching. `unit` is their standard error.

    Where the estimate `best` `is_open`, the search may set out on either side of the maximum.
    The penalty's `centre` is bracketed by `inside` and `outside`, which led to the positions `reached` and
    `passed`. Where `failed`, the outer end is only a failed fit. Until there is a bracket, the centre moves
    by at most `stride`. `miss` is how far the last root was from `goal`.
    """

    which: Array
    goal: Array
    dispersion: Array
    unit: Array
    best: Array
    is_open: Array
    centre: Array
    inside: Array
    outside: Array
    reached: Array
    passed: Array
    failed: Array
    stride: Array
    miss: Array
    stiffness: Array
    theta: Array

    def take(self, index: Array) -> "_Search":
        return _Search(*(array[index] for array in vars(self).values()))

    def read(self, point: ProfilePoint, side: int) -> _Reading:
        position, root, slope = side * point.position, np.sqrt(point.deviance), side * point.fall
        before_maximum = (slope < 0) & ((position < self.best) | self.is_open)
        short = point.found & ((root < self.goal) | before_maximum)
        return _Reading(position, root, slope, point.found, short)

    def has_ended(self, at: _Reading) -> Array:
        """Whether the expression is at the end of its range: the centre moves on, but it stays behind."""
        still = np.abs(at.position - self.reached) < 1e-9 * self.unit
        return np.asarray(at.short & still & (self.centre - at.position > self.unit))

    def is_endless(self, at: _Reading, middle: Array, se: Array) -> Array:
        """Whether the deviance never gets there: 20 standard errors out, 20 times as far would not do."""
        distance = at.position - np.maximum(middle, self.best)
        wanting = (self.goal**2 - at.root**2) * self.dispersion
        level = (distance > 20 * np.fmax(self.unit, se)) & (20 * at.slope * distance < wanting)
        return np.asarray(at.short & (level | (distance > _BEYOND_REACH * self.unit)))

    def narrow(self, at: _Reading) -> None:
        self.reached = np.where(at.short, at.position, self.reached)
        self.passed = np.where(at.short, self.passed, at.position)
        self.inside = np.where(at.short, self.centre, self.inside)
        self.outside = np.where(at.short, self.outside, self.centre)
        self.failed = np.where(at.short, self.failed, ~at.found)

    def newton(self, at: _Reading) -> Array:
        return np.asarray(at.position + (self.goal - at.root) * at.root * self.dispersion / at.slope)

    def answer(self, at: _Reading, ended: Array, endless: Array) -> Array:
        """The limit, or NaN while the search goes on. A bracket that closes nearly on the goal will do."""
        miss = np.abs(at.root - self.goal)
        arrived = at.found & (miss < _CLOSE) & (at.slope > 0)
        closed = (self.outside - self.inside < _NARROW * self.unit) & (miss < 0.02) & ~self.failed
        return np.select([arrived, ended | closed, endless], [self.newton(at), self.reached, np.inf], np.nan)

    def move_centre(self, at: _Reading) -> None:
        """Newton's step if it keeps within the bracket and halves the miss; else bisect, or stride out."""
        low, high, miss = self.inside, self.outside, np.abs(at.root - self.goal)
        proposal = self.newton(at) + at.slope * self.goal / at.root / self.stiffness
        bracketed = np.isfinite(low + high)
        sensible = at.found & (at.slope > 0) & (proposal > low) & (proposal < high) & (miss < self.miss / 2)
        sensible &= bracketed | (np.abs(proposal - self.centre) < self.stride)
        step = np.where(bracketed, (low + high) / 2, self.centre + np.where(at.short, 1, -1) * self.stride)
        self.centre = np.where(sensible, proposal, step)
        self.stride = self.stride * np.where(sensible, 1, 3)
        self.miss = np.where(at.found, miss, np.inf)

    def stiffen_where_skipping(self, first_stiffness: Array) -> None:
        """Where the profile bends the wrong way, a soft penalty skips a stretch of it. Search that again."""
        stretch = self.passed - self.reached
        skipped = ~self.failed & (stretch > 10 * (self.outside - self.inside))
        again = skipped & (self.stiffness < _STIFFEST * first_stiffness)
        self.stiffness[again] *= 30
        self.inside[again], self.outside[again], self.miss[again] = self.reached[again], np.inf, np.inf
        self.centre[again], self.stride[again] = (self.reached + stretch / 2)[again], stretch[again] / 2


def _first_search(profile: Profile, side: int, best: Array, critical: Array) -> _Search:
    """Every replicate, with the centre that would be right if the log-likelihood were quadratic."""
    size, unit = profile.model.size, profile.scale
    dispersion = np.broadcast_to(profile.estimated.fitted.dispersion, size)
    centre = best + critical * (unit + dispersion / (unit * profile.stiffness))
    unknown = np.full(size, np.inf)
    return _Search(
        which=np.arange(size),
        goal=critical,
        dispersion=dispersion,
        unit=unit,
        best=best,
        is_open=np.isnan(profile.best),
        centre=np.where(np.isfinite(best), centre, side * profile.middle),
        inside=best,
        outside=unknown,
        reached=best,
        passed=unknown,
        failed=np.zeros(size, bool),
        stride=2 * unit,
        miss=unknown,
        stiffness=profile.stiffness,
        theta=profile.home,
    )


def _without_search(profile: Profile, side: int, best: Array, critical: Array) -> Array:
    """The limit of an infinite estimate, an exact fit, or a profile that levels off. NaN for the rest."""
    answer = np.where(
        best < np.inf, np.where(np.isinf(profile.estimated.fitted.fit.peak), best, np.nan), np.inf
    )
    answer[profile.at_the_end(np.full(len(best), side)).deviance < critical**2] = np.inf
    return answer


def limit_of(profile: Profile, side: int, critical: Array) -> Array:
    """The limit below (−1) or above (1) the estimate, or NaN where it was not found."""
    best, critical = side * profile.best, np.broadcast_to(critical, profile.model.size)
    if not profile.monotone:  # an estimate that the data leave open may still have limits
        best = np.where(np.isnan(best), -np.inf, best)
    answer = _without_search(profile, side, best, critical)
    search = _first_search(profile, side, best, critical).take(profile.usable & np.isnan(answer))
    for _ in range(ROUNDS):
        if not len(which := search.which):
            break
        point = profile.pulled(which, side * search.centre, search.stiffness, search.theta)
        at = search.read(point, side)
        ended = search.has_ended(at)
        endless = search.is_endless(at, side * profile.middle[which], profile.se[which])
        search.narrow(at)
        answer[which] = search.answer(at, ended, endless)
        search.move_centre(at)
        search.stiffen_where_skipping(profile.stiffness[which])
        search.theta = np.where(point.found[:, None], point.theta, profile.home[which])
        if profile.model.width == 1 and not profile.monotone:
            # From afar a search could cross a fold of the expression, so later ones set out from nearer.
            nearer = at.short & (at.root > 0.3)
            profile.home[which[nearer]] = point.theta[nearer]
        still_open = search.outside - search.inside >= _NARROW * search.unit
        search = search.take(np.isnan(answer[which]) & still_open)
    return side * answer
