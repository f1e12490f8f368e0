"""What a worker does: draw some replicates, fit some methods, and hand back a piece."""

import errno
import math
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
import pyarrow as pa

from simstudy.arrays import pick
from simstudy.draw.seeds import Block, block_size, blocks
from simstudy.errors import Names, RunError, UnforeseenNames
from simstudy.execution import sandbox
from simstudy.execution.block import DrawnBlock, one_thread
from simstudy.execution.sandboxed_block import SandboxedBlock
from simstudy.outcome import Outcome, Status
from simstudy.store import pieces
from simstudy.study.plan import Scenario
from simstudy.study.versions import differences, versions
from simstudy.usercode.function import inputs_used

_STARVED = re.compile(
    rf"the process died|MemoryError\b|OSError: \[Errno ({errno.ENOMEM}|{errno.ENOSPC}|{errno.EDQUOT})]"
)
_SEGMENT_REPLICATES = 50_000  # few enough to be encoded while they are in the processor's cache


@dataclass(frozen=True)
class Unit:
    """Replicates start to stop − 1 (from 0) of one scenario, for the methods that have content `keys`."""

    scenario: Scenario
    keys: Mapping[str, str]
    start: int
    stop: int

    @property
    def size(self) -> int:
        return self.stop - self.start

    @property
    def grains(self) -> dict[str, int]:
        """How many replicates each method fits together, counting from the start of a block."""
        scenario, whole = self.scenario, block_size(self.scenario)
        return {
            name: min(scenario.methods[name].procedure.grain(scenario.rows or 100) or whole, whole)
            for name in self.keys
        }

    def edge_before(self, replicate: int) -> int:
        """The last place, up to this replicate, at which the unit can be cut without wasting fits."""
        if replicate >= self.stop:
            return self.stop
        first = next(blocks(self.scenario, replicate, replicate + 1)).start
        return max(self.start, replicate - (replicate - first) % min(self.grains.values()))

    def edge_after(self, replicate: int) -> int:
        block, finest = next(blocks(self.scenario, replicate, replicate + 1)), min(self.grains.values())
        return min(replicate - (replicate - block.start) % finest + finest, block.stop, self.stop)

    def split(self, at: int) -> tuple["Unit", "Unit"]:
        return replace(self, stop=at), replace(self, start=at)


@dataclass(frozen=True)
class Task:
    """Units to work through for at most about `seconds`. `session` is the run's token for the sandbox.

    An `isolated` task runs in the sandbox, whatever its code. `versions` are those that the worker must have.
    """

    number: int
    units: Sequence[Unit]
    seconds: float = math.inf
    session: str = ""
    isolated: bool = False
    versions: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Done:
    """`reached` is where the work stopped in each unit begun. `setup` is the longest time spent on a block
    before its first replicate, which would be spent again if the block were divided.

    `used` has the inputs of users' functions, by the key of their code. `unforeseen` has, by the key of the
    work, the names that they returned and that have no rows.
    """

    number: int
    piece: bytes
    reached: Sequence[int]
    seconds: float
    setup: float
    unforeseen: Mapping[str, Names]
    used: Mapping[str, set[str]] = field(default_factory=dict)


def perform(task: Task) -> Done:
    if unlike := differences(task.versions, versions()):
        raise RunError(f"a worker has other versions than the run, which has {'; '.join(unlike)}")
    sandbox.join(task.session)
    done = _perform(task)
    if any(unit.scenario.runs_user_code for unit in task.units):
        with suppress(sandbox.Lost):
            return replace(done, used=sandbox.call(inputs_used))
    return done


def _perform(task: Task) -> Done:
    if not any(unit.scenario.methods[name].has_timeout for unit in task.units for name in unit.keys):
        if not task.isolated and not any(unit.scenario.runs_user_code for unit in task.units):
            return _work(task, DrawnBlock)
        with suppress(sandbox.Lost):  # then again, slowly enough to see which fit it was
            return sandbox.call(_work, task, DrawnBlock)
    return _work(task, SandboxedBlock)


@cache
def _keep_freed_memory() -> None:
    # After freeing one large array, glibc stops handing NumPy's temporaries back to the system.
    np.empty(30 * 2**20, np.uint8)


class _Clock:
    """A task's time."""

    def __init__(self, seconds: float) -> None:
        self.start = time.perf_counter()
        self.deadline, self.setup = self.start + seconds, 0.0

    @property
    def late(self) -> bool:
        return time.perf_counter() > self.deadline

    def stops(self, start: int, stop: int, size: float, setup: float) -> Iterator[int]:
        """Ever longer steps through a block while there is time, but enough to repay its `setup`."""
        self.setup = max(self.setup, setup)
        begun, reached = time.perf_counter(), start
        deadline = max(self.deadline, begun + 4 * setup)
        while size >= 1 and reached < stop:
            yield (reached := min(reached + int(size), stop))
            now = time.perf_counter()
            size = (reached - start) * min(10, (deadline - now) / max(now - begun, 1e-9))


