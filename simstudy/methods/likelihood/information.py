"""A likelihood's expected information at the true parameters, if the data are drawn from it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from simstudy.arrays import Array, agree
from simstudy.draw.batch import Batch
from simstudy.expressions import Expression
from simstudy.families.base import Family
from simstudy.families.binomial import Binomial
from simstudy.inference.dual import Dual
from simstudy.keys import Identity
from simstudy.methods.likelihood.model import Model
from simstudy.methods.likelihood.predictor import Predictor
from simstudy.methods.likelihood.problem import build_problem, likelihood_frame
from simstudy.methods.likelihood.quantity import quantity
from simstudy.methods.likelihood.spec import ModelSpec


@dataclass(frozen=True)
class ExpectedInformation:
    spec: ModelSpec

    @property
    def identity(self) -> Identity:
        return self.spec.identity

    @property
    def response(self) -> Expression:
        return self.spec.response

    @property
    def given(self) -> list[Expression]:
        return [each for each in self.spec.expressions if each is not self.response]

    def at_truth(
        self, family: Family, true: Mapping[str, Array], batch: Batch
    ) -> tuple[Array, Callable[[Expression], Dual]] | None:
        if not _same_family(family, self.spec.family):
            return None
        frame = likelihood_frame(self.spec, batch)
        if frame.faults or frame.used is not None:
            return None
        problem = build_problem(self.spec, frame)
        if (found := _true_parameters(problem.model, true)) is None:
            return None
        theta = np.tile(found, (batch.size, 1))
        information = problem.model.evaluate(theta, expected=True).information
        return information, lambda each: quantity(each, problem, theta)


def _same_family(one: Family, other: Family) -> bool:
    """A user's likelihood cannot be drawn from, whatever its function is called."""
    named_alike = one.name == other.name and other.drawable
    return named_alike or (isinstance(one, Binomial) and isinstance(other, Binomial))


def _true_parameters(model: Model, true: Mapping[str, Array]) -> Array | None:
    """θ (P,), if one interior θ gives every row its true distribution."""
    family = model.family
    if (
        isinstance(family, Binomial)
        and "trials" not in model.observed.known
        and np.any(true.get("trials", 1) != 1)
    ):
        return None
    # A draw without trials has one, and no draw is censored.
    if any(np.any(values != true.get(name, 1)) for name, values in model.observed.known.items()):
        return None
    if any(each.rank for each in family.estimated[1:]):  # thresholds, whose number each data set decides
        return None
    if family.estimated[0].rank:
        p = true["p"]
        if p.shape[2] != len(model.predictors) + 1:
            return None
        wanted = [p[:, :, k] / (p[:, :, k] + p[:, :, 0]) for k in range(1, p.shape[2])]
    else:
        wanted = [true[each.parameter.name] for each in model.predictors]
    parts = []
    for predictor, values in zip(model.predictors, wanted, strict=True):
        if (part := _coefficients(predictor, values)) is None:
            return None
        parts.append(part)
    theta = np.concatenate(parts)
    return theta if _is_interior(model, theta) else None


def _coefficients(predictor: Predictor, wanted: Array) -> Array | None:
    """The coefficients that give a parameter its (B|1, n|1) true values, if any do."""
    eta = predictor.link.forward(wanted) - (0 if predictor.offset is None else predictor.offset)
    if not np.isfinite(eta).all():
        return None
    coefficients = np.zeros(0)
    if predictor.size:
        x, eta = np.broadcast_arrays(predictor.design, eta[:, None])
        stacked = x.transpose(1, 0, 2).reshape(predictor.size, -1)
        scale = np.maximum(np.abs(stacked).max(axis=1), np.finfo(float).tiny)
        coefficients = np.linalg.lstsq(stacked.T / scale, eta[:, 0].ravel())[0] / scale
    alone = replace(predictor, span=slice(0, predictor.size))
    return coefficients if agree(predictor.link.inverse(alone.linear(coefficients[None])), wanted) else None


def _is_interior(model: Model, theta: Array) -> bool:
    working = model.working(theta[None])
    for predictor, values in zip(model.predictors, working, strict=True):
        lowest, highest = predictor.parameter.bounds
        if predictor.size and not np.all((values > lowest) & (values < highest)):
            return False
    return not model.family.constrained or bool(
        np.all(model.family.log_barrier(model.observed, working).value > -25)
    )
