"""What a worker does: draw some replicates, fit some methods, and hand back a piece."""

import math
import os
import signal
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
import pyarrow as pa

from simstudy.arrays import pick
from simstudy.draw.seeds import Block, blocks
from simstudy.errors import RunError
from simstudy.outcome import Outcome
from simstudy.store import pieces
from simstudy.study.plan import Scenario
from simstudy.workflows import sandbox
from simstudy.workflows.bench import Bench, GuardedBench, has_timeout, one_at_a_time, runs_user_code
from simstudy.workflows.versions import differences, versions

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
    def divisible(self) -> bool:
        """Whether part of a block costs much less than all of it."""
        return any(one_at_a_time(self.scenario.methods[name]) for name in self.keys)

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
    before its first replicate, which would be spent again if the block were divided."""

    number: int
    piece: bytes
    reached: Sequence[int]
    seconds: float
    setup: float


def perform(task: Task) -> Done:
    if unlike := differences(task.versions, versions()):
        raise RunError(f"a worker has other versions than the run, which has {'; '.join(unlike)}")
    sandbox.join(task.session)
    if not any(has_timeout(unit.scenario.methods[name]) for unit in task.units for name in unit.keys):
        if not task.isolated and not any(runs_user_code(unit.scenario) for unit in task.units):
            return _work(task, Bench)
        with suppress(sandbox.Lost):  # then again, slowly enough to see which fit it was
            return sandbox.call(_work, task, Bench)
    return _work(task, GuardedBench)


def start_worker(parent: int, session: str) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it. A new `session` makes joblib start new workers."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.getppid() == parent:  # on Windows a launcher may stand between them
        threading.Thread(target=watch, daemon=True).start()


@cache
def _keep_freed_memory() -> None:
    # After freeing one large array, glibc stops handing NumPy's temporaries back to the system.
    np.empty(30 * 2**20, np.uint8)


class _Clock:
    """A task's time, and how many replicates to give a slow method before looking at it again."""

    def __init__(self, seconds: float) -> None:
        self.start = time.perf_counter()
        self.deadline, self.setup = self.start + seconds, 0.0

    @property
    def late(self) -> bool:
        return time.perf_counter() > self.deadline

    def steps(self, wanted: range, setup: float) -> Iterator[range]:
        self.setup = max(self.setup, setup)
        begun, start, size = time.perf_counter(), wanted.start, 1.0
        deadline = max(self.deadline, begun + 4 * setup)
        while size >= 1 and start < wanted.stop:
            stop = min(start + int(size), wanted.stop)
            yield range(start, stop)
            now, start = time.perf_counter(), stop
            size = (stop - wanted.start) * min(10, (deadline - now) / max(now - begun, 1e-9))


def _work(task: Task, kind: type[Bench | GuardedBench]) -> Done:
    _keep_freed_memory()
    clock, reached = _Clock(task.seconds), []

    def parts() -> Iterator[tuple[pieces.Segment, pa.Table]]:
        for unit in task.units:
            reached.append(unit.start)
            while reached[-1] < unit.stop:
                stop = min((reached[-1] // _SEGMENT_REPLICATES + 1) * _SEGMENT_REPLICATES, unit.stop)
                for segment, table in _simulate(replace(unit, start=reached[-1], stop=stop), kind, clock):
                    reached[-1] = segment.stop
                    yield segment, table
                if reached[-1] < stop or clock.late:
                    return

    piece = pieces.encode(parts())
    return Done(task.number, piece, reached, time.perf_counter() - clock.start, clock.setup)


def _simulate(
    unit: Unit, kind: type[Bench | GuardedBench], clock: _Clock
) -> Iterator[tuple[pieces.Segment, pa.Table]]:
    """Each method's rows for the unit, or for as much of it as there is time for."""
    scenario, methods = unit.scenario, unit.scenario.methods
    outcomes = {name: Outcome.empty(methods[name].estimands, unit.size) for name in unit.keys}
    truths = {name: np.empty(unit.size) for name in scenario.estimands}
    lost: dict[str, list[int]] = {name: [] for name in unit.keys}
    slow = [name for name in unit.keys if one_at_a_time(methods[name])]

    def place(block: Block, wanted: range) -> slice:
        return slice(block.start + wanted.start - unit.start, block.start + wanted.stop - unit.start)

    for block in blocks(scenario, unit.start, unit.stop):
        wanted = range(max(unit.start, block.start) - block.start, min(unit.stop, block.stop) - block.start)
        begun = time.perf_counter()
        bench = kind(scenario, block)
        for name, values in bench.truths.items():
            truths[name][place(block, wanted)] = pick(values, slice(wanted.start, wanted.stop))
        for name in unit.keys:
            if name not in slow:
                outcomes[name].put(place(block, wanted), bench.fit(name, wanted))
        for step in clock.steps(wanted, time.perf_counter() - begun) if slow else [wanted]:
            for name in slow:
                outcomes[name].put(place(block, step), bench.fit(name, step))
        for name, replicates in bench.lost.items():
            lost[name] += sorted(replicates)
        stop = block.start + step.stop
        if step.stop < wanted.stop or clock.late:
            break
    done = slice(0, stop - unit.start)
    for name, outcome in outcomes.items():
        crashed = tuple(replicate for replicate in lost[name] if replicate < stop)
        segment = pieces.Segment(
            unit.keys[name], scenario.number, name, outcome.estimands, unit.start, stop, crashed
        )
        true = {estimand: values[done] for estimand, values in truths.items()}
        yield segment, pieces.to_table(segment, outcome.take(done), true)
