"""Random streams and blocks, laid out so that a replicate never depends on how the work is divided."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from simstudy.keys import Identity, key
from simstudy.plan.mechanism import Mechanism

_BLOCK_VALUES = 400_000  # replicates times rows
_BLOCK_SIZES = (10_000, 5_000, 2_000, 1_000, 500, 200, 100, 50, 20, 10, 5, 2)
# The first blocks are short, so that a small run draws and fits little that it does not keep.
_EARLY_EDGES = (100, 1_000, 2_000, 5_000)
_FUNCTION_EDGE = 20  # and shorter still where a user's function makes the data, since it may be slow


def stream(seed: int, *purpose: object) -> np.random.Generator:
    """An independent generator for each seed and purpose. The hash is always four 32-bit words."""
    digest = key(seed, *purpose)
    words = np.array(struct.unpack(">4I", bytes.fromhex(digest)), np.uint32)
    return np.random.Generator(np.random.SFC64(np.random.SeedSequence(words)))


@dataclass(frozen=True)
class Block:
    """Replicates start to stop − 1, counting from 0. They are always drawn together."""

    start: int
    stop: int

    @property
    def size(self) -> int:
        return self.stop - self.start

    @property
    def identity(self) -> Identity:
        return Identity("Block", start=self.start, stop=self.stop)


def block_size(scenario: Mechanism) -> int:
    """The size of a scenario's blocks, after the first few."""
    function = scenario.process.function
    largest = 100 if not scenario.rows or (function and not function.batched) else _BLOCK_SIZES[0]
    rows = scenario.rows or 1
    return next((size for size in _BLOCK_SIZES if size <= largest and size * rows <= _BLOCK_VALUES), 1)


def blocks(scenario: Mechanism, start: int, stop: int) -> Iterator[Block]:
    """The blocks that hold replicates start to stop − 1."""
    size = block_size(scenario)
    early = (_FUNCTION_EDGE, *_EARLY_EDGES) if scenario.process.function else _EARLY_EDGES
    edges = [0, *(edge for edge in early if edge < size), size]
    while start < stop:
        if start < size:
            block = Block(max(e for e in edges if e <= start), min(e for e in edges if e > start))
        else:
            block = Block(start // size * size, (start // size + 1) * size)
        yield block
        start = block.stop
