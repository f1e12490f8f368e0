"""Replicates as arrays: what measures and figures read."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from simstudy.arrays import Array
from simstudy.outcome import RESULTS

Cell = tuple[str, str]  # a method and an estimand
MEASURED = ("truth", *RESULTS, "status")
# Chunks are counted from the first replicate, so that the last bits never depend on how a run was cut up.
CHUNK = 32_768
CHUNK_ROWS = 8 * CHUNK  # of all cells together: 20 MB
ABSENT = 127  # in place of a status, for a replicate that a cell does not have


@dataclass(frozen=True)
class Rows:
    """One method's results for one estimand in one scenario, in the order of the replicates.

    `columns` are named as in the Parquet files. `status` holds the codes of `Status`, and a count that
    is missing is NaN.
    """

    columns: Mapping[str, Array]

    @classmethod
    def joined(cls, parts: Sequence["Rows"]) -> "Rows":
        """A copy of them, end to end."""
        return cls(
            {name: np.concatenate([each.columns[name] for each in parts]) for name in parts[0].columns}
        )

    def __getitem__(self, name: str) -> Array:
        return self.columns[name]

    def __len__(self) -> int:
        return len(self.columns["status"])

    def take(self, index: Array | slice) -> "Rows":
        return Rows({name: values[index] for name, values in self.columns.items()})


Chunk = Mapping[Cell, Rows]  # the same replicates of every cell


def chunk_size(cells: int) -> int:
    """The replicates in a chunk of so many cells."""
    return min(CHUNK, max(CHUNK_ROWS // max(cells, 1), 1024))


@dataclass(frozen=True)
class Replicates:
    """One scenario's `size` replicates. Each call of `chunks` reads them afresh, `chunk_size` at a time.

    `values` are its factors and constants. `likelihoods` says what each method's log-likelihood is of.
    """

    cells: Sequence[Cell]
    size: int
    chunks: Callable[[], Iterator[Chunk]]
    values: Mapping[str, Any] = field(default_factory=dict)
    likelihoods: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, cells: Chunk, **about: Any) -> "Replicates":
        """From rows that are in memory, equally many for each cell."""
        size, step = max(map(len, cells.values()), default=0), chunk_size(len(cells))

        def chunks() -> Iterator[Chunk]:
            for start in range(0, size, step):
                yield {cell: rows.take(slice(start, start + step)) for cell, rows in cells.items()}

        return cls(list(cells), size, chunks, **about)
