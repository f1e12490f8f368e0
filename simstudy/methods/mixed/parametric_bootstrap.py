"""Random effects and responses drawn again from a fit, with the covariates and the groups as they are."""

import numpy as np

from simstudy.arrays import Array, pick
from simstudy.inference.prediction import DesignRows
from simstudy.methods.mixed.fitted import MixedFit
from simstudy.outcome import Status


def fixed_part(fitted: MixedFit) -> Array:
    """The (B, n) linear predictor with the effects at 0, in the limit if the fit has one."""
    return fitted.linear(DesignRows(fitted.data.x.matrix, fitted.data.offset), fitted.theta).settled().value


def redrawn(fitted: MixedFit, position: int, centre: Array, rng: np.random.Generator, count: int) -> Array:
    """(count, n) responses for one data set. NaN if its fit is no distribution."""
    one, model = slice(position, position + 1), fitted.spec.model
    data, theta = fitted.data.take(one), fitted.theta[position]
    if fitted.status[position] >= Status.INFINITE or np.isnan(theta).any():
        return np.full((count, data.rows), np.nan)
    root, eta = fitted.root(fitted.theta)[position], np.tile(centre[position], (count, 1))
    for each, span in zip(data.effects, fitted.pattern.spans, strict=True):
        effects = rng.standard_normal((count, each.groups.max() + 1, each.z.shape[1])) @ root[span, span].T
        eta += np.einsum("rnq,qn->rn", effects[:, each.groups[0]], each.z.matrix[0])
    if fitted.spec.is_linear:
        weights = 1 if data.weights is None else np.where(data.weights > 0, data.weights, 1)
        return np.asarray(eta + theta[-1] / np.sqrt(weights) * rng.standard_normal(eta.shape))
    given = {model.family.estimated[0].name: model.link.inverse(eta), "trials": pick(data.trials, one)}
    return model.family.sample(rng, eta.shape, given | {"size": 1 / theta[None, -1:]})
