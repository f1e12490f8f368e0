"""Fits that the quick pass could not settle: slow ones, and those whose maximum is at infinity."""

from dataclasses import replace

import numpy as np

from simstudy.arrays import Array, any_in_row
from simstudy.methods.likelihood.fit import Fit, status_of
from simstudy.methods.likelihood.model import Model
from simstudy.methods.likelihood.nonregular.limiting_family import along_ridge, fit_limiting_family
from simstudy.methods.likelihood.nonregular.plateau import (
    maximise_or_level_off,
    on_plateau,
    with_plateau_limit,
)
from simstudy.methods.likelihood.nonregular.separation import escapes_of, separate, without_rows
from simstudy.methods.likelihood.start import find_start
from simstudy.numerics.linear_algebra import diagonal_of, null_projector
from simstudy.numerics.recession_cone import Limit
from simstudy.outcome import Status


def fit_nonregular(model: Model) -> Fit:
    """Fit an orthonormalised model: find from the data what runs off, and maximise over the rest."""
    assert model.space.pinned is not None
    separation = separate(model, escapes_of(model))
    limit, remaining = separation.limit, without_rows(model, separation.gone)
    limit = replace(limit, null=limit.null + _left_open(remaining))
    emptied = np.broadcast_to(remaining.observed.count[:, 0] == 0, model.size)
    ray, ray_peak = fit_limiting_family(model)
    tends_to_limit = any_in_row(ray)
    nothing_to_maximise = emptied | separation.unbounded | tends_to_limit
    start = np.where(nothing_to_maximise[:, None], np.nan, find_start(model).theta + separation.shift)
    pinned, stop = model.space.pinned + limit.null, model.main[-1].span.stop
    exact = _fits_exactly(remaining, pinned) & ~nothing_to_maximise
    pinned[exact, stop:, stop:] = np.eye(model.width - stop)
    space = replace(model.space, pinned=pinned)
    best, against = maximise_or_level_off(remaining, along_ridge(remaining, start, space), space)
    status = status_of(best, space)
    status[nothing_to_maximise | ((status == Status.OK) & (against | exact | limit.runs_off))] = (
        Status.BOUNDARY
    )

    # With every row fitted perfectly the other parameters are open, unless they have a limit to rest at.
    best.theta[emptied] = np.where(model.space.lower == 0, 0, np.nan)
    best.theta[emptied, :stop] = 0
    peak = np.select(
        [separation.unbounded | exact, emptied, tends_to_limit],
        [np.inf, -model.constant(), ray_peak],
        best.value,
    )
    if len(chosen := np.flatnonzero(tends_to_limit)):
        limit = limit.with_some(chosen, Limit.along(ray[chosen]))
    fit = Fit(model, remaining, best.theta, best.covariance, peak, status, limit)
    if exact.any():
        best.theta[exact, stop:], best.covariance[exact] = np.nan, 0
        best.theta[exact, stop] = model.family.collapsed
    levelled = on_plateau(remaining, best) & ~exact
    return (
        with_plateau_limit(fit, np.flatnonzero(levelled), best.step, separation.gone)
        if levelled.any()
        else fit
    )


def _left_open(remaining: Model) -> Array:
    """The projector on to the coefficients of a second formula that only the rows which are gone bore on."""
    assert remaining.space.pinned is not None
    projector = np.zeros((remaining.size, remaining.width, remaining.width))
    weights = remaining.observed.weights
    for each in remaining.predictors[len(remaining.main) :]:
        if each.x is not None and weights is not None:
            unseen = null_projector((each.x * (weights > 0)[:, None]).transpose(0, 2, 1))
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
    return np.asarray((rows < free + 0.5) & (spread.x is None and spread.size > 0))
