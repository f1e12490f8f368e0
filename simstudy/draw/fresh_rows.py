"""Test data: fresh rows for each replicate, from streams of their own."""

from dataclasses import replace

import numpy as np

from simstudy.draw.batch import Batch, HeldOut
from simstudy.draw.datasets import draw
from simstudy.draw.seeds import Block
from simstudy.errors import InputError
from simstudy.keys import key
from simstudy.plan.mechanism import Mechanism, draws_in

_TILE_VALUES = 200_000  # replicates times test rows that are drawn together. The streams depend on it
_HELD_VALUES = 8_000_000  # a block's first tiles are kept, so that its methods share the drawing


def with_test_rows(scenario: Mechanism, batch: Batch) -> Batch:
    """A block's batch, with test rows that are drawn when a method asks for them."""
    if scenario.test_rows is None:
        return batch
    tiles = _Tiles(scenario, batch, scenario.test_rows)
    return replace(batch, test=HeldOut(tiles, tiles.size, np.arange(batch.size)))


def for_test_rows(scenario: Mechanism, rows: int) -> Mechanism:
    """The scenario that draws so many test rows."""
    keys = {name: key("test rows", each, rows) for name, each in scenario.keys.items()}
    return replace(scenario, rows=rows, values={**scenario.values, "n": rows}, keys=keys)


class _Tiles:
    """Called with a number, this gives the test rows of that run of `size` replicates."""

    def __init__(self, scenario: Mechanism, training: Batch, rows: int) -> None:
        self.size, self._training = max(_TILE_VALUES // rows, 1), training
        self._mechanism = for_test_rows(scenario, rows)
        self._held: dict[int, Batch] = {}

    def __call__(self, number: int) -> Batch:
        if number not in self._held:
            tile = self._draw(number)
            if len(self._held) * sum(value.array.size for value in tile.columns.values()) > _HELD_VALUES:
                self._held.popitem()
            self._held[number] = tile
        return self._held[number]

    def _draw(self, number: int) -> Batch:
        training = self._training.take(slice(number * self.size, (number + 1) * self.size))
        process = self._mechanism.process
        written = {**process.fixed, **process.data}
        single = {name: value for name, value in training.columns.items() if not value.column}
        shared = {
            name: value for name, value in single.items() if name in written and draws_in(written[name])
        }
        test = draw(self._mechanism, Block(training.start, training.start + training.size), shared=shared)
        for name in single.keys() - written.keys():
            if process.function and (single[name].array != test.columns[name].array).any():
                raise InputError(
                    f"{process.function.place}: {process.function.label} returns one {name} for a data set, "
                    "and another for its test rows, which may then be of another population. Let it return "
                    f"columns only, and make {name} and what depends on it below the function"
                )
        return test
