"""From a batch of data sets and a method's formulas to a model that is ready to fit."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from simstudy import limits
from simstudy.arrays import Array, Index, numbered, pick
from simstudy.design.formula import Formula, Variable
from simstudy.design.matrix import Layout, column_of, lay_out, levels_of, variables_of
from simstudy.draw.batch import Batch
from simstudy.errors import InputError, at
from simstudy.expressions import Expression, Scope, Value
from simstudy.expressions.values import any_missing
from simstudy.families.base import Observed
from simstudy.methods.likelihood.model import Model
from simstudy.methods.likelihood.predictor import Predictor
from simstudy.study.plan import ModelSpec


@dataclass(frozen=True)
class Problem:
    """A model with the data behind it. `clusters` (B|1, n) numbers each row's cluster from 0.

    `positions` (B,) are where its data sets stood in the batch that was prepared. In a bootstrap
    resample, `frequencies` (B, n) are the rows' weights in a formula's own mean, sum and sd.
    """

    model: Model
    batch: Batch
    layouts: Mapping[str, Layout]
    positions: Array
    clusters: Array | None = None
    frequencies: Array | None = None

    @property
    def scope(self) -> Scope:
        return _scope(self.batch, self.frequencies)

    @property
    def row_weights(self) -> Array | None:
        """The rows that an estimate averages over: those fitted. A tally has no covariates to average."""
        return self.model.observed.weights if self.model.observed.rows == self.batch.rows else None

    def take(self, index: Index) -> "Problem":
        clusters, frequencies = (
            None if each is None else pick(each, index) for each in (self.clusters, self.frequencies)
        )
        model, batch = self.model.take(index), self.batch.take(index)
        return Problem(model, batch, self.layouts, self.positions[index], clusters, frequencies)

    def lacks_level(self) -> Array:
        """Which data sets happen to have no row in some category, (B|1,)."""
        scope, weights = self.scope, self.model.family.informative_weights(self.model.observed)
        lacking = (
            each.lacks_level(variables_of(each.formula, scope), weights) for each in self.layouts.values()
        )
        return reduce(np.logical_or, lacking)


@dataclass(frozen=True)
class Fault:
    """Rows (B|1, n|1) that the model cannot take, and what must hold instead."""

    rows: Array
    message: str


def _scope(batch: Batch, frequencies: Array | None) -> Scope:
    return batch.scope if frequencies is None else replace(batch.scope, weights=frequencies)


def offset_of(formula: Formula, scope: Scope) -> Value | None:
    values = [column_of(expression, scope) for expression in formula.offsets]
    if not values:
        return None
    total = reduce(np.add, (value.array for value in values))
    return Value(total, any(value.column for value in values), any_missing(values))


def build_problem(
    spec: ModelSpec, batch: Batch, cluster: Expression | None = None, resampled: Problem | None = None
) -> tuple[Problem, list[Fault]]:
    """The problem on complete cases. Data sets with a fault are in it too, but must not be fitted.

    With `resampled`, that problem's formulas are evaluated again under its weights.
    """
    frequencies = resampled.model.observed.weights if resampled else None
    scope, family = _scope(batch, frequencies), spec.family
    assert spec.formula.response is not None
    by_category = family.estimated[0].rank == 1
    response = column_of(spec.formula.response, scope, text=by_category, vector=by_category)
    variables = {name: variables_of(formula, scope) for name, formula in spec.formulas.items()}
    offsets = {name: value for name, formula in spec.formulas.items() if (value := offset_of(formula, scope))}
    known = {name: column_of(expression, scope) for name, expression in spec.known.items()}
    held = {name: column_of(expression, scope) for name, expression in spec.hold.items()}
    groups = [column_of(cluster, scope, text=True)] if cluster else []
    covariates = {variable.label: value for each in variables.values() for variable, value in each.items()}
    missing = any_missing(
        [response, *groups, *(v for part in (covariates, offsets, known, held) for v in part.values())]
    )
    weights = frequencies
    if missing is not None and missing.any():
        weights = ~missing * (np.ones((batch.size, batch.rows)) if weights is None else weights)

    faults = []
    for label, value in (*covariates.items(), *(("the offset", each) for each in offsets.values())):
        if not value.is_text and not np.isfinite(value.array.sum()):
            faults.append((~np.isfinite(value.array), f"{label} must be a finite number"))
    y, levels = _response(response, spec.formula.response, batch, by_category)
    raw = Observed(
        _filled(y, weights), {name: _filled(value.array, weights) for name, value in known.items()}
    )
    with at(spec.formula.place):
        faults += family.faults(raw)
        found = [Fault(rows, message) for mask, message in faults if (rows := _in_use(mask, weights)).any()]
        y = raw.y
        if found or weights is not None:  # a value that is refused must not count as a category
            refused = reduce(np.logical_or, (fault.rows for fault in found), _in_use(~np.isfinite(y), None))
            y = np.where(refused[(..., *[None] * (y.ndim - 2))], 0.0, y)
        observed = Observed(family.response(y, levels), raw.known, weights)

    layouts = (
        resampled.layouts
        if resampled
        else {name: lay_out(formula, variables[name], batch) for name, formula in spec.formulas.items()}
    )
    informative_weights = family.informative_weights(
        observed
    )  # so that rows which say nothing cannot hide a lack of rank
    designs = {
        name: _design(layout, variables[name], batch.rows, informative_weights)
        for name, layout in layouts.items()
    }
    shifts = {name: _filled(value.array, weights) for name, value in (offsets | held).items()}
    model = Model(
        family, observed, _predictors(spec, observed, designs, shifts), batch.size, spec.estimator == "firth"
    )
    clusters = numbered(groups[0].array, batch.rows) if groups else None
    return Problem(model, batch, layouts, np.arange(batch.size), clusters, frequencies), found


def _design(
    layout: Layout, values: Mapping[Variable, Value], rows: int, weights: Array | None
) -> Array | None:
    """None for the main formula's lone intercept, which needs no matrix."""
    if layout.is_constant and layout.formula.response:
        return None
    if len(layout.columns) * rows > limits.DATA_VALUES:
        raise InputError(f"{layout.formula.place}: a design may have at most {limits.DATA_VALUES:,} values")
    return layout.matrix(
        {name: replace(value, array=_filled(value.array, weights)) for name, value in values.items()}, rows
    )


