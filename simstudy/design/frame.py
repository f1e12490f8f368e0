"""A model frame: what a model's formulas and keys come to on a batch, and which rows are complete."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from simstudy import limits
from simstudy.arrays import Array
from simstudy.design.formula import Formula, Variable
from simstudy.design.matrix import Layout, column_of, lay_out, ordered_column, variables_of
from simstudy.draw.batch import Batch
from simstudy.errors import InputError
from simstudy.expressions import Expression, Scope, Value
from simstudy.expressions.values import any_missing
from simstudy.numerics.columns import Columns


@dataclass(frozen=True)
class Fault:
    """Rows (B|1, n|1) that the model cannot take, and what must hold instead."""

    rows: Array
    message: str


@dataclass(frozen=True)
class ModelFrame:
    """`variables` and `offsets` go by the names of the `formulas`. `columns` are what the keys name.

    `used` (B, n) is 1 in the rows where nothing is missing and 0 in the others, or None if all are complete.
    A data set with one of the `faults` must not be fitted.
    """

    batch: Batch
    formulas: Mapping[str, Formula]
    response: Value
    variables: Mapping[str, Mapping[Variable, Value]]
    offsets: Mapping[str, Value]
    columns: Mapping[str, Value]
    used: Array | None
    faults: tuple[Fault, ...] = ()

    @property
    def count(self) -> Array:
        """The rows in use, (B,)."""
        return (
            np.full(self.batch.size, float(self.batch.rows)) if self.used is None else self.used.sum(axis=1)
        )

    @property
    def weights(self) -> Array | None:
        """(B|1, n) prior weights, with 0 in the rows that are left out. Without any, it is `used`."""
        if "weights" not in self.columns:
            return self.used
        used = np.ones((1, self.batch.rows)) if self.used is None else self.used
        return np.asarray(self.filled(self.columns["weights"].array) * used)

    @cached_property
    def layouts(self) -> dict[str, Layout]:
        return {name: lay_out(each, self.variables[name], self.batch) for name, each in self.formulas.items()}

    def filled(self, array: Array) -> Array:
        """A (B|1, n|1, ...) array in which each row that is left out copies one that is in use."""
        return filled(array, self.used)

    def design(self, name: str, weights: Array | None = None) -> Array:
        """One formula's (B|1, k, n) matrix, `filled`; or filled in the rows that have no `weights`."""
        return self.unstacked(name, weights).matrix

    def unstacked(self, name: str, weights: Array | None) -> Columns:
        layout, rows = self.layouts[name], self.batch.rows
        if len(layout.columns) * rows > limits.DATA_VALUES:
            raise InputError(
                f"{layout.formula.place}: a design may have at most {limits.DATA_VALUES:,} values"
            )
        weights = self.used if weights is None else weights
        values = {
            each: replace(value, array=filled(value.array, weights))
            for each, value in self.variables[name].items()
        }
        return layout.unstacked(values, rows)

    def refusing(self, *checks: tuple[Array, str]) -> "ModelFrame":
        """With a fault for each mask, (B|1, n|1, ...), that is true in some row that is in use."""
        faults = []
        for mask, message in checks:
            rows = np.asarray(mask.any(axis=2)) if mask.ndim > 2 else mask
            if (rows := rows if self.used is None else rows & (self.used > 0)).any():
                faults.append(Fault(rows, message))
        return replace(self, faults=(*self.faults, *faults)) if faults else self


def model_frame(
    batch: Batch,
    formulas: Mapping[str, Formula],
    numbers: Mapping[str, Expression] | None = None,
    groups: Sequence[Expression] = (),
    *,
    any_response: bool = False,
    ordered: bool = False,
) -> ModelFrame:
    """The first of the `formulas` has the response, which may be text or a vector with `any_response`, and
    an ordered factor with `ordered`.

    `numbers` are further columns, such as trials or weights, under their keys. `groups`, which may be text,
    only decide which rows are complete.
    """
    scope, first = batch.scope, next(iter(formulas.values()))
    assert first.response is not None
    if ordered:
        response = ordered_column(first.response, scope)
    else:
        response = column_of(first.response, scope, text=any_response, vector=any_response)
    variables = {name: variables_of(formula, scope) for name, formula in formulas.items()}
    offsets = {name: value for name, formula in formulas.items() if (value := offset_of(formula, scope))}
    columns = {name: column_of(expression, scope) for name, expression in (numbers or {}).items()}
    covariates = [(variable.label, value) for each in variables.values() for variable, value in each.items()]
    covariates += [("the offset", value) for value in offsets.values()]
    labels = [column_of(expression, scope, text=True) for expression in groups]
    missing = any_missing([response, *labels, *columns.values(), *(value for _, value in covariates)])
    weights = columns["weights"].array if "weights" in columns else np.ones((1, 1))
    if (weights == 0).any():  # as in R, such a row does not count
        missing = (weights == 0) if missing is None else missing | (weights == 0)
    if (padding := batch.padding) is not None:
        missing = padding if missing is None else missing | padding
    used = ~missing * np.ones((batch.size, batch.rows)) if missing is not None and missing.any() else None
    frame = ModelFrame(batch, formulas, response, variables, offsets, columns, used)
    return frame.refusing(
        (~((weights >= 0) & (weights < np.inf)), "a weight must be a finite number, 0 or more"),
        *(
            (~np.isfinite(value.array), f"{label} must be a finite number")
            for label, value in dict(covariates).items()
            if not value.is_text and not value.surely_finite
        ),
    )


def offset_of(formula: Formula, scope: Scope) -> Value | None:
    values = [column_of(expression, scope) for expression in formula.offsets]
    if not values:
        return None
    total = reduce(np.add, (value.array for value in values))
    return Value(total, any(value.column for value in values), any_missing(values))


def kept_columns(full: Layout, reduced: Formula, batch: Batch) -> Array:
    """Which of a design's columns a nested formula keeps."""
    values = variables_of(reduced, batch.scope)
    wanted = {frozenset(column) for column in lay_out(reduced, values, batch, full.levels).columns}
    columns = [frozenset(column) for column in full.columns]
    if not wanted <= set(columns):
        raise InputError(
            f'{reduced.place}: "{reduced.text}" codes its categories differently, so it does not '
            "restrict the full formula's coefficients. Leave out an interaction before the terms within it"
        )
    return np.array([column in wanted for column in columns])


def filled(array: Array, weights: Array | None) -> Array:
    if weights is None or array.shape[1] == 1:
        return array
    rest = (..., *[None] * (array.ndim - 2))
    first = (weights > 0).argmax(axis=1)[:, None][rest]
    return np.where(weights[rest] > 0, array, np.take_along_axis(array, first, axis=1))
