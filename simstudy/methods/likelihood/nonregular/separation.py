"""Estimates that do not exist: which restrictions a model's data put on the directions of escape."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from simstudy.arrays import Array, any_in_row
from simstudy.families.base import Escape
from simstudy.methods.likelihood.model import Model
from simstudy.numerics.recession_cone import Limit, find_limit

_FAR = 80.0  # a category this far behind on the logit scale adds nothing to any sum


@dataclass(frozen=True)
class Separation:
    """`gone` (B, n) marks rows fitted perfectly in the limit, which drop out of the likelihood.

    `shift` (B, P) moves a start far enough along the limit for rows that drop out only in part.
    Where `unbounded` (B,) holds, the likelihood has no upper limit.
    """

    limit: Limit
    gone: Array
    shift: Array
    unbounded: Array


def escapes_of(model: Model) -> list[Escape]:
    """The family's restrictions, under the model's links."""
    main = model.predictors[0]
    ends = np.array([-np.inf, np.inf])
    # With a link such as the identity, a parameter reaches its limit at finite coefficients.
    falls, rises = main.link.inverse(ends) == main.parameter.scale.inverse(ends)
    linear = [
        each.link is each.parameter.scale or each.parameter is main.parameter for each in model.predictors
    ]
    return [
        Escape(
            escape.contrast[: (*linear, False).index(False)],
            escape.rising | ~falls,
            escape.falling | ~rises,
            escape.unbounded,
        )
        for escape in (() if model.penalised else model.family.escapes(model.observed))
    ]


def separate(model: Model, escapes: Sequence[Escape]) -> Separation:
    """Apply restrictions to an orthonormalised model. Parameters that none of them mentions stay put."""
    size, rows, width = model.size, model.observed.rows, model.width
    used = np.ones((size, rows), bool) if model.observed.weights is None else model.observed.weights > 0
    gradients = np.zeros((size, len(escapes), rows, width))
    rising, falling = np.zeros((2, size, len(escapes), rows), bool)
    still = np.ones((size, width), bool)
    for e, escape in enumerate(escapes):
        rising[:, e], falling[:, e] = escape.rising & used, escape.falling & used
        for weight, predictor in zip(escape.contrast, model.predictors, strict=False):
            gradients[:, e, :, predictor.span] = np.asarray(weight)[..., None] * predictor.design.transpose(
                0, 2, 1
            )
            still[:, predictor.span] = False if model.aliased is None else model.aliased[:, predictor.span]
    limit, strict = find_limit(
        np.concatenate(
            [gradients.reshape(size, -1, width), np.broadcast_to(np.eye(width), (size, width, width))], axis=1
        ),
        np.concatenate([rising.reshape(size, -1), still], axis=1),
        np.concatenate([falling.reshape(size, -1), still], axis=1),
    )
    strict = strict[:, :-width].reshape(rising.shape)
    bounded = np.array([not escape.unbounded for escape in escapes], bool)
    gone = np.asarray(~((rising | falling) & ~strict)[:, bounded].any(axis=1) & strict.any(axis=1))
    rates = np.abs(np.einsum("benp,bp->ben", gradients, limit.direction))
    slowest = np.where(strict & ~gone[:, None], rates, np.inf).min(axis=(1, 2), initial=np.inf)
    return Separation(
        limit, gone, limit.direction * (_FAR / slowest)[:, None], any_in_row(strict[:, ~bounded])
    )


def without_rows(model: Model, gone: Array) -> Model:
    """The model with those rows left out. They take a kept row's covariates, so that none can overflow."""
    if not gone.any():
        return model
    weights = ~gone * (1.0 if model.observed.weights is None else model.observed.weights)
    kept = weights.argmax(axis=1)[:, None, None]
    predictors = tuple(
        each
        if each.columns is None
        else replace(
            each, columns=np.where(gone[:, None], np.take_along_axis(each.design, kept, axis=2), each.design)
        )
        for each in model.predictors
    )
    return replace(model, predictors=predictors, observed=replace(model.observed, weights=weights))
