"""Design matrices, and the names of their columns."""

import itertools
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simstudy.arrays import Array
from simstudy.design.coding import Column, Part, columns_of
from simstudy.design.formula import Formula, Variable
from simstudy.draw.batch import Batch
from simstudy.errors import InputError, at, unknown
from simstudy.expressions import Expression, Name, Scope, Value, evaluate, names
from simstudy.expressions.values import Categories, with_missing
from simstudy.numerics.columns import Columns


@dataclass(frozen=True)
class Layout:
    """A design's columns, each a product of parts, and the levels of its categorical variables.

    As in R, what is `logical` is coded as a factor. A column of true and false may still be set to a share.
    """

    formula: Formula
    columns: tuple[Column, ...]
    levels: Mapping[Variable, Array]
    logical: frozenset[Variable]
    widths: Mapping[Variable, int]  # of the vectors

    @property
    def is_constant(self) -> bool:
        return self.columns == ((),)

    @cached_property
    def names(self) -> list[str]:
        return [
            ":".join(self._spellings(part)[0] for part in column) or "Intercept" for column in self.columns
        ]

    def _spellings(self, part: Part) -> list[str]:
        """Our name for a part, then those that R and statsmodels would print."""
        variable, which = part
        if which is None:
            return [variable.label]
        if variable in self.logical:
            word = str(bool(which))
            return [
                variable.label + form
                for form in ("" if which else "[0]", word.upper(), f"[T.{word}]", f"[{word}]")
            ]
        root = variable.expression.root
        if variable not in self.levels:  # an element, which R counts from 1
            return [
                f"{variable.label}[{which}]",
                *([] if isinstance(root, Name) else [f"{variable.label}{which + 1}"]),
            ]
        level = _level_name(self.levels[variable][which])
        bare = [root.name, f"C({root.name})", f"factor({root.name})"] if isinstance(root, Name) else []
        return [
            label + form.format(level)
            for label in (variable.label, *bare)
            for form in ("[{}]", "[T.{}]", "{}")
        ]

    def position(self, name: str) -> int:
        """The column that a coefficient's name picks."""
        if name in self.names:
            return self.names.index(name)
        wanted = sorted(_squeezed(name).split(":"))
        for position, column in enumerate(self.columns):
            spellings = [self._spellings(part) for part in column] or [
                ["Intercept", "(Intercept)", "intercept"]
            ]
            if len(spellings) == len(wanted) and all(
                any(_squeezed(s) in wanted for s in each) for each in spellings
            ):
                return position
        levels = [each for each in self.names if re.sub(r"C\(|factor\(|\)|\[.*?]", "", each) == name]
        if levels:
            written = " or ".join(f'coef["{each}"]' for each in levels[:5])
            raise InputError(f"{name} has a coefficient for each level, against the first. Write: {written}")
        raise InputError(f"{unknown('coefficient', name, self.names)} (the formula is {self.formula.text})")

    def matrix(self, values: Mapping[Variable, Value], rows: int = 1) -> Array:
        """The (B|1, k, n|1) design, with at least `rows` rows."""
        return self.unstacked(values, rows).matrix

    def unstacked(self, values: Mapping[Variable, Value], rows: int) -> Columns:
        for variable, value in values.items():  # a prediction may have set it to anything
            width = self.widths.get(variable)
            if value.array.shape[2:] != ((width,) if width else ()):
                raise InputError(f"{variable.label} must be {f'{width} numbers' if width else 'one value'}")
        shape = np.broadcast_shapes((1, rows), *(value.array.shape[:2] for value in values.values()))
        factors = ([self._factor(part, values[part[0]]) for part in column] for column in self.columns)
        parts = tuple(math.prod(each[1:], start=each[0]) if each else np.ones((1, 1)) for each in factors)
        return Columns(parts, (shape[0], len(parts), shape[1]))

    def _factor(self, part: Part, value: Value) -> Array:
        variable, which = part
        array: Array = value.array
        if variable in self.levels:
            indicator: Array = array == self.levels[variable][which]
            return indicator
        if variable in self.logical:
            return array if which else 1 - array
        return array if which is None else array[:, :, which]

    def lacks_level(self, values: Mapping[Variable, Value], weights: Array | None) -> Array:
        """Which data sets have fewer rows than coefficients in some level, or cell of an interaction.

        A number that is 0 or 1 throughout a data set counts as those two levels.
        """
        used = np.ones((1, 1), bool) if weights is None else weights > 0
        levels = dict(self.levels)
        eligible = dict.fromkeys(levels, np.ones(1, bool))
        for variable, value in values.items():
            if variable not in levels and not value.rank:
                eligible[variable] = ((value.array == 0) | (value.array == 1) | ~used).all(axis=1)
                levels |= {variable: np.arange(2.0)} if eligible[variable].any() else {}
        lacking = np.zeros(1, bool)
        for term in self.formula.terms:
            if variables := [variable for variable in term if variable in levels]:
                applies = math.prod((eligible[variable] for variable in variables), start=np.ones(1, bool))
                needed = sum(
                    {v for v in other if v in self.levels} == {*variables} for other in self.formula.terms
                )
                for cell in itertools.product(*(levels[variable] for variable in variables)):
                    inside = [values[v].array == level for v, level in zip(variables, cell, strict=True)]
                    lacking = lacking | (
                        applies & (math.prod(inside, start=used).sum(axis=1) < max(needed, 1))
                    )
        return lacking


