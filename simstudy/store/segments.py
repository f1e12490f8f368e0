"""The unit in which work is stored and found again."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")

SEGMENT_ROWS = 50  # as many rows as take the memory of a segment's objects
GROUP_ROWS = 16_384  # a row group costs as much time as 5,000 rows, so small segments share one of this size
PIECE_ROWS = 250_000  # about as many rows as are held in memory to write one file


@dataclass(frozen=True)
class Segment:
    """One method's rows for replicates start to stop − 1 (from 0) of one scenario.

    `key` hashes everything that the numbers depend on. Rows run through the replicates of each of the
    `estimands` in turn. The replicates in `lost` have rows that tell of a crash or a timeout, and a later
    run tries them again.
    """

    key: str
    scenario: int
    method: str
    estimands: tuple[str, ...]
    start: int
    stop: int
    lost: tuple[int, ...] = ()

    @property
    def size(self) -> int:
        return self.stop - self.start

    @property
    def span(self) -> range:
        return range(self.start, self.stop)

    @property
    def rows(self) -> int:
        return self.size * len(self.estimands)


def weight(segments: Iterable[Segment]) -> int:
    """The memory that writing them takes, in rows."""
    return sum(SEGMENT_ROWS + segment.rows for segment in segments)


def batches(items: Iterable[T], size_of: Callable[[T], int], most: int) -> Iterator[list[T]]:
    """Neighbours whose sizes add up to at most `most`. One that is larger goes alone."""
    batch: list[T] = []
    total = 0
    for item in items:
        if batch and total + size_of(item) > most:
            yield batch
            batch, total = [], 0
        batch.append(item)
        if (total := total + size_of(item)) >= most:  # now, while it is in the processor's cache
            yield batch
            batch, total = [], 0
    if batch:
        yield batch
