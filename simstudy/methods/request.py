"""What a method is asked for, beyond the data. It is never told the truth, or how the columns were made."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from simstudy.arrays import Array, Index, pick
from simstudy.draw.batch import Batch
from simstudy.errors import Names

Streams = Callable[[int], np.random.Generator]


@dataclass(frozen=True)
class Request:
    """`h0` has a (B|1,) value to test for any of the estimands.

    `streams` gives the method's own generator for a replicate's number, and `streams_of` those of another
    method of the study. Only the replicates at the positions `wanted` of the batch need results, which spares
    slow methods the rest. With `reraise`, an exception in a user's function is not caught. `through_steps`
    has the rows' (B, n) influences on each estimate by way of the fits of earlier steps. A function
    notes in `unforeseen` the names that it returned and has no rows for.
    """

    level: float
    h0: Mapping[str, Array]
    streams: Streams
    wanted: Sequence[int]
    reraise: bool = False
    streams_of: Callable[[str], Streams] | None = None
    through_steps: Mapping[str, Array] = field(default_factory=dict)
    unforeseen: Names | None = None

    def null_value(self, name: str, tests_zero: Collection[str]) -> Array | None:
        """The value that an estimand is tested against: its h0, or else 0 if it `tests_zero`."""
        return self.h0.get(name, np.zeros(1) if name in tests_zero else None)

    def take(self, index: Index) -> "Request":
        """For some of the batch's replicates. `wanted` is the caller's to renumber."""
        h0, through_steps = (
            {name: pick(values, index) for name, values in each.items()}
            for each in (self.h0, self.through_steps)
        )
        return replace(self, h0=h0, through_steps=through_steps)

    def for_copies(self, count: int, first: int = 0) -> "Request":
        """For `count` copies of each data set in turn, such as its resamples, numbered from `first`."""
        size = max(map(len, self.h0.values()), default=1)
        return self.take(np.repeat(np.arange(size), count)).with_streams(
            lambda streams: lambda copy: substream(streams(copy // count), 1, first + copy % count)
        )

    def with_streams(self, change: Callable[[Streams], Streams]) -> "Request":
        """With the same change to its own streams and to those of other methods."""
        others = self.streams_of
        return replace(
            self, streams=change(self.streams), streams_of=others and (lambda name: change(others(name)))
        )

    def tiles(self, size: int, tile: int) -> Iterator[Array]:
        """The positions of each tile that holds a wanted replicate.

        The tiles are whole, so that a result's last bits never depend on which others are wanted.
        """
        for start in sorted({position // tile * tile for position in self.wanted}):
            yield np.arange(start, min(start + tile, size))


def take_data_sets(batch: Batch, request: Request, chosen: Array) -> tuple[Batch, Request]:
    """Those at these positions, numbered from 0, each with the stream that it has in the whole batch."""
    numbers = (batch.start + chosen).tolist()
    asked = request.take(chosen).with_streams(lambda streams: lambda position: streams(numbers[position]))
    wanted = np.flatnonzero(np.isin(chosen, request.wanted)).tolist()
    return replace(batch.take(chosen), start=0), replace(asked, wanted=wanted)


def substream(rng: np.random.Generator, *purpose: int) -> np.random.Generator:
    """An independent generator that follows from the seed of `rng`, whatever has been drawn from that."""
    seed = rng.bit_generator.seed_seq
    assert isinstance(seed, np.random.SeedSequence)
    return np.random.Generator(
        np.random.SFC64(np.random.SeedSequence(seed.entropy, spawn_key=(*seed.spawn_key, *purpose)))
    )
