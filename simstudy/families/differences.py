"""A log-density's first and second derivatives, by central differences with Richardson extrapolation.

A fixed step fails where the data are in millions or in millionths. So each data set's step for each predictor
is the one that bends its log-density by a set amount, which has no units.
"""

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from simstudy.arrays import Array
from simstudy.families.base import Observed, Terms

_BEND = 0.01  # the second difference to aim for: a step of a tenth of a row's standard error
_ROUGH = 0.004  # the most by which halving the step may change the curvature, as a share of it
_LONGEST = 0.25  # on the log and logit scales
_SEARCHES = 24
_SHARES = (1, 0.5, 0.25)  # of the step, for which `_extrapolate` has its weights

Density = Callable[[Sequence[Array]], Array]


def differentiate(
    density: Density, eta: Sequence[Array], unitless: Sequence[bool], observed: Observed
) -> Terms:
    """`density` gives the (B, n) rows' values. `unitless` marks the predictors on a log or logit scale."""
    value = density(eta)

    def pair(steps: dict[int, Array]) -> tuple[Array, Array]:
        """The central first and second differences along a direction."""
        up, down = (
            density([each + sign * steps[i] if i in steps else each for i, each in enumerate(eta)]) - value
            for sign in (1, -1)
        )
        return up - down, up + down

    steps, bends, score, information = [], [], [], {}
    for i, each in enumerate(eta):
        step, found = _find_step(lambda h, i=i: pair({i: h}), each, value, unitless[i], observed)  # type: ignore[misc]
        found.append(pair({i: step * _SHARES[2]}))
        steps.append(step)
        bends.append([bend for _, bend in found])
        score.append(_extrapolate([rise for rise, _ in found], 1) / (2 * step))
        information[i, i] = -_extrapolate(bends[i], 2) / step**2
    for i, j in itertools.combinations(range(len(eta)), 2):
        mixed = [
            pair({i: steps[i] * share, j: steps[j] * share})[1] - bends[i][k] - bends[j][k]
            for k, share in enumerate(_SHARES)
        ]
        information[i, j] = -_extrapolate(mixed, 2) / (2 * steps[i] * steps[j])
    return Terms(value, score, information)


def _extrapolate(differences: Sequence[Array], order: int) -> Array:
    """From differences at h, h/2 and h/4, the one at h without its error terms in h² and h⁴."""
    long, middle, short = (each / share**order for each, share in zip(differences, _SHARES, strict=True))
    limit: Array = (long - 20 * middle + 64 * short) / 45
    return limit


def _find_step(
    pair: Callable[[Array], tuple[Array, Array]], eta: Array, value: Array, unitless: bool, observed: Observed
) -> tuple[Array, list[tuple[Array, Array]]]:
    """Each data set's step (B, 1), with the differences at that step and at half of it.

    A step is a power of 2, so that η + h is exact and a data set's step never depends on its batch.
    """
    size = observed.mean(np.abs(value))
    noise = 1e-13 * (1 + size)
    # Far from the maximum the log-density is huge, and a small bend would be lost in its rounding.
    target = _BEND * np.maximum(1, size / 1e3)
    first = _LONGEST / 2 if unitless else np.maximum(observed.mean(np.abs(eta)) / 16, 2.0**-30)
    step = np.exp2(np.rint(np.log2(first))) + np.zeros_like(size)
    ceiling = np.full_like(step, _LONGEST if unitless else np.inf)
    for search in range(_SEARCHES):
        whole, half = pair(step), pair(step / 2)
        bend, gap = (observed.mean(np.abs(each)) for each in (whole[1], whole[1] - 4 * half[1]))
        too_long = ~np.isfinite(gap) | ((gap > _ROUGH * bend + noise) & (bend > 1e-4 * target))
        ceiling = np.where(too_long, step / np.where(gap < 4 * _ROUGH * bend, 2, 4), ceiling)
        stretch = np.exp2(np.clip(np.trunc(0.5 * np.log2(target / bend)), -20, 10))
        proposed = np.fmin(step * stretch, ceiling)
        moving = (proposed != step) & np.isfinite(size)
        if search == _SEARCHES - 1 or not moving.any():
            break
        step = np.where(moving, proposed, step)
    return step, [whole, half]