def _work(task: Task, kind: type[DrawnBlock | SandboxedBlock]) -> Done:
    _keep_freed_memory()
    clock, reached = _Clock(task.seconds), []
    unforeseen: dict[str, Names] = {}

    def parts() -> Iterator[tuple[pieces.Segment, pa.Table]]:
        for unit in task.units:
            reached.append(unit.start)
            while reached[-1] < unit.stop:
                stop = min((reached[-1] // _SEGMENT_REPLICATES + 1) * _SEGMENT_REPLICATES, unit.stop)
                results = _Results(replace(unit, start=reached[-1], stop=stop), unforeseen)
                for segment, table in _simulate(results, kind, clock):
                    reached[-1] = segment.stop
                    yield segment, table
                if reached[-1] < stop or clock.late:
                    return

    with one_thread():  # once, for all the blocks
        piece = pieces.encode(parts())
    return Done(task.number, piece, reached, time.perf_counter() - clock.start, clock.setup, unforeseen)


class _Results:
    """A unit's results, filled in block by block."""

    def __init__(self, unit: Unit, unforeseen: dict[str, Names]) -> None:
        self.unforeseen = unforeseen
        self.unit, self.grains, methods = unit, unit.grains, unit.scenario.methods
        self.outcomes = {name: Outcome.empty(methods[name].estimands, unit.size) for name in unit.keys}
        self.truths = {name: np.empty(unit.size) for name in unit.scenario.estimands}
        self.reached = dict.fromkeys(unit.keys, unit.start)
        self.lost: dict[str, set[int]] = {name: set() for name in unit.keys}

    def add_block(self, block: Block, kind: type[DrawnBlock | SandboxedBlock], clock: _Clock) -> int:
        """Gives the replicate that every method has reached, which is the block's end if there was time."""
        unit, begun = self.unit, time.perf_counter()
        start, stop = max(unit.start, block.start), min(unit.stop, block.stop)
        drawn = kind(unit.scenario, block)
        for name, values in drawn.truths.items():
            kept = pick(values, slice(start - block.start, stop - block.start))
            self.truths[name][start - unit.start : stop - unit.start] = kept

        def advance(name: str, least: int) -> None:
            first, last = self.reached[name], min(least + (block.start - least) % self.grains[name], stop)
            if first < last:
                if unit.keys[name] not in self.unforeseen:
                    try:
                        outcome = drawn.fit(name, range(first - block.start, last - block.start))
                        self.outcomes[name].put(slice(first - unit.start, last - unit.start), outcome)
                    except UnforeseenNames as found:
                        self.unforeseen[unit.keys[name]] = found.names[name]
                self.reached[name] = last

        for name in (name for name in unit.keys if self.grains[name] > 1):
            advance(name, start + 1)
        setup, finest = time.perf_counter() - begun, min(self.grains.values())
        if (reached := min(self.reached.values())) < stop:
            for least in clock.stops(reached, stop, finest, setup):
                for name in unit.keys:
                    advance(name, least)
        for name, replicates in drawn.lost.items():
            self.lost[name] |= replicates
        return min(self.reached.values())

    def tables(self, stop: int) -> Iterator[tuple[pieces.Segment, pa.Table]]:
        unit, done = self.unit, slice(0, stop - self.unit.start)
        truths = {name: values[done] for name, values in self.truths.items()}
        for name, outcome in self.outcomes.items():
            gone = self.lost[name].union(unit.start + each for each in _starved(outcome))
            if unit.keys[name] in self.unforeseen:
                outcome.fail(done, Status.ERROR, "to be computed again")
                gone = set(range(unit.start, stop))
            lost = tuple(sorted(replicate for replicate in gone if replicate < stop))
            segment = pieces.Segment(
                unit.keys[name], unit.scenario.number, name, outcome.estimands, unit.start, stop, lost
            )
            yield segment, pieces.to_table(segment, outcome.take(done), truths)


def _starved(outcome: Outcome) -> list[int]:
    """The places of the fits that ran out of memory or disk, which says nothing of their data."""
    codes = [code for code, text in enumerate(outcome.texts) if _STARVED.search(text)]
    return np.flatnonzero(np.isin(outcome.message, codes).any(axis=0)).tolist() if codes else []


def _simulate(
    results: _Results, kind: type[DrawnBlock | SandboxedBlock], clock: _Clock
) -> Iterator[tuple[pieces.Segment, pa.Table]]:
    """Each method's rows for the unit, or for as much of it as there is time for."""
    unit = results.unit
    for block in blocks(unit.scenario, unit.start, unit.stop):
        if (stop := results.add_block(block, kind, clock)) < block.stop or clock.late:
            break
    return results.tables(stop)
