"""A batch of data sets: what drawing hands to fitting."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from simstudy.arrays import Index
from simstudy.expressions import Scope, Value


@dataclass(frozen=True)
class Batch:
    """`size` data sets of `rows` rows, the first of which is replicate `start`, counting from 0.

    `columns` are the data, and `values` the factors and constants. `redrawn` names the columns that differ
    from one replicate to the next. Of those, `superpopulation` names the ones drawn once a replicate without
    looking at its rows. `levels` gives the number of categories of the columns drawn as categories.
    """

    size: int
    rows: int
    columns: Mapping[str, Value]
    values: Mapping[str, Value] = field(default_factory=dict)
    start: int = 0
    redrawn: frozenset[str] = frozenset()
    superpopulation: frozenset[str] = frozenset()
    levels: Mapping[str, int] = field(default_factory=dict)

    @property
    def scope(self) -> Scope:
        return Scope({**self.values, **self.columns})

    def take(self, index: Index) -> "Batch":
        """Some of the data sets. A slice keeps their numbering."""
        chosen = range(self.size)[index] if isinstance(index, slice) else index
        columns = {name: value.take(index) for name, value in self.columns.items()}
        return replace(self, size=len(chosen), columns=columns, start=self.start + int(chosen[0]))
