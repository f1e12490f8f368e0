"""A design that is stacked into a matrix only if something needs that, which the kernels do not."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simstudy.arrays import Array, Index, pick
from simstudy.numerics.compiled import is_long_run, kernel
from simstudy.numerics.normal_equations import WIDEST, add_up, normal_equations, own, packed, scratch

_BLOCKS = (
    8  # the most columns that go unstacked. Fewer are padded, so that one compilation serves every width
)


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
        if size == 1 or "matrix" in vars(self):
            return pick(self.matrix, index)
        count = len(range(size)[index] if isinstance(index, slice) else index)
        return Columns(tuple(pick(part, index) for part in self.parts), (count, width, rows))


def blocks_of(x: Columns | Array, rows: int) -> tuple[Array, ...]:
    """A design as (B|1, k, n) blocks of its columns, for `stack`."""
    if isinstance(x, Columns):
        blocks = [part[:, None] for part in x.parts] if len(x.parts) <= _BLOCKS else [x.matrix]
    else:
        blocks = [x]
    padding = packed(np.empty((1, 0, rows)), rows)
    return *(packed(each, rows) for each in blocks), *[padding] * (_BLOCKS - len(blocks))


@kernel(borrows=True)
def stack(blocks: tuple[Array, ...], replicate: int, x: Array) -> None:
    """Copy one data set's columns into the (k, n) `x`, which then stays in the processor's cache."""
    column = position = 0
    while column < len(x):
        block = blocks[position][min(replicate, len(blocks[position]) - 1)]
        for j in range(len(block)):
            source, target = block[j], x[column + j]
            for i in range(len(source)):
                target[i] = source[i]
        column, position = column + len(block), position + 1


def sums_of_products(x: Columns | Array, weights: Array | None, y: Array) -> tuple[Array, Array, Array]:
    """XᵀWX, XᵀWy and yᵀWy. A long run reads the rows only once."""
    size, width, rows = x.shape
    if size < max(len(y), 1 if weights is None else len(weights)) or width > WIDEST or not is_long_run():
        weighted = y if weights is None else y * weights
        matrix = x.matrix if isinstance(x, Columns) else x
        return *normal_equations(matrix, weights, weighted), np.vecdot(weighted, y)
    found = np.empty((size, width, width)), np.empty((size, width)), np.empty(size)
    _stack_and_add_up(
        blocks_of(x, rows), packed(1 if weights is None else weights, rows), packed(y, rows), *found
    )
    return found


@kernel(reorder=True)
def _stack_and_add_up(
    blocks: tuple[Array, ...], weights: Array, y: Array, products: Array, sums: Array, squares: Array
) -> None:
    x, weighted = scratch(sums.shape[1], y.shape[1]), scratch(1, y.shape[1])[0]
    for b in range(len(sums)):
        stack(blocks, b, x)
        own_y, own_weights, total = own(y, b), own(weights, b), 0.0
        for i in range(len(weighted)):
            weighted[i] = own_y[i] * own_weights[i]
            total += weighted[i] * own_y[i]
        add_up(x, own_weights, weighted, products[b], sums[b])
        squares[b] = total
