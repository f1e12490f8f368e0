"""A fit to pilot data, as the constants and columns of a study that draws from it."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from simstudy.arrays import Array
from simstudy.design.coding import Part
from simstudy.design.frame import ModelFrame
from simstudy.design.matrix import Layout
from simstudy.errors import InputError
from simstudy.expressions import BUILT_IN_NAMES, Call, Expression, FitReference, Name, names
from simstudy.expressions.evaluate import has_reduction
from simstudy.inference.fitted import FittedModel

DIGITS = 5  # of a constant, far more than any pilot determines
IGNORES_CLUSTERS = (
    "a plan from this fit would draw independent rows. Model the clusters, as in y ~ x + (1 | g)"
)
_WRAPPED = re.compile(r"\s*(?:C|factor|as\.factor|I|offset)\s*\((.*)\)\s*", re.DOTALL)


def operand(expression: Expression) -> str:
    """Its text without a formula's C() or I(), safe to put beside any operator."""
    text = match[1] if (match := _WRAPPED.fullmatch(expression.text)) else expression.text
    root = expression.root
    whole = isinstance(root, Name) or (
        isinstance(root, Call) and root.function.isidentifier() and text.startswith(root.function)
    )
    return text.strip() if whole else f"({text.strip()})"


def spelt(name: str) -> str:
    return name if name.isidentifier() else f"`{name}`"


@dataclass
class Recipe:
    """What is written, in order, with `remarks` on some names.

    `truths` has the constant for each thing that was fitted, and `predictions` the expression for each
    `fit.NAME` that has a formula. The `response` is drawn, as is any `event`, in place of the pilot's columns
    that are `replaced`; its other columns are kept, with those `added`. Each random term has its columns of
    labels in `groups`.
    """

    frame: ModelFrame
    fitted: FittedModel
    constants: dict[str, float | list[float]] = field(default_factory=dict)
    data: dict[str, str] = field(default_factory=dict)
    remarks: dict[str, str] = field(default_factory=dict)
    truths: dict[FitReference, str] = field(default_factory=dict)
    predictions: dict[str, str] = field(default_factory=dict)
    response: str = ""
    event: str = ""
    replaced: set[str] = field(default_factory=set)
    added: dict[str, Array] = field(default_factory=dict)
    groups: list[list[str]] = field(default_factory=list)

    def name(self, wanted: str) -> str:
        """A plain name like this that nothing else has."""
        batch, name = self.frame.batch, re.sub(r"\W+", "_", wanted).strip("_")
        name = name if name.isidentifier() else f"y_{name}"
        taken = {*batch.columns} - self.replaced
        while name in {
            *taken,
            *batch.values,
            *BUILT_IN_NAMES,
            *self.constants,
            *self.data,
            *self.added,
            self.response,
        }:
            name += "_"
        return name

    def replaces(
        self, response: Expression, given: list[Expression], event: Expression | None = None
    ) -> None:
        """Name the response. A column that the model is also `given` has to be kept."""
        for each in filter(has_reduction, given):
            raise InputError(
                f"{each.place}: {each.text} depends on the whole data set, so it would change with n. "
                "To write a plan, use fixed numbers, as in I((x - 50) / 10) or I(x^2)"
            )
        self.replaced = set(names(response, event)) - set(names(*given))
        self.response = self.name("counts" if self.frame.response.rank else response.text)

    def value(self, reference: FitReference) -> float:
        fitted = self.fitted
        return float(
            fitted.evaluate(Expression(reference), fitted.scope(), fitted.theta).settled().value[0, 0]
        )

    def constant(
        self, wanted: str, value: float, reference: FitReference | None = None, digits: int = DIGITS
    ) -> str:
        if math.isnan(value):
            raise InputError(f"the pilot does not determine {wanted}, so no plan can draw from it")
        self.constants[name := self.name(wanted)] = float(f"{value:.{digits}g}")
        if reference:
            self.truths[reference] = name
        return name

    def parameter(self, name: str) -> str:
        """One that is the same in every row."""
        return self.constant(name, self.value(reference := FitReference("fit", name)), reference)

    def linear(
        self, key: str, prefix: str, reference: Callable[[str], FitReference], intercept: bool = True
    ) -> str:
        """The linear predictor of one of the frame's formulas. Its constants begin with the `prefix`."""
        layout = self.frame.layouts[key]
        kept = [position for position, column in enumerate(layout.columns) if column or intercept]
        values = np.array([self.value(reference(layout.names[position])) for position in kept])
        for position in np.compress(~np.isfinite(values), kept):
            raise InputError(
                f"the pilot has no finite estimate of {layout.names[position]}, so no plan can draw from it"
            )
        # Terms that nearly cancel, as those of a year and its square do, need more digits.
        terms = values[:, None] * self.frame.design(key)[0, kept]
        spread = np.ptp(terms.sum(axis=0))
        more = min(round(math.log10(np.abs(terms).sum(axis=0).max() / spread + 1)), 10) if spread > 0 else 0
        parts = []
        for position, value in zip(kept, values, strict=True):
            label = layout.names[position]
            name = self.constant(
                f"{prefix}_{label}" if layout.columns[position] else f"{prefix}_0",
                value,
                reference(label),
                DIGITS + more,
            )
            parts.append(product(name, layout, position))
        return " + ".join([*parts, *map(operand, layout.formula.offsets)]) or "0"


def product(coefficient: str, layout: Layout, position: int) -> str:
    """A coefficient times one column of a design."""
    return "*".join([coefficient, *(_factor(layout, part) for part in layout.columns[position])])


def _factor(layout: Layout, part: Part) -> str:
    variable, which = part
    text = operand(variable.expression)
    if variable in layout.levels:
        level = layout.levels[variable][which].item()
        if not isinstance(level, str):
            return f"({text} == {repr(level).removesuffix('.0')})"
        return f"({text} == '{level}')" if '"' in level else f'({text} == "{level}")'
    if variable in layout.logical:
        return text if which else f"(1 - {text})"
    return text if which is None else f"{text}[{which}]"
