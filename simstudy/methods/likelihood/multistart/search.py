"""Newton's method from each of the other starts that a model has, keeping the highest maximum."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from simstudy.arrays import Array
from simstudy.families.zero_inflated import ZeroInflated
from simstudy.methods.likelihood.model import Model
from simstudy.methods.likelihood.multistart.dispersion_formula import is_spurious, tilted_starts
from simstudy.methods.likelihood.multistart.firth import firth_starts
from simstudy.methods.likelihood.multistart.overdispersion import overdispersed_starts
from simstudy.methods.likelihood.multistart.zero_inflation import inflation_starts
from simstudy.methods.likelihood.start import moved_to
from simstudy.numerics.newton import Maximum, Objective, Space, among, maximise

_ROUGH = 1e-3  # a decrement, and about the log-likelihood that is still to gain there
_HIGHER = 1e-6  # by less than this, it is the same maximum found twice


def restart(model: Model, objective: Objective, best: Maximum, space: Space) -> Array:
    """Put in `best` any higher maximum of `objective`, and say where there was one."""
    starts = [
        *overdispersed_starts(model, objective, best, space),
        *tilted_starts(model, best, space),
        *inflation_starts(model, best, space),
        *firth_starts(model, best, space),
        *_family_starts(model, best, space),
    ]
    improved = np.zeros(model.size, bool)
    if not starts:
        return improved
    chosen, theta = _most_promising(model, objective, starts, best, space)
    other = maximise(among(objective, chosen), theta, space.take(chosen))
    # A plateau has no curvature. Anything else without it, such as a spread that collapses, is no estimate.
    has_plateaus = isinstance(model.family, ZeroInflated) or any(each.saturates for each in model.predictors)
    sound = other.stationary & (other.definite | has_plateaus)
    better = sound & (other.value > best.value[chosen] + _HIGHER)
    best.put(chosen[better], other.take(better))
    improved[chosen[better]] = True
    return improved


def _family_starts(model: Model, best: Maximum, space: Space) -> list[Array]:
    starts = []
    for eta in model.family.other_starts(model.observed, partial(model.working, best.theta)):
        theta = best.theta
        for predictor, values in zip(model.predictors[1:], eta[1:], strict=True):
            theta = moved_to(values, predictor, theta, model, space)
        starts.append(theta)
    return starts


def _most_promising(
    model: Model, objective: Objective, starts: Sequence[Array], best: Maximum, space: Space
) -> tuple[Array, Array]:
    """The replicates in which a rough search from one of the (B, P) starts beats `best`, and where."""
    stacked = np.stack(starts, axis=1)
    replicate, number = np.nonzero(np.isfinite(stacked).all(axis=2))
    start, objective, space = stacked[replicate, number], among(objective, replicate), space.take(replicate)
    if (stop := model.main[-1].span.stop) < model.width:
        # The coefficients adapt first, or they would draw the other parameters back to the same maximum.
        start = maximise(objective, start, space.holding(slice(stop, None)), range(4), 0.1).theta
    rough = maximise(objective, start, space, range(40), _ROUGH)
    heights = np.full(stacked.shape[:2], -np.inf)
    heights[replicate, number] = np.where(rough.stationary, rough.value, -np.inf)
    stacked[replicate, number] = rough.theta
    for height, theta in zip(heights.T, stacked.swapaxes(0, 1), strict=True):
        height[is_spurious(model, theta)] = -np.inf
    chosen = np.flatnonzero(heights.max(axis=1) > best.value + _HIGHER)
    return chosen, stacked[chosen, heights[chosen].argmax(axis=1)]
