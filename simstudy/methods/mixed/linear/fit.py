"""A linear mixed model's maximum: one step of MINQUE, and then Newton's method on the profiled deviance."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from simstudy import limits
from simstudy.arrays import Array
from simstudy.errors import InputError
from simstudy.methods.mixed.covariance import Pattern
from simstudy.methods.mixed.data import MixedData
from simstudy.methods.mixed.linear.arrangement import arrange
from simstudy.methods.mixed.linear.balanced import balanced_sums, is_balanced
from simstudy.methods.mixed.linear.deviance import Deviance, profiled
from simstudy.methods.mixed.linear.moments import moments
from simstudy.methods.mixed.linear.sums import Sums, factorise, sums_by_group
from simstudy.methods.mixed.search import LARGE, RAN_OFF, STUCK, Minimum, doubtful, minimise, try_others
from simstudy.methods.mixed.solution import Solution, pattern_of
from simstudy.numerics.linear_algebra import diagonal_of, dot, invert, times
from simstudy.outcome import Status

_TILE_VALUES = 4_000_000  # in the sums of the data sets that are fitted together
_CACHED_VALUES = 300_000  # in the moments of the searches that are evaluated together
_FIRST_GUESS = 0.3  # of each variance over the residual's
# From here MINQUE takes the effects as all but fixed. Where X nearly spans one of them, as it does the slopes
# of a covariate far from 0, that finds a maximum far beyond the other starts.
_FAR_GUESS = 1e6
_OTHER_SDS = (0.05, 1.0, 6.0)  # over the residual's, for further searches
_IDENTIFIED = 1e-9  # a relative pivot of the expected information, well above its rounding error


@dataclass(frozen=True, kw_only=True)
class LinearSolution(Solution):
    """What small-sample inference needs, for the variance parameters log σ² and ψ.

    `products` (B, 1 + m, p, 1 + m, p) are the moments of X, and `variance` is σ². `observed` is the
    covariance of those parameters from the observed information, and `information` is twice the expected.
    """

    products: Array
    variance: Array
    observed: Array
    information: Array


@dataclass(frozen=True)
class Problem:
    """Some data sets, reduced to their sums."""

    data: MixedData
    pattern: Pattern
    sums: Sums
    count: Array
    rank: Array

    def deviance(self, sets: Array, psi: Array, reml: bool) -> tuple[Deviance, Array]:
        products, traces = moments(self.sums, self.pattern.pairs, sets, psi)
        return profiled(products, traces, (self.count - reml * self.rank)[sets], reml), products

    def objective(self, reml: bool, sets: Array, theta: Array) -> tuple[Array, Array, Array]:
        psi, jacobian = self.pattern.psi(theta)
        count = max(8, _CACHED_VALUES // ((1 + self.pattern.size) * (1 + self.data.x.shape[1])) ** 2)
        parts = (slice(first, first + count) for first in range(0, len(sets), count))
        found = [self.deviance(sets[part], psi[part], reml)[0] for part in parts]
        value, gradient, hessian = map(
            np.concatenate, zip(*((f.value, f.gradient, f.hessian) for f in found), strict=True)
        )
        return value, *self.pattern.in_theta(gradient, hessian, jacobian)

    def search(self, reml: bool, sets: Array, start: Array) -> Minimum:
        """Far out, rounding error in the Hessian can feign a minimum, so there the values decide."""
        found = minimise(partial(self.objective, reml), sets, start, exact=True)
        if len(far := np.flatnonzero(found.settled & (np.abs(found.point) > LARGE).any(axis=1))):
            fall = found.value[far] - self.objective(reml, sets[far], 2 * found.point[far])[0]
            found.state[far[np.abs(fall) < 0.01]] = RAN_OFF
            endless = far[fall > 1]  # it is log 4 for each residual that is fitted exactly
            found.state[endless], found.decrement[endless] = STUCK, np.inf
        return found

    def first_step(self, sets: Array, guess: float = _FIRST_GUESS) -> tuple[Array, Array]:
        """Rao's (1971) MINQUE of ψ, which in balanced designs is REML's; and the information, scaled.

        The scale is the information that the variances would have without X, which may take all of it.
        """
        psi = np.tile(guess * self.pattern.diagonal, (len(sets), 1))
        products, traces = moments(self.sums, self.pattern.pairs, sets, psi)
        count = self.count[sets]
        found = profiled(products, traces, count - self.rank[sets], True)
        scale = np.sqrt(np.column_stack([count, diagonal_of(traces)[:, 1:]]))
        information = found.information / scale[:, :, None] / scale[:, None]
        forms = np.column_stack([np.ones(len(psi)), found.shares])
        solved = times(invert(information)[0], forms / scale) / scale
        return psi + solved[:, 1:] / np.fmax(solved[:, :1], 0.05 / count[:, None]), information


def is_identified(information: Array) -> Array:
    inverse, pivot = invert(information)
    return np.asarray((pivot > 0) & (diagonal_of(inverse) < 1 / _IDENTIFIED).all(axis=1))


def effective_groups(information: Array, count: Array, pattern: Pattern) -> Array:
    """The least over the variances of (tr PV_i)²/tr (PV_i)², which equal groups make about their number.

    Correlated slopes share them.
    """
    slopes = max((2, *pattern.widths)) - 1
    ratios = information[:, 0, 1:] ** 2 / diagonal_of(information)[:, 1:]
    return np.asarray(count / slopes * ratios[:, pattern.diagonal].min(axis=1, initial=np.inf))


def problems(data: MixedData) -> Iterator[Problem]:
    """The batch, in as many parts as keep the memory bounded."""
    pattern = pattern_of(data)
    order, balanced = arrange(data), is_balanced(data)
    q, width = int(order.leads.sum()), order.dense * (not balanced) + data.x.shape[1] + 1
    copies = 1 + int(order.leads[pattern.pairs[:, 0]].sum())
    values = order.blocks * ((q + width) * q * order.groups + (copies * width) ** 2)
    if values > limits.DATA_VALUES:
        raise InputError(
            f"{data.effects[0].term.groups[0].expression.place}: these groups cross too widely to be fitted. "
            f"Besides those of the largest factor, there are {order.dense:,} random effects"
        )
    tile = max(1, _TILE_VALUES // values)
    for part in (slice(first, first + tile) for first in range(0, data.size, tile)):
        some = data.take(part)
        sums = balanced_sums(some) if balanced else sums_by_group(some, order, part)
        factorise(sums, some.count)
        yield Problem(some, pattern, sums, some.count, (~sums.fixed.aliased[:, :-1]).sum(axis=1))


def fit_linear(data: MixedData, reml: bool) -> LinearSolution:
    return LinearSolution.joined([_fit(problem, reml) for problem in problems(data)])


def _fit(problem: Problem, reml: bool) -> LinearSolution:
    pattern, search = problem.pattern, partial(problem.search, reml)
    psi, information = problem.first_step(sets := np.arange(problem.data.size))
    identified = is_identified(information) & ~problem.sums.fixed.aliased[:, -1]
    found = search(sets, np.where(identified[:, None], pattern.root(psi, 0.1), np.nan))
    unsure = doubtful(found, pattern.diagonal, effective_groups(information, problem.count, pattern))
    if len(chosen := np.flatnonzero((unsure | problem.data.uncentred) & identified)):
        far = pattern.root(problem.first_step(chosen, _FAR_GUESS)[0], 0.1)
        try_others(found, search, chosen, [*pattern.other_starts(_OTHER_SDS), far])

    status = np.zeros(len(psi), np.int8)
    status[(found.point[:, pattern.diagonal] == 0).any(axis=1) | (found.state == RAN_OFF)] = Status.BOUNDARY
    unsettled = ~found.settled
    status[unsettled] = Status.NOT_CONVERGED
    # With no residual variation left, the likelihood has no upper limit.
    status[~identified | (unsettled & (np.abs(found.point) > LARGE).any(axis=1))] = Status.SINGULAR
    return _solution(problem, reml, found, status)


def _solution(problem: Problem, reml: bool, found: Minimum, status: Array) -> LinearSolution:
    pattern, factor, data = problem.pattern, problem.sums.fixed.factor, problem.data
    random = problem.sums.random.basis
    psi, jacobian = pattern.psi(found.point)
    at, products = problem.deviance(np.arange(data.size), psi, reml)
    nu, unit, aliased = (
        problem.count - reml * problem.rank,
        factor[:, -1, -1],
        problem.sums.fixed.aliased[:, :-1],
    )
    beta = factor[:, :-1, -1] - at.last[:, :-1] * (unit / at.last[:, -1])[:, None]
    sigma = unit / at.last[:, -1] / np.sqrt(nu)

    deviance = at.value + nu * (1 + np.log(2 * np.pi * unit**2 / nu))
    if reml:  # back in the units of X, and without its idle columns
        deviance += np.log(
            np.where(aliased, 1 / problem.count[:, None], diagonal_of(factor)[:, :-1] ** 2)
        ).sum(axis=1)
    if data.weights is not None:
        deviance -= np.log(np.where(data.weights > 0, data.weights, 1)).sum(axis=1)

    # The entries of σΛ, then σ, which is 0 where the random effects leave nothing for it.
    theta = np.column_stack([beta, sigma[:, None] * found.point, sigma * (found.state != RAN_OFF)])
    p, m = beta.shape[1], pattern.size

    # Given θ, log σ² has variance 2/ν, and it moves with θ as log RSS does.
    free = 2 * invert(pattern.in_theta(at.gradient, at.hessian, jacobian)[1])[0]
    slopes = -times(jacobian.mT, at.shares)
    joint = np.empty((data.size, 1 + m, 1 + m))  # the covariance of log σ² and θ
    joint[:, 1:, 1:] = free
    joint[:, 0, 1:] = joint[:, 1:, 0] = times(free, slopes)
    joint[:, 0, 0] = dot(joint[:, 0, 1:], slopes) + 2 / nu
    to_psi, to_spreads = np.zeros((2, *joint.shape))
    to_psi[:, 0, 0], to_psi[:, 1:, 1:] = 1, jacobian
    to_spreads[:, :, 0], diagonal_of(to_spreads[:, :m, 1:])[:] = theta[:, p:] / 2, sigma[:, None]
    covariance = np.zeros((*theta.shape, theta.shape[1]))
    covariance[:, :p, :p] = at.unscaled * (sigma**2)[:, None, None]
    covariance[:, p:, p:] = to_spreads @ joint @ to_spreads.mT
    return LinearSolution(
        theta=theta,
        covariance=covariance,
        loglik=-deviance / 2,
        status=status,
        basis=problem.sums.fixed.basis[:, :-1, :-1],
        aliased=aliased,
        effect_basis=np.broadcast_to(random, (data.size, *random.shape[1:])),
        products=products[:, :, :-1, :, :-1],
        variance=sigma**2,
        observed=to_psi @ joint @ to_psi.mT,
        information=at.information,
    )
