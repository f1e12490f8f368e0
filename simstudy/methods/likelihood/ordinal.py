"""What `fit.` names in an ordinal model: the location, the thresholds and the categories' probabilities."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from simstudy import limits
from simstudy.arrays import Array
from simstudy.errors import InputError
from simstudy.expressions import FitReference
from simstudy.families.ordinal import Categories
from simstudy.inference.dual import Dual
from simstudy.methods.likelihood.model import Model
from simstudy.methods.likelihood.problem import Problem


def ordinal_parameters(problem: Problem) -> dict[str, FitReference]:
    """What `polr` prints: no intercept, and a threshold between each two categories that occur."""
    slopes = {
        name: FitReference("coef", name) for name in problem.layouts["location"].names if name != "Intercept"
    }
    occurring = np.unique(problem.model.observed.y).astype(int).tolist()
    return slopes | {
        f"thresholds[{k}]": FitReference("fit", "thresholds", k) for k in occurring[:-1] or occurring
    }


def ordinal_quantity(node: FitReference, model: Model, theta: Array, eta: Dual, intercept: Dual) -> Any:
    """`eta` is the formula's value, with the intercept that stands in for the lowest threshold."""
    k = node.category
    if node.name == "location":
        if k is not None:
            raise InputError("fit.location is one number, so it takes no index")
        return eta - intercept
    if k is None or not 0 <= k < limits.CATEGORIES:
        raise InputError(f"name a category, as in fit.{node.name}[1]")
    categories = Categories.of(model.observed, max(len(model.predictors) + 1, k + 1))

    def threshold(k: int) -> tuple[Dual, Array, Array]:
        """That above category k, and the data sets with no row below it, and with none above."""
        latest = categories.latest[:, k, None]
        free = (categories.free & (np.arange(categories.free.shape[1]) == latest))[
            :, 1 : len(model.predictors)
        ]
        gradient = np.pad(1.0 * free, ((0, 0), (model.predictors[0].size, 0)))
        value = np.where(gradient > 0, theta, 0).sum(axis=1, keepdims=True)
        own = replace(intercept, value=value, gradient=gradient[:, None])
        return own, latest < 0, latest == categories.latest[:, -1:]

    def up_to(k: int) -> Any:
        own, first, last = threshold(k)
        return np.where(first | last, 1.0 * last, special.expit(own - eta))

    if node.name == "thresholds":
        own, first, last = threshold(k)
        return np.where(first | last, np.where(last, np.inf, -np.inf), own - intercept)
    return np.where(categories.counts[:, k, None] > 0, up_to(k) - up_to(k - 1) if k else up_to(k), 0.0)
