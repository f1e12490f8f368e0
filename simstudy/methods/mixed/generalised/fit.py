"""A generalised linear mixed model's maximum, or the limit in which it has none."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from simstudy.arrays import Array, any_in_row
from simstudy.families.counting import log_choose
from simstudy.families.links import LINKS
from simstudy.methods.mixed.data import MixedData
from simstudy.methods.mixed.generalised.objective import Objective, Response
from simstudy.methods.mixed.generalised.separation import infinite_sds, separation
from simstudy.methods.mixed.generalised.tree import tree_of
from simstudy.methods.mixed.linear.fit import effective_groups, is_identified, problems
from simstudy.methods.mixed.search import CONVERGED, STUCK, Minimum, doubtful, try_others
from simstudy.methods.mixed.solution import Solution, pattern_of
from simstudy.numerics.gram_schmidt import orthogonal
from simstudy.numerics.linear_algebra import dot, invert
from simstudy.numerics.normal_equations import packed
from simstudy.numerics.recession_cone import Limit
from simstudy.outcome import Status

_OTHER_SDS = (0.05, 2.0)  # for further searches
_FAR_SDS = (8.0, 40.0)  # and for the slopes of a covariate far from 0
_CERTAIN = 1e-5  # a row's information. Under separation, the search comes to rest with less than 1e-8


@dataclass(frozen=True, kw_only=True)
class GeneralisedSolution(Solution):
    """The coefficients may run off to a `limit`. `infinite_sd` (B, Q) marks the effects whose sd does."""

    limit: Limit | None
    infinite_sd: Array


def fit_generalised(data: MixedData, response: Response) -> GeneralisedSolution:
    used = (np.ones((1, data.rows)) if data.weights is None else data.weights) * (data.trials > 0)
    data = replace(data, weights=None if used.all() else used)
    pattern, p = pattern_of(data), data.x.shape[1]
    x, fixed = orthogonal(data.x.matrix.copy(), data.weights, data.count, np.zeros(p, np.intp))
    z, random = orthogonal(data.z.matrix, data.weights, data.count, pattern.firsts)
    given = np.stack(np.broadcast_arrays(data.y, data.trials, data.offset, used), axis=1)
    tree, sets = tree_of(data.effects, data.rows), np.arange(data.size)
    aliased = np.broadcast_to(fixed.aliased, (data.size, p))
    modes, least = np.zeros((data.size, tree.parents.shape[1])), np.zeros((data.size, 2))
    x, z = packed(x, data.rows), packed(z, data.rows)
    objective = Objective(response, x, z, given, tree, pattern, aliased[:, :, None] * np.eye(p), modes, least)

    start, identified, groups = _start(data, objective)
    near = objective.approach(sets, np.where(identified[:, None], start, np.nan))
    suspects = (near.state != CONVERGED) | ~(objective.least[:, 0] > _CERTAIN)
    limit, gone = separation(objective, np.flatnonzero(suspects & identified), start.shape[1])
    if limit is not None:
        given = np.array(np.broadcast_to(given, (data.size, *given.shape[1:])))
        given[:, 3] *= ~gone
        objective = replace(objective, given=given, pinned=objective.pinned + limit.null[:, :p, :p])
        again = np.flatnonzero(limit.runs_off)
        modes[again] = 0
        near.point[again] = objective.approach(again, start[again]).point
    found = _search(objective, near.point, start, identified, groups, data.uncentred)

    emptied = np.broadcast_to(~any_in_row(given[:, 3]), data.size)
    infinite_sd = infinite_sds(objective, data.effects, found.point, -found.value / 2) & identified[:, None]
    inverse, pivot = invert(found.hessian)
    spreads = found.point[:, p:][:, _sds(objective)[p:]]
    status = np.zeros(data.size, np.int8)
    status[(spreads == 0).any(axis=1) | any_in_row(gone)] = Status.BOUNDARY
    status[found.state != CONVERGED] = Status.NOT_CONVERGED
    status[~identified | ((found.state == CONVERGED) & ~(pivot > 0))] = Status.SINGULAR
    status[emptied], status[any_in_row(infinite_sd)] = Status.BOUNDARY, Status.INFINITE

    theta, covariance = found.point, 2 * inverse
    theta[emptied, :p], theta[emptied, p:], theta[any_in_row(infinite_sd)] = 0, np.nan, np.nan
    covariance[emptied] = 0
    if limit is not None:
        free = np.eye(theta.shape[1]) - limit.null
        covariance = free @ covariance @ free
    if response.overdispersed:  # from √α to α
        covariance[:, -1] *= 2 * theta[:, -1:]
        covariance[:, :, -1] *= 2 * theta[:, -1:]
        theta[:, -1] **= 2
    constant = log_choose(data.trials, data.y) if response.is_binomial else -special.gammaln(data.y + 1)
    loglik = np.where(emptied, 0, -found.value / 2) + (constant * used).sum(axis=1)
    return GeneralisedSolution(
        theta=theta,
        covariance=covariance,
        loglik=np.where(any_in_row(infinite_sd), np.nan, loglik),
        status=status,
        basis=fixed.basis,
        aliased=aliased,
        effect_basis=np.broadcast_to(random.basis, (data.size, *random.basis.shape[1:])),
        limit=limit,
        infinite_sd=infinite_sd,
    )


def _sds(objective: Objective) -> Array:
    """Which parameters are at a boundary when they are 0."""
    parts = (
        [False] * objective.x.shape[1],
        objective.pattern.diagonal,
        [True] * objective.response.overdispersed,
    )
    return np.concatenate(parts).astype(bool)


def _search(
    objective: Objective, near: Array, start: Array, identified: Array, groups: Array, uncentred: Array
) -> Minimum:
    found, pattern, p = objective.finish(np.arange(len(near)), near), objective.pattern, objective.x.shape[1]

    def search(sets: Array, points: Array) -> Minimum:
        other = objective.approach(sets, points)
        lower = ~(other.value > found.value[sets] - 1e-6) | (found.state[sets] != CONVERGED)
        other.decrement[:], other.state[:] = np.inf, STUCK
        if lower.any():
            other.put(lower, objective.finish(sets[lower], other.point[lower]))
        return other

    for unsure, thetas in (
        (doubtful(found, _sds(objective), groups) | uncentred, list(pattern.other_starts(_OTHER_SDS))),
        (uncentred, [sd * pattern.diagonal for sd in _FAR_SDS]),
    ):
        chosen = np.flatnonzero(unsure & identified)
        starts = np.tile(start[chosen], (len(thetas), 1, 1))
        starts[:, :, p : p + pattern.size] = np.array(thetas)[:, None]
        try_others(found, search, chosen, starts)
    return found


def _start(data: MixedData, objective: Objective) -> tuple[Array, Array, Array]:
    """From the linear mixed model of a rough working response, which also shows what is identified."""
    response, link, used = objective.response, LINKS[objective.response.link], objective.given[:, 3]
    count = used.sum(axis=1, keepdims=True)
    binary = np.broadcast_to(response.is_binomial & ~any_in_row(data.trials * used > 1), data.size)
    working = np.empty((data.size, data.rows))
    if not binary.all():
        rough = (data.y + 0.5) / (data.trials + 1) if response.is_binomial else data.y + 0.5
        working[:] = link.forward(rough) - data.offset
    if binary.any():  # one step of scoring from the pooled proportion
        share = np.clip(dot(data.y, used)[:, None], 0.5, count - 0.5) / count
        centre, shift = link.forward(share), (data.offset * used).sum(axis=1, keepdims=True) / count
        gain = 1 / np.maximum(link.slope(centre), 0.1)
        np.add(gain * data.y, centre - shift - gain * share, out=working, where=binary[:, None])
    parts = [
        (each.sums.fixed.factor[:, :, -1], *each.first_step(np.arange(each.data.size)))
        for each in problems(replace(data, y=working, offset=np.zeros((1, 1))))
    ]
    regression, psi, information = map(np.concatenate, zip(*parts, strict=True))
    # An effect for each row shows as overdispersion in counts, but not in single trials.
    identified = np.where(binary, is_identified(information), is_identified(information[:, 1:, 1:]))
    variance = regression[:, -1:] ** 2
    psi = np.nan_to_num(psi, posinf=0, neginf=0) * is_identified(information)[:, None]
    psi = psi * variance / (1 + np.abs(psi[:, objective.pattern.diagonal]).sum(axis=1, keepdims=True))
    extra = np.full((data.size, int(response.overdispersed)), 0.5)
    return (
        np.column_stack([regression[:, :-1], objective.pattern.root(psi, 0.25), extra]),
        identified,
        effective_groups(information, count[:, 0], objective.pattern),
    )
