"""A batch of data sets: what drawing hands to fitting."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np

from simstudy.arrays import Array, Index
from simstudy.expressions import Call, Scope, Value
from simstudy.expressions.values import with_missing


@dataclass(frozen=True)
class HeldOut:
    """The test rows of the replicates at some `positions` of a block. They can far outnumber the data's, so
    they are drawn only when read, by `tiles` of `size` replicates."""

    tiles: Callable[[int], "Batch"]
    size: int
    positions: Array

    def take(self, index: Index) -> "HeldOut":
        return replace(self, positions=self.positions[index])

    def batch(self) -> "Batch":
        """The positions must lie in one tile, as `apply_method` sees to."""
        (tile,) = np.unique(self.positions // self.size).tolist()
        return self.tiles(tile).take(self.positions % self.size)


@dataclass(frozen=True)
class Batch:
    """`size` data sets of `rows` rows, the first of which is replicate `start`, counting from 0.

    `columns` are the data, and `values` the factors and constants, which `given` has as they were written.
    `redrawn` names the columns that differ from one replicate to the next. Of those, `superpopulation` names
    the ones drawn once a replicate without looking at its rows. `levels` gives the number of categories of
    the columns drawn as categories. `whole` names those that can hold only whole numbers, none missing.

    Data sets may have different `lengths` (B,); the rows past a data set's length are missing in every
    column. `notes` (B,) holds a user's function's warnings, and any other remark on a data set.

    `pilot` gives the scenario's first block, which settles what must be alike in all its blocks. `reduce` is
    called for any average of the rows, as in a `Scope`.
    """

    size: int
    rows: int
    columns: Mapping[str, Value]
    values: Mapping[str, Value] = field(default_factory=dict)
    start: int = 0
    redrawn: frozenset[str] = frozenset()
    superpopulation: frozenset[str] = frozenset()
    levels: Mapping[str, int] = field(default_factory=dict)
    whole: frozenset[str] = frozenset()
    lengths: Array | None = None
    notes: Array | None = None
    given: Mapping[str, Any] = field(default_factory=dict)
    pilot: Callable[[], "Batch"] | None = field(default=None, repr=False, compare=False)
    test: HeldOut | None = field(default=None, repr=False, compare=False)
    reduce: Callable[[Call, Scope], Value] | None = field(default=None, repr=False, compare=False)

    @property
    def padding(self) -> Array | None:
        """The rows past each data set's length, (B, n)."""
        return None if self.lengths is None else np.arange(self.rows) >= self.lengths[:, None]

    @property
    def scope(self) -> Scope:
        padding, test = self.padding, self.test
        weights = None if padding is None else 1.0 - padding
        tested = (lambda: test.batch().scope) if test else None
        return Scope({**self.values, **self.columns}, weights, reduce=self.reduce, test=tested)

    def take(self, index: Index) -> "Batch":
        """Some of the data sets. A slice keeps their numbering."""
        chosen = range(self.size)[index] if isinstance(index, slice) else index
        columns = {name: value.take(index) for name, value in self.columns.items()}
        values = {name: value.take(index) for name, value in self.values.items()}
        lengths, notes = (None if each is None else each[index] for each in (self.lengths, self.notes))
        start = self.start + int(chosen[0])
        return replace(
            self,
            size=len(chosen),
            columns=columns,
            values=values,
            start=start,
            lengths=lengths,
            notes=notes,
            test=self.test and self.test.take(index),
        )

    def with_rows(self, sets: Array, rows: Array, lengths: Array) -> "Batch":
        """A data set for each of `sets`, made of its `rows` (R|1, m), of which `lengths` (R|1,) count."""
        ragged = bool((lengths < rows.shape[1]).any())
        padding = np.arange(rows.shape[1]) >= lengths[:, None] if ragged else None

        cells = cache(lambda: sets[:, None] * self.rows + rows)

        def gathered(array: Array) -> Array:
            array = np.broadcast_to(array, (len(array), self.rows, *array.shape[2:]))
            if len(array) == 1:
                return np.asarray(array[0].take(rows, axis=0))
            return np.asarray(array.reshape(-1, *array.shape[2:]).take(cells(), axis=0))

        def moved(value: Value) -> Value:
            if not value.column:
                return value.take(sets)
            missing = None if value.missing is None else gathered(value.missing)
            if padding is None:
                return replace(value, array=gathered(value.array), missing=missing)
            blanked = with_missing(
                gathered(value.array), True, padding if missing is None else missing | padding
            )
            return replace(blanked, kind=value.kind)

        return replace(
            self,
            size=len(sets),
            rows=rows.shape[1],
            columns={name: moved(value) for name, value in self.columns.items()},
            values={name: value.take(sets) for name, value in self.values.items()},
            lengths=np.broadcast_to(lengths, len(sets)) if ragged else None,
            notes=None,
            test=self.test and self.test.take(sets),
        )
