"""Likelihoods that level off where the data alone do not say so. That is read from the search's last step."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from simstudy.arrays import Array, any_in_row
from simstudy.families.base import Escape
from simstudy.methods.likelihood.constrained import maximise_constrained
from simstudy.methods.likelihood.fit import Fit
from simstudy.methods.likelihood.model import Model
from simstudy.methods.likelihood.nonregular.separation import escapes_of, separate
from simstudy.methods.likelihood.predictor import SATURATED, Predictor
from simstudy.numerics.linear_algebra import restricted_inverse
from simstudy.numerics.newton import Maximum, Space, maximise
from simstudy.outcome import Status

# Where a likelihood nears its limit as exp(−η), each Newton step is 1, or ½ if it does as the square.
_MOVING = 0.1
_STILL = 0.02  # smaller, since a row near the pivot of such a move takes only a part of it


def move_of(model: Model, predictor: Predictor, theta: Array, step: Array) -> Array:
    """How far a Newton step moves a predictor, in terms free of units; 0 for a mean that has units.

    At a maximum this vanishes. Where the likelihood only levels off, it stays near 1.
    """
    if not predictor.link.has_units:
        return predictor.change(step)
    if predictor.parameter is model.predictors[0].parameter:
        return np.zeros((1, 1))
    return np.asarray(predictor.change(step) / (1 + np.abs(predictor.change(theta))))


def _moves(model: Model, theta: Array, step: Array) -> list[Array]:
    """Each predictor's move. A row that is too far out to move the step counts as moving on."""
    moves = []
    for predictor in model.predictors:
        move, eta = move_of(model, predictor, theta, step), predictor.linear(theta)
        moves.append(
            np.where(np.abs(eta) > SATURATED / 2, np.sign(eta), move) if predictor.saturates else move
        )
    return moves


def _escapes(model: Model, moves: Sequence[Array], gone: Array) -> list[Escape]:
    """Restrictions under which each predictor goes on moving, and the rows that are `gone` stay so."""
    escapes = [
        replace(escape, rising=escape.rising & gone, falling=escape.falling & gone)
        for escape in escapes_of(model)
    ]
    for j, move in enumerate(moves):
        escapes.append(Escape((*[0] * j, 1), (move > -_STILL) & ~gone, (move < _STILL) & ~gone))
    return escapes


def _any_moves(moves: Sequence[Array]) -> Array:
    return np.asarray(sum(any_in_row(np.abs(move) > _MOVING) for move in moves) > 0)


def on_plateau(model: Model, best: Maximum) -> Array:
    return np.asarray(best.stationary & _any_moves(_moves(model, best.theta, best.step)))


def maximise_or_level_off(model: Model, start: Array, space: Space) -> tuple[Maximum, Array]:
    """As `maximise_constrained`, but the last step is taken before derivatives can turn to noise."""
    if model.family.exact_derivatives or model.constrained:
        return maximise_constrained(model, start, space)
    assert space.pinned is not None
    start, leaving = _leaving(model, start, space)
    space = replace(space, pinned=space.pinned + np.abs(leaving)[:, None] * np.eye(model.width))
    # Numerical derivatives have about ten digits, so the step still has two at this decrement.
    early = maximise(model.evaluate, start, space, enough=1e-8)
    off = on_plateau(model, early)
    best, against = maximise_constrained(model, np.where(off[:, None], np.nan, early.theta), space)
    best.put(off, early.take(off))
    best.step[:] += leaving
    return best, against


def _leaving(model: Model, start: Array, space: Space) -> tuple[Array, Array]:
    """A start far out in any second parameter that is on its way to 0 or ∞, and the signs of those ways.

    Far out the log-likelihood is a quadratic in exp(∓θ), which has no maximum exactly if Newton's step in θ
    exceeds ½.
    """
    free = [
        each
        for each in model.predictors[1:]
        if each.columns is None and each.size and not each.link.has_units
    ]
    if not free:
        return start, np.zeros(start.shape)
    rough = maximise(model.evaluate, start, space, enough=1e-3)
    eligible = np.isin(np.arange(model.width), [each.span.start for each in free])
    onward = (np.abs(rough.step) > 0.5) & (rough.stationary & rough.definite)[:, None]
    leaving = np.sign(rough.step) * (eligible & onward)
    return rough.theta + 4 * leaving, leaving


def with_plateau_limit(fit: Fit, chosen: Array, step: Array, gone: Array) -> Fit:
    """The fit with the limits that those `chosen` tend to, as when γ grows without end."""
    model, theta = fit.model.take(chosen), fit.theta[chosen]
    assert fit.limit is not None and model.space.pinned is not None
    limit = separate(model, _escapes(model, _moves(model, theta, step[chosen]), gone[chosen])).limit
    information = fit.remaining.evaluate(theta, chosen).information
    pinned, held = model.space.pinned + limit.null, model.space.at_bound(theta)
    covariance, status = fit.covariance.copy(), fit.status.copy()
    covariance[chosen], definite = restricted_inverse(information, pinned, held)
    moving = _any_moves([move_of(model, each, theta, step[chosen]) for each in model.predictors])
    status[chosen] = np.select(
        [limit.runs_off & definite, limit.runs_off | moving],
        [Status.BOUNDARY, Status.NOT_CONVERGED],
        status[chosen],
    )
    return replace(fit, covariance=covariance, status=status, limit=fit.limit.with_some(chosen, limit))