def _squeezed(name: str) -> str:
    return re.sub(r"\s", "", name).replace("**", "^")


def _level_name(level: np.generic) -> str:
    return str(level) if isinstance(level, np.str_) else f"{level:.12g}"


def column_of(expression: Expression, scope: Scope, *, text: bool = False, vector: bool = False) -> Value:
    """Evaluate something that a model needs for each row."""
    with at(expression.place):
        value = evaluate(expression.root, scope)
        if value.is_text and not text:
            sample = next((cell for cell in value.array.flat if cell), "")
            raise InputError(
                f"{expression.text} is text. Compare it to get 0 and 1, "
                f'as in I({expression.text} == "{sample}")'
            )
        if value.rank > (vector and (value.column or scope.observed is not None)):
            raise InputError(
                f"{expression.text} is a vector. Make it a column under fixed, or pick an element"
            )
        return value


def ordered_column(expression: Expression, scope: Scope) -> Value:
    """A column of which only the order matters. An ordered factor becomes its levels' positions, from 0."""
    value = column_of(expression, scope, text=True)
    if isinstance(kind := value.kind, Categories) and kind.ordered:
        positions = sum((k * (value.array == level) for k, level in enumerate(kind.levels)), 0.0)
        return with_missing(positions, value.column, value.missing)
    if value.is_text:
        raise InputError(
            f"{expression.place}: {expression.text} is text, which has no order. Give it as numbers, or as "
            "an ordered factor: R's ordered(), or pandas' Categorical(..., ordered=True)"
        )
    return value


def variables_of(formula: Formula, scope: Scope) -> dict[Variable, Value]:
    return {v: column_of(v.expression, scope, text=True, vector=not v.categorical) for v in formula.variables}


def levels_of(expression: Expression, value: Value, batch: Batch) -> Array:
    """The categories of a column, the reference first.

    A coefficient must mean the same in every replicate. So the categories of a redrawn column are those it
    was drawn among, or else those of the scenario's first block; any other comes after them.
    """
    root = expression.root
    if isinstance(root, Name) and root.name in batch.levels:
        return np.arange(float(batch.levels[root.name]))
    found = value.levels()
    if batch.pilot is None or not batch.redrawn & set(names(expression)):
        return found
    first = column_of(expression, batch.pilot().scope, text=True).levels()
    return np.concatenate([first, found[~np.isin(found, first)]]) if len(first) else found


def lay_out(
    formula: Formula,
    values: Mapping[Variable, Value],
    batch: Batch,
    settled: Mapping[Variable, Array] | None = None,
) -> Layout:
    """Lay out the columns, alike for every data set. `settled` are levels found before."""
    levels = {}
    for variable, value in values.items():
        if settled and variable in settled:
            levels[variable] = settled[variable]
        elif variable.logical:
            levels[variable] = np.arange(2.0)
        elif variable.categorical or value.is_categorical:
            levels[variable] = levels_of(variable.expression, value, batch)
    logical = frozenset(v for v, value in values.items() if v.logical or _is_logical(v, value, levels))
    counts = dict.fromkeys(logical, 2) | {variable: len(each) for variable, each in levels.items()}
    widths = {variable: value.array.shape[2] for variable, value in values.items() if value.rank}
    return Layout(formula, tuple(columns_of(formula, counts, widths)), levels, logical, widths)


def _is_logical(variable: Variable, value: Value, levels: Mapping[Variable, Array]) -> bool:
    return value.kind is bool and not value.rank and variable not in levels
