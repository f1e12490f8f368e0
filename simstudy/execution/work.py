"""What a worker does: draw some replicates, fit some methods, and hand back a piece."""

import errno
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from simstudy.arrays import Array, pick
from simstudy.draw.seeds import Block, blocks
from simstudy.draw.ziggurat import in_run_of
from simstudy.errors import Names, RunError, UnforeseenNames
from simstudy.execution import sandbox
from simstudy.execution.block import DrawnBlock, one_thread
from simstudy.execution.sandboxed_block import SandboxedBlock
from simstudy.execution.tasks import Done, Task, Unit
from simstudy.memory import keep_freed_memory
from simstudy.outcome import Outcome, Status
from simstudy.store.pieces import encode
from simstudy.store.row_groups import Fitted, row_groups
from simstudy.store.segments import Segment
from simstudy.study.versions import differences, versions
from simstudy.usercode.function import inputs_used

_STARVED = re.compile(
    rf"the process died|MemoryError\b|OSError: \[Errno ({errno.ENOMEM}|{errno.ENOSPC}|{errno.EDQUOT})]"
)
_SEGMENT_ROWS = 50_000  # few enough to be encoded while they are in the processor's cache
_BLOCK_EDGE = 10_000  # every multiple of this is the edge of a block
_BlockKind = type[DrawnBlock | SandboxedBlock]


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


def _work(task: Task, kind: _BlockKind) -> Done:
    keep_freed_memory()
    clock, reached = _Clock(task.seconds), []
    unforeseen: dict[str, Names] = {}

    def parts() -> Iterator[Fitted]:
        for unit in task.units:
            reached.append(unit.start)
            widest = max(len(unit.scenario.methods[name].estimands) for name in unit.keys)
            step = _BLOCK_EDGE * max(_SEGMENT_ROWS // _BLOCK_EDGE // max(widest, 1), 1)
            while reached[-1] < unit.stop:
                stop = min((reached[-1] // step + 1) * step, unit.stop)
                results = _Results(replace(unit, start=reached[-1], stop=stop), unforeseen)
                reached[-1] = results.simulate(kind, clock)
                yield from results.up_to(reached[-1])
                if reached[-1] < stop or clock.late:
                    return

    with one_thread(), in_run_of(task.rows_in_run):  # once, for all the blocks
        piece = encode(row_groups(parts()))
    return Done(task.number, piece, reached, time.perf_counter() - clock.start, clock.setup, unforeseen)


class _Results:
    """A unit's results, gathered block by block."""

    def __init__(self, unit: Unit, unforeseen: dict[str, Names]) -> None:
        self.unit, self.grains, self.unforeseen = unit, unit.grains, unforeseen
        self.outcomes: dict[str, list[Outcome]] = {name: [] for name in unit.keys}
        self.truths: dict[str, Array] = {name: np.empty(unit.size) for name in unit.scenario.estimands}
        self.reached = dict.fromkeys(unit.keys, unit.start)
        self.lost: dict[str, set[int]] = {name: set() for name in unit.keys}

    def simulate(self, kind: _BlockKind, clock: _Clock) -> int:
        """Gives the replicate that every method has reached, which is the unit's end if there was time."""
        for block in blocks(self.unit.scenario, self.unit.start, self.unit.stop):
            self._add_block(block, kind, clock)
            if min(self.reached.values()) < block.stop or clock.late:
                break
        return min(self.reached.values())

    def _add_block(self, block: Block, kind: _BlockKind, clock: _Clock) -> None:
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
                        self.outcomes[name].append(
                            drawn.fit(name, range(first - block.start, last - block.start))
                        )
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

    def up_to(self, stop: int) -> Iterator[Fitted]:
        unit, size = self.unit, stop - self.unit.start
        truths = {name: values[:size] for name, values in self.truths.items()}
        for name, key in unit.keys.items():
            estimands = unit.scenario.methods[name].estimands
            if key in self.unforeseen:
                outcome, gone = Outcome.empty(estimands, size), set(range(unit.start, stop))
                outcome.fail(slice(None), Status.ERROR, "to be computed again")
            else:
                outcome = _joined(self.outcomes[name], size)
                gone = self.lost[name].union(unit.start + each for each in _starved(outcome))
            lost = tuple(sorted(replicate for replicate in gone if replicate < stop))
            segment = Segment(key, unit.scenario.number, name, tuple(estimands), unit.start, stop, lost)
            yield Fitted(segment, outcome, truths)


def _joined(outcomes: Sequence[Outcome], size: int) -> Outcome:
    """The first `size` of their replicates, end to end."""
    if outcomes[0].size == size:
        return outcomes[0]
    whole, start = Outcome.empty(outcomes[0].estimands, sum(each.size for each in outcomes)), 0
    for each in outcomes:
        whole.put(slice(start, start := start + each.size), each)
    return whole.take(slice(size))


def _starved(outcome: Outcome) -> list[int]:
    """The places of the fits that ran out of memory or disk, which says nothing of their data."""
    codes = [code for code, text in enumerate(outcome.texts) if _STARVED.search(text)]
    return np.flatnonzero(np.isin(outcome.message, codes).any(axis=0)).tolist() if codes else []
