"""The values of an expression that a likelihood-ratio test does not reject."""

import numpy as np

from simstudy.arrays import Array
from simstudy.expressions import Call
from simstudy.inference.reference import critical_value
from simstudy.methods.likelihood.fitted import Estimated
from simstudy.methods.likelihood.link_scale import from_link_scale
from simstudy.methods.likelihood.profile import Profile
from simstudy.methods.likelihood.profile_search import limit_of
from simstudy.methods.likelihood.ratios import part_of, ratio_form_of


def _both(estimated: Estimated, critical: Array, wanted: Array | bool = True) -> tuple[Array, Array]:
    profile = Profile(estimated)
    profile.usable &= wanted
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
    lower, upper = _both(part_of(estimated, Call("/", (form.top, form.signed))), critical, ~either)
    return from_link_scale(form.outer, np.where(either, -np.inf, lower), np.where(either, np.inf, upper))


def profile_interval(estimated: Estimated, level: float) -> tuple[Array, Array]:
    critical = critical_value(level, estimated.df)
    lower, upper = profile_limits(estimated, critical)
    # At an estimate on the edge, rounding must not leave the estimate outside its own interval.
    estimate = estimated.value
    lower, upper = np.where(lower > estimate, estimate, lower), np.where(upper < estimate, estimate, upper)
    return lower, upper
