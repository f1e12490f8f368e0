"""From a batch of data sets and a method's formulas to a model that is ready to fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from simstudy import limits
from simstudy.arrays import Array, Index
from simstudy.design.frame import ModelFrame, model_frame
from simstudy.design.matrix import Layout, levels_of, variables_of
from simstudy.draw.batch import Batch
from simstudy.errors import at
from simstudy.expressions import Expression
from simstudy.families.base import Observed
from simstudy.families.ordinal import Ordinal
from simstudy.methods.likelihood.model import Model
from simstudy.methods.likelihood.predictor import Predictor
from simstudy.methods.likelihood.spec import ModelSpec
from simstudy.numerics.columns import Columns


@dataclass(frozen=True)
class Problem:
    """A model with the data behind it. If it is `weighted`, its rows' weights are not their frequencies."""

    model: Model
    batch: Batch
    layouts: Mapping[str, Layout]
    weighted: bool = False

    def frequencies(self, weights: Array | None) -> Array | None:
        return 1.0 * (weights > 0) if self.weighted and weights is not None else weights

    @property
    def row_weights(self) -> Array | None:
        """The rows that an estimate averages over: those fitted. A tally has no covariates to average."""
        observed = self.model.observed
        return self.frequencies(observed.weights) if observed.rows == self.batch.rows else None

    def take(self, index: Index) -> "Problem":
        return Problem(self.model.take(index), self.batch.take(index), self.layouts, self.weighted)

    def lacks_level(self) -> Array:
        """Which data sets happen to have no row in some category, (B|1,)."""
        scope, weights = self.batch.scope, self.model.family.informative_weights(self.model.observed)
        lacking = (
            each.lacks_level(variables_of(each.formula, scope), weights) for each in self.layouts.values()
        )
        return reduce(np.logical_or, lacking)


def likelihood_frame(spec: ModelSpec, batch: Batch, groups: Sequence[Expression] = ()) -> ModelFrame:
    """With a fault for whatever lies outside the family's support."""
    by_category = spec.family.estimated[0].rank == 1
    numbers = {**spec.known, **spec.hold, **({"weights": spec.weights} if spec.weights else {})}
    ordered = isinstance(spec.family, Ordinal)
    frame = model_frame(batch, spec.formulas, numbers, groups, any_response=by_category, ordered=ordered)
    with at(spec.formula.place):
        return frame.refusing(*spec.family.faults(_as_given(spec, frame)[0]))


def build_problem(spec: ModelSpec, frame: ModelFrame) -> Problem:
    """The problem on complete cases. Data sets with a fault are in it too, but must not be fitted."""
    observed = _observed(spec, frame)
    spec = replace(spec, family=spec.family.sized_for(observed))
    # Rows that say nothing must not hide a lack of rank.
    informative = spec.family.informative_weights(observed)
    designs = {
        # The main formula's lone intercept needs no matrix.
        name: None if layout.is_constant and layout.formula.response else frame.unstacked(name, informative)
        for name, layout in frame.layouts.items()
    }
    held = {name: frame.columns[name] for name in spec.hold}
    shifts = {name: frame.filled(value.array) for name, value in {**frame.offsets, **held}.items()}
    predictors = _predictors(spec, observed, designs, shifts)
    if spec.weights:
        weights = frame.filled(frame.columns["weights"].array) * np.ones((1, frame.batch.rows))
        if spec.weights_are_precisions:
            mean, sd = predictors
            predictors = (
                mean,
                replace(sd, offset=(0 if sd.offset is None else sd.offset) - 0.5 * np.log(weights)),
            )
        else:
            observed = replace(
                observed,
                weights=weights * (np.ones((frame.batch.size, 1)) if frame.used is None else frame.used),
            )
    model = Model(spec.family, observed, predictors, frame.batch.size, spec.estimator == "firth")
    return Problem(model, frame.batch, frame.layouts, bool(spec.weights) and not spec.weights_are_precisions)


def _as_given(spec: ModelSpec, frame: ModelFrame) -> tuple[Observed, int | None]:
    """The response as numbers in every row, and its number of categories if that is known."""
    response, levels = frame.response, None
    y = response.array
    if spec.family.estimated[0].rank and not response.rank:
        categories = levels_of(spec.response, response, frame.batch)
        if response.is_categorical:
            order = np.argsort(categories)
            codes = np.append(order, 0).astype(float)  # a missing value may sort last
            y, levels = codes[np.searchsorted(categories, y, sorter=order)], len(categories)
        elif 0 in categories:
            levels = max(int(categories[np.isin(categories, range(limits.CATEGORIES))].max()) + 1, 2)
    y = np.broadcast_to(y, (len(y), frame.batch.rows, *y.shape[2:]))
    return Observed(
        frame.filled(y), {name: frame.filled(frame.columns[name].array) for name in spec.known}
    ), levels


def _observed(spec: ModelSpec, frame: ModelFrame) -> Observed:
    """The response as the family wants it."""
    given, levels = _as_given(spec, frame)
    y = given.y
    if frame.faults or frame.used is not None:  # a value that is refused must not count as a category
        unsound: Any = ~np.isfinite(y) if y.ndim == 2 else ~np.isfinite(y).all(axis=2)
        refused = reduce(np.logical_or, (fault.rows for fault in frame.faults), unsound)
        y = np.where(refused[(..., *[None] * (y.ndim - 2))], 0.0, y)
    with at(spec.formula.place):
        return Observed(spec.family.response(y, levels), given.known, frame.used)


def _predictors(
    spec: ModelSpec, observed: Observed, designs: Mapping[str, Columns | None], shifts: Mapping[str, Array]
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
        for _ in range(spec.family.width(observed) if parameter.rank else 1):
            start = predictors[-1].span.stop if predictors else 0
            predictors.append(Predictor(parameter, link, slice(start, start + size), x, offset))
    return tuple(predictors)
