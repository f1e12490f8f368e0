"""Counts without covariates need only a tally of their values."""

from dataclasses import replace

import numpy as np

from simstudy.families.base import Observed
from simstudy.methods.likelihood.model import Model


def has_exchangeable_counts(model: Model) -> bool:
    return model.family.discrete and model.observed.y.ndim == 2 and model.is_exchangeable


def tallied(model: Model) -> Model:
    """Such a model with one row for each value of y, where that saves enough rows to repay it."""
    observed = model.observed
    top = int(observed.y.max()) + 1
    if observed.y.min() < 0 or top > observed.rows / 1.5 or not model.family.support.whole:
        return model
    cells = observed.y.astype(np.intp) + top * np.arange(model.size)[:, None]
    weights = None if observed.weights is None else observed.weights.ravel()
    tally = np.bincount(cells.ravel(), weights, top * model.size).reshape(model.size, top).astype(float)
    return replace(model, observed=Observed(np.arange(float(top))[None], observed.known, tally))
