"""Estimates that do not exist, because the covariates or the groups tell the responses apart."""

from collections.abc import Sequence

import numpy as np

from simstudy.arrays import Array, any_in_row, pick
from simstudy.methods.mixed.data import Effects
from simstudy.methods.mixed.generalised.objective import Objective
from simstudy.numerics.recession_cone import Limit, find_limit

# Ten times this spans the probabilities from 1e-11 to 1 − 1e-11, where Laplace's approximation is no guide.
_HUGE_SD = 5.0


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


def endless_effects(objective: Objective, effects: Sequence[Effects], point: Array) -> Array:
    """(B, Q): the effects whose sd grows without end, though Laplace's approximation has a maximum.

    That is so where each group has only successes or only failures. It is taken to be so where a huge sd lets
    the fit put every trial on its right side.
    """
    size, pattern, p = len(point), objective.pattern, objective.x.shape[1]
    endless = np.zeros((size, sum(pattern.widths)), bool)
    if not objective.response.is_binomial:
        return endless
    y, trials, _, used = objective.given.swapaxes(0, 1)
    for each, span in zip(effects, pattern.spans, strict=True):
        if () in each.term.terms:
            successes, total = (_by_group(values * used, each.groups) for values in (y, trials))
            endless[:, span.start] = any_in_row(total > 1) & ~any_in_row(
                (successes > 0) & (successes < total)
            )
    huge = np.linalg.norm(pattern.triangle(point[:, p : p + pattern.size]), axis=2) > _HUGE_SD
    if len(chosen := np.flatnonzero(huge.any(axis=1))):
        sided = objective.evaluate(chosen, point[chosen])[2][:, 1] > np.log(0.5)
        endless[chosen] |= huge[chosen] & sided[:, None]
    return endless


def _by_group(values: Array, groups: Array) -> Array:
    values, groups = np.broadcast_arrays(values, groups)
    cells = groups + np.arange(len(groups))[:, None] * (count := groups.max() + 1)
    return np.bincount(cells.ravel(), values.ravel(), len(groups) * count).reshape(-1, count)
