"""Groups of rows, as `per=` and `cluster()` name them."""

import numpy as np

from simstudy.arrays import numbered
from simstudy.errors import InputError
from simstudy.expressions.nodes import Call, Expression, Node, names
from simstudy.expressions.values import Value, any_missing, with_missing


def interaction(*columns: Value) -> Value:
    """Numbers, from 0, for the combinations of the columns' values that each data set has."""
    if any(column.rank for column in columns):
        raise InputError("interaction combines columns, not vectors")
    rows = max(column.array.shape[1] for column in columns)
    combined = np.zeros((1, rows), np.intp)
    for column in columns:
        combined = numbered(combined * rows + numbered(column.array, rows), rows)
    return with_missing(combined.astype(float), any(each.column for each in columns), any_missing(columns))


def refuse_arithmetic(node: Node, columns: set[str]) -> None:
    """A sum or a product of two columns would merge groups, such as 2*3 and 3*2, that are meant apart."""
    if isinstance(node, Call) and node.function in ("+", "*", "/"):
        sides = [found for side in node.arguments if (found := columns.intersection(names(Expression(side))))]
        if len(sides) > 1:
            both = ":".join(min(side) for side in sides)
            raise InputError(f"arithmetic on columns can merge groups. For their combinations, write {both}")
