"""Bias-eliminated coverage: that of truth + bias (Morris, White and Crowther, 2019)."""

from functools import partial

import numpy as np
from scipy import special

from simstudy.arrays import Array
from simstudy.measures.averages import Values, only
from simstudy.measures.moments import bias
from simstudy.measures.sample import Part, Sample, once, together
from simstudy.measures.terms import can_cover, errors

_QUANTILES = special.ndtri((np.arange(20) + 0.5) / 20)


def bias_eliminated_coverage(sample: Sample) -> Values:
    """The bias is itself estimated, and its error moves the coverage."""
    shift = bias(sample)
    covered = partial(sample.share, _covers, can_cover)
    if not (moves := shift.mcse > 0).any():
        return covered().where(shift.used > 0)
    found, changes = together(covered, partial(sample.total, _changes))
    # Where estimates take few values the coverage moves in jumps, which a slope understates. The
    # estimated bias has strayed already, so varying it again counts its error twice: hence the half.
    spread = changes[:, :-1].var(axis=1, keepdims=True)
    jumps = np.maximum(spread - (_slope(sample) * shift.mcse) ** 2, 0) / 2 / found.used / found.used
    mcse = np.where(moves, np.sqrt(sample.error(_influence) ** 2 + jumps), found.mcse)
    return Values(found.value, mcse, found.used).where(shift.used > 0)


@once
def _centres(part: Part) -> Array:
    return np.asarray(part["truth"] + bias(part.sample).value)


def _covers(part: Part) -> Array:
    return np.asarray((part["lower"] <= _centres(part)) & (_centres(part) <= part["upper"]))


def _reach(sample: Sample) -> Array:
    """How far the bias is moved to find the slope. Like any bandwidth, it shrinks slower than the SE."""
    return np.asarray(bias(sample).mcse * np.maximum(bias(sample).used ** 0.2, 2))


def _changes(part: Part) -> Array:
    """The change in the number covered as the bias moves from −reach to each of its quantiles, and reach."""
    mcse, reach = bias(part.sample).mcse, _reach(part.sample)
    steps = np.zeros((len(mcse), len(_QUANTILES) + 1), int)
    for limit, sign in (("lower", 1), ("upper", -1)):
        gaps = part[limit] - _centres(part)
        near = np.flatnonzero((np.abs(gaps) <= reach) & can_cover(part))
        cell = near // gaps.shape[1]
        bins = np.searchsorted(_QUANTILES, gaps.take(near) / mcse.take(cell), "right")
        steps += sign * np.bincount(cell * steps.shape[1] + bins, minlength=steps.size).reshape(steps.shape)
    return steps.cumsum(axis=1)


@once
def _slope(sample: Sample) -> Array:
    return np.asarray(sample.total(_changes)[:, -1:] / (2 * _reach(sample)))


def _influence(part: Part) -> Array:
    shift = bias(part.sample)
    moved: Array = (errors(part) - shift.value) * (_slope(part.sample) / shift.used)
    moved[~np.isfinite(moved)] = 0
    moved += _covers(part)
    return only(can_cover(part), moved)
