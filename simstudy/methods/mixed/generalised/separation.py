"""Estimates that do not exist, because the covariates or the groups tell the responses apart."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from simstudy.arrays import Array, any_in_row, pick
from simstudy.methods.mixed.data import Effects
from simstudy.methods.mixed.generalised.objective import Objective
from simstudy.numerics.compiled import kernel
from simstudy.numerics.linear_algebra import times
from simstudy.numerics.normal_equations import own, packed
from simstudy.numerics.recession_cone import Limit, find_limit

# Ten times this spans the probabilities from 1e-11 to 1 − 1e-11, where Laplace's approximation is no guide.
_HUGE_SD = 5.0
_SCALES = np.geomspace(0.25, 4, 25)  # of β/sd about the fit's own, at which the limit is tried


def separation(objective: Objective, suspects: Array, width: int) -> tuple[Limit | None, Array]:
    """The limit of any coefficients that run off, and the (B|1, n) rows that it fits perfectly.

    Along such a direction the likelihood rises whatever the random effects, as in the plain regression.
    """
    size, (p, rows) = len(objective.modes), objective.x.shape[1:]
    if not len(suspects) or not p:
        return None, np.zeros((1, rows), bool)
    y, trials, _, used = np.broadcast_to(objective.given, (size, 4, rows))[suspects].swapaxes(0, 1)
    restrictions = np.zeros((len(suspects), rows + width, width))
    restrictions[:, :rows, :p], restrictions[:, rows:] = pick(objective.x, suspects).mT, np.eye(width)
    still = np.ones((len(suspects), width), bool)
    still[:, :p] = objective.pinned[suspects].any(axis=2)
    sides = y > 0, (y < trials) | (not objective.response.is_binomial)
    limit, strict = find_limit(restrictions, *(np.column_stack([side & (used > 0), still]) for side in sides))
    gone = np.zeros((size, rows), bool)
    gone[suspects] = strict[:, :rows]
    return Limit.along(np.zeros((size, width))).with_some(suspects, limit) if gone.any() else None, gone


def infinite_sds(objective: Objective, effects: Sequence[Effects], point: Array, loglik: Array) -> Array:
    """(B, Q): the effects whose sd grows without end, though Laplace's approximation has a maximum.

    That is so where each group has only successes or only failures, and where such a limit beats the fit.
    It is taken to be so where a huge sd lets the fit put every trial on its right side.
    """
    size, pattern, p = len(point), objective.pattern, objective.x.shape[1]
    infinite_sd = np.zeros((size, sum(pattern.widths)), bool)
    if not objective.response.is_binomial:
        return infinite_sd
    sds = np.linalg.norm(pattern.triangle(point[:, p : p + pattern.size]), axis=2)
    for each, span in zip(effects, pattern.spans, strict=True):
        if () in each.term.terms:
            infinite_sd[:, span.start] = _beaten(
                objective, each.groups, point[:, :p], sds[:, span.start], loglik
            )
    huge = sds > _HUGE_SD
    if len(chosen := np.flatnonzero(huge.any(axis=1))):
        objective.evaluate(chosen, point[chosen])
        sided = objective.least[chosen, 1] > np.log(0.5)
        infinite_sd[chosen] |= huge[chosen] & sided[:, None]
    return infinite_sd


def _beaten(objective: Objective, groups: Array, beta: Array, sd: Array, loglik: Array) -> Array:
    """As an intercept's sd and β grow in step, a row succeeds if x′β/sd passes its group's normal draw."""
    lowest, highest = np.full((2, len(beta), groups.max() + 1), np.inf)
    trials = np.zeros(lowest.shape)
    _extremes(
        times(objective.x.mT, np.nan_to_num(beta)),
        objective.given,
        packed(groups, groups.shape[1], np.uint32),
        lowest,
        highest,
        trials,
    )
    highest = -highest
    beaten = any_in_row(trials > 1) & ~any_in_row(np.isfinite(lowest) & np.isfinite(highest))
    if len(sorted_out := np.flatnonzero((lowest > highest).all(axis=1) & any_in_row(trials > 1))):
        scales = (_SCALES[:, None] / np.hypot(sd[sorted_out], 1))[:, :, None]
        chances = special.ndtr(scales * lowest[sorted_out]) - special.ndtr(scales * highest[sorted_out])
        beaten[sorted_out] |= np.log(chances).sum(axis=2).max(axis=0) > loglik[sorted_out]
    return np.asarray(beaten)


@kernel
def _extremes(eta: Array, given: Array, groups: Array, lowest: Array, highest: Array, trials: Array) -> None:
    """By group: the least η of a success, the least −η of a failure, and the number of trials."""
    for b in range(len(eta)):
        data, group = own(given, b), own(groups, b)
        for i in range(len(group)):
            if data[3, i]:
                g = group[i]
                lowest[b, g] = min(lowest[b, g], eta[b, i] if data[0, i] > 0 else math.inf)
                highest[b, g] = min(highest[b, g], -eta[b, i] if data[0, i] < data[1, i] else math.inf)
                trials[b, g] += data[1, i]
