"""Fits that plain Newton steps do not settle: slow ones, and those whose maximum is at infinity."""

from dataclasses import replace

import numpy as np

from simstudy.arrays import Array, any_in_row
from simstudy.methods.likelihood.fit import Fit, status_of
from simstudy.methods.likelihood.model import Model
from simstudy.methods.likelihood.nonregular.limiting_family import (
    along_ridge,
    fit_limiting_family,
    with_limiting_groups,
)
from simstudy.methods.likelihood.nonregular.plateau import (
    maximise_or_level_off,
    on_plateau,
    with_plateau_limit,
)
from simstudy.methods.likelihood.nonregular.separation import escapes_of, separate, without_rows
from simstudy.methods.likelihood.start import find_start
from simstudy.numerics.linear_algebra import diagonal_of, null_projector
from simstudy.numerics.newton import Maximum, Space
from simstudy.numerics.recession_cone import Limit
from simstudy.outcome import Status


def fit_nonregular(model: Model) -> Fit:
    """Fit an orthonormalised model: find from the data what runs off, and maximise over the rest."""
    separation = separate(model, escapes_of(model))
    remaining = without_rows(model, separation.gone)
    limit = replace(separation.limit, null=separation.limit.null + _left_open(remaining))
    emptied = np.broadcast_to(remaining.observed.count[:, 0] == 0, model.size)
    ray, ray_peak = fit_limiting_family(model)
    nothing_to_maximise = emptied | separation.unbounded | any_in_row(ray)
    space, exact = _free_space(model, remaining, limit, ~nothing_to_maximise)

    start = np.where(nothing_to_maximise[:, None], np.nan, find_start(model).theta + separation.shift)
    best, against = maximise_or_level_off(remaining, along_ridge(remaining, start, space), space)
    status = status_of(best, space)
    on_edge = (status == Status.OK) & (against | exact | limit.runs_off)
    status[nothing_to_maximise | on_edge] = Status.BOUNDARY
    peak = np.select(
        [separation.unbounded | exact, emptied, any_in_row(ray)],
        [np.inf, -model.constant(), ray_peak],
        best.value,
    )
    if len(chosen := np.flatnonzero(any_in_row(ray))):
        limit = limit.with_some(chosen, Limit.along(ray[chosen]))
    _fill_perfect_fits(model, best, emptied, exact)

    fit = Fit(model, remaining, best.theta, best.covariance, peak, status, limit)
    if len(levelled := np.flatnonzero(on_plateau(remaining, best) & ~exact)):
        fit = with_plateau_limit(fit, levelled, best.step, separation.gone)
    return with_limiting_groups(fit)


def _free_space(model: Model, remaining: Model, limit: Limit, searched: Array) -> tuple[Space, Array]:
    """The directions that are left to search, and the fits that are exact, whose spread is not among them."""
    assert model.space.pinned is not None
    pinned, stop = model.space.pinned + limit.null, model.main[-1].span.stop
    exact = _fits_exactly(remaining, pinned) & searched
    pinned[exact, stop:, stop:] = np.eye(model.width - stop)
    return replace(model.space, pinned=pinned), exact


def _fill_perfect_fits(model: Model, best: Maximum, emptied: Array, exact: Array) -> None:
    """With every row fitted perfectly the other parameters are open, unless they have a limit to rest at."""
    stop = model.main[-1].span.stop
    best.theta[emptied] = np.where(model.space.lower == 0, 0, np.nan)
    best.theta[emptied, :stop] = 0
    if exact.any():
        best.theta[exact, stop:], best.covariance[exact] = np.nan, 0
        best.theta[exact, stop] = model.family.collapsed


def _left_open(remaining: Model) -> Array:
    """The projector on to the coefficients of a second formula that only the rows which are gone bore on."""
    assert remaining.space.pinned is not None
    projector = np.zeros((remaining.size, remaining.width, remaining.width))
    weights = remaining.observed.weights
    for each in remaining.predictors[len(remaining.main) :]:
        if each.columns is not None and weights is not None:
            unseen = null_projector((each.design * (weights > 0)[:, None]).transpose(0, 2, 1))
            projector[:, each.span, each.span] = unseen - remaining.space.pinned[:, each.span, each.span]
    return projector


def _fits_exactly(remaining: Model, pinned: Array) -> Array:
    """Where the rows that stay are no more than the free coefficients, so that their spread collapses."""
    if remaining.family.collapsed is None:
        return np.zeros(remaining.size, bool)
    main, spread, *_ = remaining.predictors
    free = main.size - diagonal_of(pinned)[:, main.span].sum(axis=1)
    weights = remaining.observed.weights
    rows = remaining.observed.rows if weights is None else (weights > 0).sum(axis=1)
    return np.asarray((rows < free + 0.5) & (spread.columns is None and spread.size > 0))
