"""What a worker does: draw some replicates, fit some methods, and hand back a piece."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from simstudy.arrays import Array, pick
from simstudy.draw.batch import Batch
from simstudy.draw.datasets import draw, targets, truths
from simstudy.draw.seeds import blocks, stream
from simstudy.fit.apply import apply_method
from simstudy.fit.builtin import Request
from simstudy.outcome import Outcome
from simstudy.store import pieces
from simstudy.study.plan import Scenario


@dataclass(frozen=True)
class Unit:
    """Replicates start to stop − 1 (from 0) of one scenario, for the methods that `keys` gives a content key."""

    scenario: Scenario
    keys: Mapping[str, str]
    start: int
    stop: int


def request_for(scenario: Scenario, method: str, batch: Batch, wanted: range) -> Request:
    purpose = scenario.fingerprint(method)
    return Request(
        scenario.level, targets(scenario, batch), lambda r: stream(scenario.seed, purpose, r), wanted
    )


def simulate(
    scenario: Scenario, methods: Sequence[str], start: int, stop: int
) -> Iterator[tuple[slice, dict[str, Array], dict[str, Outcome]]]:
    """For each block: its place among replicates start to stop − 1, its truths, and each method's results."""
    for block in blocks(scenario, start, stop):
        first, last = max(start, block.start), min(stop, block.stop)
        wanted = range(first - block.start, last - block.start)
        kept = slice(wanted.start, wanted.stop)
        batch = draw(scenario, block)
        outcomes = {
            name: apply_method(
                scenario.methods[name], batch, request_for(scenario, name, batch, wanted)
            ).take(kept)
            for name in methods
        }
        true = {name: pick(values, kept) for name, values in truths(scenario, batch).items()}
        yield slice(first - start, last - start), true, outcomes


def do_work(units: Sequence[Unit]) -> bytes:
    parts = []
    for unit in units:
        scenario, size = unit.scenario, unit.stop - unit.start
        whole = {name: Outcome.empty(scenario.methods[name].estimands, size) for name in unit.keys}
        truth = {name: np.empty(size) for name in scenario.estimands}
        for place, true, outcomes in simulate(scenario, list(unit.keys), unit.start, unit.stop):
            for name, values in true.items():
                truth[name][place] = values
            for name, outcome in outcomes.items():
                whole[name].put(place, outcome)
        for name, outcome in whole.items():
            segment = pieces.Segment(
                unit.keys[name], scenario.number, name, outcome.estimands, unit.start, unit.stop
            )
            parts.append((segment, pieces.to_table(segment, outcome, truth)))
    return pieces.encode(parts)