def _predictors(
    spec: ModelSpec, observed: Observed, designs: Mapping[str, Array | None], shifts: Mapping[str, Array]
) -> tuple[Predictor, ...]:
    """`shifts` are the offsets of the parameters with a formula, and the values of those that are held."""
    predictors: list[Predictor] = []
    for parameter in spec.family.estimated:
        name, first = parameter.name, not predictors
        x, offset = designs.get(name), shifts.get(name)
        link = spec.link if first else parameter.links[0] if name in designs else parameter.scale
        size = 1 if x is None else x.shape[1]
        x = x if size else None
        if name in spec.hold:
            with at(spec.hold[name].place):
                values = shifts[name]
                parameter.domain.require(
                    name, values if observed.weights is None else values[~np.isnan(values)]
                )
            offset, size = parameter.scale.forward(values), 0
        for _ in range(spec.family.width(observed) if first else 1):
            start = predictors[-1].span.stop if predictors else 0
            predictors.append(Predictor(parameter, link, slice(start, start + size), x, offset))
    return tuple(predictors)


def _response(
    response: Value, expression: Expression, batch: Batch, by_category: bool
) -> tuple[Array, int | None]:
    """The response as numbers in every row, and its number of categories if that is known."""
    y, levels = response.array, None
    if by_category and not response.rank:
        categories = levels_of(expression, response, batch)
        if response.is_categorical:
            order = np.argsort(categories)
            codes = np.append(order, 0).astype(float)  # a missing value may sort last
            y, levels = codes[np.searchsorted(categories, y, sorter=order)], len(categories)
        elif 0 in categories:
            levels = max(int(categories[np.isin(categories, range(limits.CATEGORIES))].max()) + 1, 2)
    return np.broadcast_to(y, (len(y), batch.rows, *y.shape[2:])), levels


def _filled(array: Array, weights: Array | None) -> Array:
    """A (B|1, n|1, ...) array in which each row that is left out copies one that is in use."""
    if weights is None or array.shape[1] == 1:
        return array
    rest = (..., *[None] * (array.ndim - 2))
    return np.where(
        weights[rest] > 0, array, np.take_along_axis(array, weights.argmax(axis=1)[:, None][rest], axis=1)
    )


def _in_use(mask: Array, weights: Array | None) -> Array:
    rows = np.asarray(mask.any(axis=2)) if mask.ndim > 2 else mask
    return rows if weights is None else rows & (weights > 0)
