"""Cutting the work that is left into tasks, by what work has cost so far.

Tasks are short at first and grow with the time spent, so that a kill loses a small share and a long run
leaves few files. They shrink again at the end, so that the workers finish together.
"""

import math
import threading
import time
from collections import deque
from collections.abc import Iterable

from simstudy.execution.tasks import Done, Task, Unit
from simstudy.numerics.compiled import LONG_RUN
from simstudy.store.segments import PIECE_ROWS, SEGMENT_ROWS

_SHORTEST, _LONGEST = 0.15, 30.0  # seconds
_SHARE_OF_TIME_SPENT = 0.2
_UNIT_SECONDS = 1e-3
_VALUE_SECONDS = 5e-9  # to draw and fit one value, with the quickest methods


def _guess_batched(unit: Unit) -> float:
    return _VALUE_SECONDS * ((unit.scenario.rows or 100) + 20) * (1 + len(unit.scenario.process.data))


def _guess_each(unit: Unit) -> float:
    """Seconds for one replicate, on the low side. Once work is measured, only the proportions matter."""
    return sum(_guess_batched(unit) + 1e-3 * unit.scenario.methods[name].works_in_parts for name in unit.keys)


def guessed_seconds(unit: Unit) -> float:
    """A regression counts four times in a scenario's first replicates, which use no compiled loops."""
    uncompiled = max(min(unit.stop, LONG_RUN // (unit.scenario.rows or 1)) - unit.start, 0)
    regressions = sum(bool(unit.scenario.methods[name].procedure.covariates) for name in unit.keys)
    work = unit.size * _guess_each(unit) + 3 * uncompiled * regressions * _guess_batched(unit)
    return _UNIT_SECONDS + work if unit.size else 0.0


def _rows_each(unit: Unit) -> int:
    return max(1, sum(len(unit.scenario.methods[name].estimands) for name in unit.keys))


class Schedule:
    """joblib asks for tasks from a thread of its own, hence the lock."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: deque[Unit] = deque()
        self._out: dict[int, Task] = {}
        self._issued = 0
        self._start = time.perf_counter()
        self._left = 0.0  # guessed seconds of all that is not done
        self._recent = 0.0, 0.0  # measured and guessed seconds
        self._setup = 0.0
        self.spent, self.tasks_done = 0.0, 0

    def __bool__(self) -> bool:
        return bool(self._waiting)

    @property
    def tasks_out(self) -> int:
        return len(self._out)

    @property
    def _slowness(self) -> float:
        measured, guessed = self._recent
        return measured / guessed if measured else 1.0

    @property
    def seconds_left(self) -> float:
        """On one core."""
        return max(self._left, 0) * self._slowness

    def add(self, units: Iterable[Unit]) -> None:
        for unit in units:
            self._waiting.append(unit)
            self._left += guessed_seconds(unit)

    def next_task(self, workers: int) -> Task | None:
        with self._lock:
            if not self._waiting:
                return None
            seconds = min(_SHARE_OF_TIME_SPENT * (time.perf_counter() - self._start), _LONGEST)
            if workers > 1:
                seconds = min(seconds, self.seconds_left / (6 * workers))
            seconds = max(seconds, _SHORTEST, 5 * self._setup)
            self._issued += 1
            # A guess may be far out, so the worker stops when it has had three times its share.
            task = self._out[self._issued] = Task(
                self._issued, self._take(seconds / self._slowness), 3 * seconds
            )
            return task

    def _take(self, budget: float) -> list[Unit]:
        units: list[Unit] = []
        rows = PIECE_ROWS
        while self._waiting and budget > 0 and rows > 0:
            unit = self._waiting[0]
            affordable = math.ceil(min(budget / _guess_each(unit), rows / _rows_each(unit)))
            cut = unit.edge_before(unit.start + affordable)
            if cut == unit.start:
                if units:
                    break
                cut = unit.edge_after(cut)
            first, rest = self._split(self._waiting.popleft(), cut)
            units.append(first)
            if rest.size:
                self._waiting.appendleft(rest)
                break
            budget, rows = budget - guessed_seconds(first), rows - first.size * _rows_each(first)
            rows -= SEGMENT_ROWS * len(first.keys)
        return units

    def _split(self, unit: Unit, at: int) -> tuple[Unit, Unit]:
        first, rest = unit.split(at)
        if rest.size:
            self._left += guessed_seconds(first) + guessed_seconds(rest) - guessed_seconds(unit)
        return first, rest

    def record(self, done: Done) -> list[Unit]:
        """Learn from a finished task, and put back what it did not reach. Gives the work that it did."""
        with self._lock:
            units = self._out.pop(done.number).units
            halves = [self._split(unit, at) for unit, at in zip(units, done.reached, strict=False)]
            unreached = [halves[-1][1], *units[len(halves) :]]
            self._waiting.extendleft(unit for unit in reversed(unreached) if unit.size)
            guessed = sum(guessed_seconds(first) for first, _ in halves)
            self._left -= guessed
            self.spent += done.seconds
            self.tasks_done += 1
            kept = 0.8 if self.tasks_done > 2 else 0.0  # the first task includes what is done only once
            self._recent = kept * self._recent[0] + done.seconds, kept * self._recent[1] + guessed
            self._setup = done.setup
            return [first for first, _ in halves]

    def recall(self) -> None:
        """Put back the tasks that were given out, whose workers are gone."""
        with self._lock:
            while self._out:
                self._waiting.extendleft(reversed(self._out.popitem()[1].units))
