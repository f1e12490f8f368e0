"""Rows in groups: by the values of some columns, or by the right-hand side of a formula."""

import numpy as np

from simstudy import limits
from simstudy.arrays import Array, numbered
from simstudy.design.frame import ModelFrame
from simstudy.errors import InputError
from simstudy.expressions import Value


def numbered_groups(frame: ModelFrame, values: list[Value]) -> Array:
    """(B|1, n): each combination of the values that occurs in a data set's complete rows, numbered from 0."""
    rows = frame.batch.rows
    numbers = [_numbered(frame.filled(value.array), rows) for value in values]
    combined = numbers.pop(0) if numbers else np.zeros((1, rows), np.intp)
    for each in numbers:
        combined = numbered(combined * rows + each, rows)
    return combined


def _numbered(values: Array, rows: int) -> Array:
    """Two values, which is the usual case, need no sorting."""
    if values.dtype.kind == "f" and values.shape[1] == rows:
        lowest = values == values.min(axis=1, keepdims=True)
        if (lowest | (values == values.max(axis=1, keepdims=True))).all():
            return np.asarray(~lowest, np.intp)
    return numbered(values, rows)


def formula_groups(frame: ModelFrame) -> Array:
    """The groups of the frame's one formula. Every variable counts as categories, even a number."""
    (formula,), (variables,) = frame.formulas.values(), frame.variables.values()
    if vector := next((variable for variable, value in variables.items() if value.rank), None):
        raise InputError(f"{formula.place}: {vector.label} has several columns, so it cannot name groups")
    groups = numbered_groups(frame, list(variables.values()))
    if groups.max() >= limits.COEFFICIENTS:
        raise InputError(
            f"{formula.place}: at most {limits.COEFFICIENTS:,} groups can be compared. "
            "Is a continuous column being treated as categories?"
        )
    return groups
