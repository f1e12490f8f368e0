"""The values of an expression that a likelihood-ratio test does not reject."""

import numpy as np

from simstudy.arrays import Array
from simstudy.expressions import Call, evaluate
from simstudy.inference.link_scale import from_link_scale
from simstudy.inference.reference import critical_value
from simstudy.inference.settings import is_fitted
from simstudy.methods.likelihood.fitted import Estimated
from simstudy.methods.likelihood.profile import Profile
from simstudy.methods.likelihood.profile_search import limit_of
from simstudy.methods.likelihood.ratio_interval import ratio_limits
from simstudy.methods.likelihood.ratios import logarithm_of, part_of, ratio_form_of


def _both(estimated: Estimated, critical: Array, wanted: Array | bool = True) -> tuple[Array, Array]:
    profile = Profile(estimated)
    profile.usable &= wanted
    return profile.natural(limit_of(profile, -1, critical), limit_of(profile, 1, critical))


def profile_limits(estimated: Estimated, critical: Array) -> tuple[Array, Array]:
    """The least and the greatest value at which the root of the deviance is within `critical`."""
    if logarithm := logarithm_of(estimated):
        lower, upper = np.exp(_both(logarithm, critical))
        return lower, upper
    if not (form := ratio_form_of(estimated)):
        return _both(estimated, critical)
    least, most = profile_limits(part_of(estimated, form.signed), critical)
    # A limit that is only rounding error beside the other one is the end of that part's range.
    margin = np.nan_to_num(1e-7 * (most - least), posinf=0)
    either = (least < -margin) & (most > margin)
    if form.top is None:
        sizes = np.abs([least, most])
        return from_link_scale(form.outer, np.where(either, 0, sizes.min(axis=0)), sizes.max(axis=0))
    sign = np.where(either, 0, np.nan_to_num(np.sign(np.sign(least + margin) + np.sign(most - margin))))
    if not is_fitted(form.top):
        top = evaluate(form.top, estimated.fitted.scope()).array[:, 0]
        lower, upper = np.sort(top * sign / np.abs([least, most]), axis=0)
    elif estimated.fitted.fit.limit is None:
        lower, upper = _both(part_of(estimated, Call("/", (form.top, form.signed))), critical, ~either)
    else:
        lower, upper = ratio_limits(estimated, form.top, form.signed, sign, critical)
    return from_link_scale(form.outer, np.where(either, -np.inf, lower), np.where(either, np.inf, upper))


def profile_interval(estimated: Estimated, level: float) -> tuple[Array, Array]:
    critical = critical_value(level, estimated.df)
    lower, upper = profile_limits(estimated, critical)
    # At an estimate on the edge, rounding must not leave the estimate outside its own interval.
    estimate = estimated.value
    lower, upper = np.where(lower > estimate, estimate, lower), np.where(upper < estimate, estimate, upper)
    return lower, upper
