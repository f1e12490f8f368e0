"""A design that is stacked into a matrix only if something needs that, which least squares does not."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simstudy.arrays import Array, Index, pick
from simstudy.numerics.compiled import is_long_run, kernel
from simstudy.numerics.normal_equations import add_up, normal_equations, own, packed

_MOST_UNSTACKED = 8  # columns. Fewer are padded to this, so that one compilation serves every width


@dataclass(frozen=True)
class Columns:
    """The k `parts` of a (B|1, k, n) design, each (B|1, n|1)."""

    parts: tuple[Array, ...]
    shape: tuple[int, int, int]

    @cached_property
    def matrix(self) -> Array:
        x = np.empty(self.shape)
        for position, part in enumerate(self.parts):
            x[:, position] = part
        return x

    def take(self, index: Index) -> "Columns | Array":
        size, width, rows = self.shape
        if size == 1 or "matrix" in vars(self) or not isinstance(index, slice):
            return pick(self.matrix, index)
        return Columns(
            tuple(pick(part, index) for part in self.parts), (len(range(size)[index]), width, rows)
        )


def normal_equations_of(x: Columns | Array, weights: Array | None, values: Array) -> tuple[Array, Array]:
    """As `normal_equations`, to the last bit. A long run stacks one data set at a time, within the cache."""
    if not isinstance(x, Columns):
        return normal_equations(x, weights, values)
    size, width, rows = x.shape
    if (
        size == 1
        or width > _MOST_UNSTACKED
        or (weights is not None and weights.shape[1] == 1)
        or not is_long_run()
    ):
        return normal_equations(x.matrix, weights, values)
    parts = [packed(part, rows) for part in x.parts]
    padded = (*parts, *parts[:1] * (_MOST_UNSTACKED - width))
    products, sums = np.empty((size, width, width)), np.empty((size, width))
    _stack_and_add_up(
        padded, packed(1 if weights is None else weights, rows), packed(values, rows), products, sums
    )
    return products, sums


@kernel(reorder=True)
def _stack_and_add_up(
    parts: tuple[Array, ...], weights: Array, values: Array, products: Array, sums: Array
) -> None:
    x = np.empty((sums.shape[1], values.shape[1]))
    for b in range(len(sums)):
        for j in range(len(x)):
            part = own(parts[j], b)
            for i in range(len(part)):
                x[j, i] = part[i]
        add_up(x, own(weights, b), own(values, b), products[b], sums[b])
