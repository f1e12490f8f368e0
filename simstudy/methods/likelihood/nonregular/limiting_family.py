"""Families that tend to another as the coefficients β and the scale σ grow together, with β/σ² steady."""

from dataclasses import replace

import numpy as np

from simstudy.arrays import Array, Index
from simstudy.methods.likelihood.constrained import maximise_constrained
from simstudy.methods.likelihood.model import Model
from simstudy.methods.likelihood.start import find_start
from simstudy.numerics.linear_algebra import dot, times, unit
from simstudy.numerics.newton import Evaluation, Space, maximise


def _has_limiting_family(model: Model) -> bool:
    scale = model.predictors[-1]
    return model.family.limiting_family is not None and scale.x is None and scale.size == 1


def fit_limiting_family(model: Model) -> tuple[Array, Array]:
    """Where the family's limiting model fits best: the direction of escape (else 0), and its peak."""
    limiting_family, main = model.family.limiting_family, model.predictors[0]
    if limiting_family is None or not _has_limiting_family(model):
        return np.zeros((model.size, model.width)), np.zeros(model.size)
    assert model.aliased is not None
    predictor = replace(main, parameter=limiting_family.estimated[0], offset=None)
    limiting = Model(
        limiting_family, model.observed, (predictor,), model.size, aliased=model.aliased[:, main.span]
    )
    best, _ = maximise_constrained(limiting, find_start(limiting).theta, limiting.space)
    wins = best.stationary & limiting_family.is_supremum(
        model.observed, limiting.working(best.theta), main.offset
    )
    ray = unit(np.column_stack([unit(best.theta), np.ones(model.size)]))
    return np.where(wins[:, None], ray, 0), best.value + limiting.constant() - model.constant()


def along_ridge(model: Model, start: Array, space: Space) -> Array:
    """A better start. Near the fringe the maximum lies far along a ridge that is curved in (β, log σ).

    In φ = (β/σ², 1/σ²) the ridge is straight, and the log-likelihood is concave.
    """
    if not _has_limiting_family(model):
        return start

    def plain(phi: Array) -> Array:
        return np.column_stack([phi[:, :-1] / phi[:, -1:], -0.5 * np.log(phi[:, -1])])

    def objective(phi: Array, index: Index) -> Evaluation:
        theta, precision = plain(phi), phi[:, -1:]
        point = model.evaluate(theta, index)
        jacobian = np.tile(np.eye(model.width), (len(phi), 1, 1))
        jacobian[:, :-1, -1], jacobian[:, -1, -1] = -theta[:, :-1], -0.5
        turned = jacobian.transpose(0, 2, 1)
        information = turned @ point.information @ jacobian
        information[:, :-1, -1] += point.score[:, :-1]
        information[:, -1, :-1] += point.score[:, :-1]
        information[:, -1, -1] -= 2 * dot(point.score[:, :-1], theta[:, :-1]) + 0.5 * point.score[:, -1]
        return Evaluation(
            point.value, times(turned, point.score) / precision, information / precision[..., None] ** 2
        )

    phi = np.column_stack([start[:, :-1], np.ones(len(start))]) * np.exp(-2 * start[:, -1:])
    return plain(maximise(objective, phi, space, range(60)).theta)
