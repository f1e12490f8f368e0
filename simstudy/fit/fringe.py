"""Families that tend to another as the coefficients β and the scale σ grow together, with β/σ² steady."""

from dataclasses import replace

import numpy as np

from simstudy.arrays import Array, Index
from simstudy.fit.climb import climb
from simstudy.fit.linear import dot, times, unit
from simstudy.fit.model import Model
from simstudy.fit.newton import Point, Space, maximise
from simstudy.fit.start import find_start


def _has_fringe(model: Model) -> bool:
    scale = model.predictors[-1]
    return model.family.fringe is not None and scale.x is None and scale.size == 1


def beyond_fringe(model: Model) -> tuple[Array, Array]:
    """Where the family's limiting model fits best: the direction of escape (else 0), and its peak."""
    fringe, main = model.family.fringe, model.predictors[0]
    if fringe is None or not _has_fringe(model):
        return np.zeros((model.size, model.width)), np.zeros(model.size)
    assert model.aliased is not None
    predictor = replace(main, parameter=fringe.estimated[0], offset=None)
    limiting = Model(fringe, model.observed, (predictor,), model.size, aliased=model.aliased[:, main.span])
    best, _ = climb(limiting, find_start(limiting).theta, limiting.space)
    wins = best.stationary & fringe.is_supremum(model.observed, limiting.working(best.theta), main.offset)
    ray = unit(np.column_stack([unit(best.theta), np.ones(model.size)]))
    return np.where(wins[:, None], ray, 0), best.value + limiting.constant() - model.constant()


def along_ridge(model: Model, start: Array, space: Space) -> Array:
    """A better start. Near the fringe the maximum lies far along a ridge that is curved in (β, log σ).

    In φ = (β/σ², 1/σ²) the ridge is straight, and the log-likelihood is concave.
    """
    if not _has_fringe(model):
        return start

    def plain(phi: Array) -> Array:
        return np.column_stack([phi[:, :-1] / phi[:, -1:], -0.5 * np.log(phi[:, -1])])

    def objective(phi: Array, index: Index) -> Point:
        theta, precision = plain(phi), phi[:, -1:]
        point = model.evaluate(theta, index)
        jacobian = np.tile(np.eye(model.width), (len(phi), 1, 1))
        jacobian[:, :-1, -1], jacobian[:, -1, -1] = -theta[:, :-1], -0.5
        turned = jacobian.transpose(0, 2, 1)
        information = turned @ point.information @ jacobian
        information[:, :-1, -1] += point.score[:, :-1]
        information[:, -1, :-1] += point.score[:, :-1]
        information[:, -1, -1] -= 2 * dot(point.score[:, :-1], theta[:, :-1]) + 0.5 * point.score[:, -1]
        return Point(
            point.value, times(turned, point.score) / precision, information / precision[..., None] ** 2
        )

    phi = np.column_stack([start[:, :-1], np.ones(len(start))]) * np.exp(-2 * start[:, -1:])
    return plain(maximise(objective, phi, space, range(60)).theta)
