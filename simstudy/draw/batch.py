"""A batch of data sets: what drawing hands to fitting."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import or_
from typing import Any

import numpy as np

from simstudy.arrays import Array, Index
from simstudy.expressions import Scope, Value


@dataclass(frozen=True)
class Lineage:
    """What went into a redrawn column.

    `ancestors` are the names that it derives from, and `units` the columns for whose groups something in it
    was drawn with `per`. It is `serial` if something in it was drawn as a series down the rows.
    """

    ancestors: frozenset[str] = frozenset()
    units: frozenset[str] = frozenset()
    serial: bool = False

    def __or__(self, other: "Lineage") -> "Lineage":
        return Lineage(self.ancestors | other.ancestors, self.units | other.units, self.serial | other.serial)


@dataclass(frozen=True)
class Batch:
    """`size` data sets of `rows` rows, the first of which is replicate `start`, counting from 0.

    `columns` are the data, and `values` the factors and constants, which `given` has as they were written.
    `redrawn` names the columns that differ from one replicate to the next. Of those, `superpopulation` names
    the ones drawn once a replicate without looking at its rows. `levels` gives the number of categories of
    the columns drawn as categories. `whole` names those that can hold only whole numbers, none missing.

    A user's function may make data sets of different `lengths` (B,); the rows past a data set's length are
    missing in every column. `notes` (B,) holds its warnings, and any other remark on a data set.

    `pilot` gives the scenario's first block, which settles what must be alike in all its blocks.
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
    lineages: Mapping[str, Lineage] = field(default_factory=dict)
    pilot: Callable[[], "Batch"] | None = field(default=None, repr=False, compare=False)

    @property
    def padding(self) -> Array | None:
        """The rows past each data set's length, (B, n)."""
        return None if self.lengths is None else np.arange(self.rows) >= self.lengths[:, None]

    @property
    def scope(self) -> Scope:
        padding = self.padding
        return Scope({**self.values, **self.columns}, None if padding is None else 1.0 - padding)

    def lineage(self, names: Iterable[str]) -> Lineage:
        """That of something which is computed from these."""
        own = Lineage(frozenset(names))
        return reduce(or_, (self.lineages[name] for name in own.ancestors & self.lineages.keys()), own)

    def take(self, index: Index) -> "Batch":
        """Some of the data sets. A slice keeps their numbering."""
        chosen = range(self.size)[index] if isinstance(index, slice) else index
        columns = {name: value.take(index) for name, value in self.columns.items()}
        values = {name: value.take(index) for name, value in self.values.items()}
        lengths, notes = (None if each is None else each[index] for each in (self.lengths, self.notes))
        start = self.start + int(chosen[0])
        return replace(
            self, size=len(chosen), columns=columns, values=values, start=start, lengths=lengths, notes=notes
        )
