"""Groups of rows, as `per=` and `cluster()` name them, and statistics within them."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from simstudy.arrays import Array, numbered
from simstudy.errors import InputError
from simstudy.expressions.nodes import Call, Expression, Node, names
from simstudy.expressions.values import Value, any_missing, numbers_only, with_missing


def interaction(*columns: Value) -> Value:
    """Numbers, from 0, for the combinations of the columns' values that each data set has."""
    if any(column.rank or not isinstance(column.array, np.ndarray) for column in columns):
        raise InputError("interaction combines columns, not vectors or what is fitted")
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


def by_group(
    name: str,
    statistic: Callable[..., Value],
    columns: Sequence[Value],
    options: Sequence[Value],
    groups: Value,
    weights: Array | None,
) -> Value:
    """A column that holds each row's group's statistic. Each group is handed over as a data set of its own.

    It is missing where the group is, and where the group has too few rows to give one.
    """
    numbers_only(f"{name} with per", *columns)
    if any(each.rank for each in (*columns, *options)) or any(each.array.size > 1 for each in options):
        raise InputError(f"{name} with per takes columns of numbers, and gives one number for each group")
    weights = np.ones((1, 1)) if weights is None else weights
    shape = np.broadcast_shapes(weights.shape, *(each.array.shape for each in (*columns, groups)))

    def cells(array: Array | None, index: Array) -> Array:
        return np.broadcast_to(False if array is None else array, shape).ravel()[index]

    found, lacking = np.empty(shape), np.empty(shape, bool)
    for index, present in _members(np.broadcast_to(numbered(groups.array, shape[1]), shape)):
        parts = [Value(cells(each.array, index), True, cells(each.missing, index)) for each in columns]
        used = cells(weights, index) * present
        result = statistic(*parts, *options, used)
        skipped = (used == 0) | cells(any_missing(columns), index)
        failed = (np.isnan([part.array for part in parts]) & ~skipped).any(axis=(0, 2))
        undefined = np.isnan(result.array) & ~failed[:, None]
        for whole, part in ((found, result.array), (lacking, undefined)):
            whole.flat[index[present]] = np.broadcast_to(part, index.shape)[present]
    lacking |= False if groups.missing is None else groups.missing
    return with_missing(found, True, lacking if lacking.any() else None)


def _members(numbers: Array) -> Iterator[tuple[Array, Array]]:
    """Each group's rows as a row of flat indices, and which of those are not padding.

    Groups of like size come together, so that padding never takes more than half.
    """
    labels = (numbers + numbers.shape[1] * np.arange(len(numbers))[:, None]).ravel()
    order, sizes = np.argsort(labels, kind="stable"), np.bincount(labels)
    sizes = sizes[sizes > 0]
    starts, classes = sizes.cumsum() - sizes, np.ceil(np.log2(sizes))
    for each in np.unique(classes):
        start, size = starts[classes == each, None], sizes[classes == each, None]
        within = np.arange(size.max())
        yield order[start + np.minimum(within, size - 1)], within < size
