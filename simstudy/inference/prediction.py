"""A linear predictor with its gradient: at one coefficient, or at the covariates that an estimate sets."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from simstudy.arrays import Array
from simstudy.design.frame import offset_of
from simstudy.design.matrix import Layout, variables_of
from simstudy.errors import InputError, unknown
from simstudy.expressions import FitReference, Scope, Value, evaluate, names
from simstudy.expressions.values import any_missing
from simstudy.inference.dual import Dual


@dataclass(frozen=True)
class DesignRows:
    """A (B|1, k, n|1) design with any offset. It is a `column` if it has a row for each of the data's."""

    x: Array
    offset: Array | None = None
    column: bool = False
    missing: Array | None = None

    def linear(self, theta: Array, span: slice) -> Dual:
        """θ[span]·x + offset."""
        gradient = np.zeros((len(self.x), theta.shape[1], self.x.shape[2])).mT  # the rows lie side by side
        gradient[:, :, span] = self.x.mT
        value = np.einsum("...k,...kn->...n", theta[:, span], self.x)
        return Dual(value if self.offset is None else value + self.offset, gradient, linear=True)

    def value(self, dual: Dual) -> Value:
        """Something computed from these rows, as expressions hold it."""
        return Value(dual, self.column, self.missing)


def coefficient(layout: Layout, name: str) -> DesignRows:
    return DesignRows(np.eye(len(layout.columns))[None, :, layout.position(name), None])


def last_parameter(theta: Array) -> Dual:
    return Dual(theta[:, -1:], np.eye(theta.shape[1])[None, -1:], linear=True)


def settings_of(reference: FitReference, scope: Scope, covariates: Collection[str]) -> dict[str, Value]:
    """The values that `fit.mean(x=1)` gives to some of the `covariates`."""
    for name, _ in reference.covariates:
        if name not in covariates:
            raise InputError(f"the model has no such covariate: {unknown('name', name, covariates)}")
    return {name: evaluate(argument, replace(scope, fitted=None)) for name, argument in reference.covariates}


def rows_at(layout: Layout, settings: dict[str, Value], scope: Scope, data: Scope) -> DesignRows:
    """The design in `scope` with some covariates set. A formula's own mean or sd is that of the `data`."""
    changed = Scope({**scope.against(data).values, **settings}, observed=data)
    values, offset = variables_of(layout.formula, changed), offset_of(layout.formula, changed)
    for variable, value in values.items():
        levels = layout.levels.get(variable)
        if levels is None and value.is_text:
            raise InputError(f"{variable.label} is a number, not a text")
        if levels is not None and not value.column and not np.isin(value.array, levels).all():
            raise InputError(
                f"{variable.label} has no level {value.array.flat[0]}. It has: {', '.join(map(str, levels))}"
            )
    parts, x = [*values.values(), *([offset] if offset else [])], layout.matrix(values)
    for variable, levels in layout.levels.items():
        if not settings.keys().isdisjoint(names(variable.expression)):  # a new level is not the reference
            x = np.where(np.isin(values[variable].array, levels)[:, None], x, np.nan)
    return DesignRows(
        x,
        offset.array if offset else None,
        any(part.column for part in parts),
        any_missing(parts),
    )
