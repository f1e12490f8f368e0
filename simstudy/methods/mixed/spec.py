"""A mixed model as a study states it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from simstudy.design.formula import Formula
from simstudy.design.frame import ModelFrame, model_frame
from simstudy.draw.batch import Batch
from simstudy.errors import InputError, at
from simstudy.expressions import Expression
from simstudy.families.base import Observed
from simstudy.families.lognormal import Lognormal
from simstudy.families.normal import Normal
from simstudy.keys import Identity
from simstudy.methods.likelihood.spec import ModelSpec
from simstudy.methods.mixed.data import MixedData, effects_of, random_formulas
from simstudy.methods.mixed.generalised.fit import fit_generalised
from simstudy.methods.mixed.generalised.objective import Response
from simstudy.methods.mixed.linear.fit import fit_linear
from simstudy.methods.mixed.solution import Solution


@dataclass(frozen=True)
class MixedSpec:
    """The `model`'s estimator is reml or ml. `nodes` are those of the quadrature: 1 for Laplace's method."""

    model: ModelSpec
    weights: Expression | None
    nodes: int

    @property
    def identity(self) -> Identity:
        return Identity("MixedSpec", model=self.model, weights=self.weights, nodes=self.nodes)

    @property
    def formula(self) -> Formula:
        return self.model.formula

    @property
    def is_linear(self) -> bool:
        return isinstance(self.model.family, Normal)

    @property
    def reml(self) -> bool:
        return self.model.estimator == "reml"

    @property
    def by_ml(self) -> Self:
        return replace(self, model=replace(self.model, estimator="ml"))

    @property
    def expressions(self) -> list[Expression]:
        return [*self.model.expressions, *([self.weights] if self.weights else [])]

    def frame(self, batch: Batch) -> ModelFrame:
        numbers = {**self.model.known, **({"weights": self.weights} if self.weights else {})}
        groups = [each.expression for term in self.formula.random for each in term.groups]
        frame = model_frame(batch, {"mean": self.formula, **random_formulas(self.formula)}, numbers, groups)
        with at(self.formula.place):
            known = {name: frame.filled(frame.columns[name].array) for name in self.model.known}
            faults = self.model.family.faults(Observed(frame.filled(frame.response.array), known))
        return frame.refusing(*faults)

    def data(self, frame: ModelFrame) -> MixedData:
        y = frame.filled(frame.response.array)
        y = self.model.family.response(np.broadcast_to(y, (len(y), frame.batch.rows)), None)
        offset = frame.filled(frame.offsets["mean"].array) if "mean" in frame.offsets else np.zeros((1, 1))
        trials = frame.filled(frame.columns["trials"].array) if self.model.known else np.ones((1, 1))
        x, effects = frame.unstacked("mean", None), effects_of(self.formula, frame)
        return MixedData(frame.batch.size, x, y, offset, trials, frame.weights, effects)

    def solve(self, data: MixedData) -> Solution:
        family = self.model.family
        if self.nodes > 1 and (width := sum(each.z.shape[1] for each in data.effects)) > 1:
            raise InputError(
                f"{self.formula.place}: quadrature is for one random effect, but this has {width}"
            )
        if not self.is_linear:
            return fit_generalised(
                data, Response(self.model.link.name, len(family.estimated) > 1, self.nodes)
            )
        found = fit_linear(data, self.reml)
        if isinstance(family, Lognormal):  # the density of y, and not of its logarithm
            logs = data.y if data.weights is None else data.y * (data.weights > 0)
            found.loglik[:] -= logs.sum(axis=1)
        return found
