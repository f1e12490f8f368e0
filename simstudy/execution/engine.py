"""Getting work done: in this process, in joblib's workers, or on a dask cluster."""

import os
import warnings
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from numbers import Integral
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from simstudy.draw.ziggurat import in_run_of
from simstudy.errors import InputError, Names, RunError, UnforeseenNames
from simstudy.execution import sandbox
from simstudy.execution.progress import Display
from simstudy.execution.schedule import Schedule
from simstudy.execution.tasks import Done, Task, Unit
from simstudy.execution.warm_up import warm_up, warm_up_samplers
from simstudy.execution.work import perform
from simstudy.numerics.compiled import Kernel
from simstudy.numerics.kernel_cache import NOTICE, on_compiling
from simstudy.study.versions import versions
from simstudy.usercode.inputs import guard

WORKER_START = 1.2  # seconds, for its imports. Loading Numba adds half as much again
_DEATHS_IN_A_ROW = 5
Keep = Callable[[bytes], object]
Note = Callable[[Mapping[str, set[str]]], None]


def fits_in(units: Sequence[Unit]) -> int:
    return sum(unit.size * len(unit.keys) for unit in units)


@cache
def cores() -> int:
    import joblib  # which a short run never needs

    return int(joblib.cpu_count())


def workers_for(seconds: float, jobs: int | None) -> int:
    """All that are allowed, if they would start and share this much work in less time. Otherwise 1."""
    start = WORKER_START * (1.5 if Kernel.any_loaded else 1)
    workers = int(jobs or cores()) if seconds > start else 1
    return workers if start + seconds / workers < seconds else 1


@dataclass
class Engine:
    """`cluster` is joblib's dask backend, if the work goes there. `stack` is closed when all is done."""

    jobs: int | None
    display: Display
    session: str
    stack: ExitStack
    cluster: Any = None
    _schedule: Schedule = field(default_factory=Schedule)
    _workers_started: bool = False
    _isolated: bool = False
    _deaths: int = 0
    _rows: int = 0

    def compute(self, units: Sequence[Unit], keep: Keep, note: Note = lambda used: None) -> None:
        """Do the work, and hand each piece to `keep` as it comes, in this thread.

        `note` first gets what users' functions have used. If one returns a name that has no rows, its fits
        are stored as lost, and UnforeseenNames is raised when all else is done.
        """
        self._work(units, keep, note)

    def sample(self, units: Sequence[Unit], keep: Keep) -> None:
        """The same for a few replicates that are only looked at."""
        self._work(units, keep, lambda used: None)

    def _work(self, units: Sequence[Unit], keep: Keep, note: Note) -> None:
        unforeseen: dict[str, Names] = {}
        schedule = self._schedule
        check_files = guard(each for unit in units for each in unit.scenario.files_read(unit.keys))
        for unit in (each for each in units if each.size):
            warm_up(unit.scenario, unit.keys, unit.stop)
        self._rows += sum(unit.size * (unit.scenario.rows or 1) for unit in units)
        with in_run_of(self._rows):
            for unit in units[:1]:
                warm_up_samplers(unit.scenario)
        schedule.add(units)
        with self.display.working(fits_in(units)):
            while schedule:
                workers = self._choose_workers()
                with closing(self._in_workers(workers) if self._workers_started else self._here()) as results:
                    for done in results:
                        check_files()
                        note(done.used)
                        keep(done.piece)
                        for key, names in done.unforeseen.items():
                            unforeseen[key] = unforeseen.get(key, {}) | names
                        self.display.advance(fits_in(schedule.record(done)), schedule.seconds_left / workers)
        if unforeseen:
            raise UnforeseenNames(unforeseen)

    @cached_property
    def _spool(self) -> Path:
        return Path(
            self.stack.enter_context(TemporaryDirectory(prefix="simstudy-", ignore_cleanup_errors=True))
        )

    def _choose_workers(self) -> int:
        if self.cluster:
            self._workers_started = self._isolated = True
            return max(2, self.cluster.threads())
        if self._workers_started:
            return int(self.jobs or cores())
        # At first there is a guess. The first task includes what is done only once, so it overstates.
        left = self._schedule.seconds_left / (3 if self._schedule.tasks_done == 1 else 1)
        workers = workers_for(left + self._schedule.spent / 3, self.jobs)  # in case it keeps understating
        self._workers_started = workers > 1
        return workers

    def _next_task(self, workers: int) -> Task | None:
        task = self._schedule.next_task(workers)
        needed = {name: versions()[name] for name in ("numerics", "numpy", "scipy")}
        return task and replace(
            task, session=self.session, isolated=self._isolated, versions=needed, rows_in_run=self._rows
        )

    def _here(self) -> Generator[Done, None, None]:
        if task := self._next_task(1):
            yield perform(task)

    def _in_workers(self, workers: int) -> Generator[Done, None, None]:
        import joblib
        from joblib.externals.loky.process_executor import TerminatedWorkerError

        from simstudy.execution.local import (
            collect,
            perform_into,
            quiet_cancelling,
            signals_held,
            start_worker,
        )

        outgrown, work = False, perform if self.cluster else partial(perform_into, self._spool)

        def calls() -> Iterator[Any]:
            # If the disk cannot keep up, stop asking until the waiting pieces are written.
            while (
                not outgrown and self._schedule.tasks_out < 6 * workers and (task := self._next_task(workers))
            ):
                yield joblib.delayed(partial(work, task))()

        options = (
            {"backend": self.cluster}
            if self.cluster
            else {
                "backend": "loky",
                "max_nbytes": None,
                "initializer": start_worker,
                "initargs": (os.getpid(), self._spool),
                "idle_worker_timeout": 60,
            }
        )
        parallel = joblib.Parallel(
            workers, return_as="generator_unordered", batch_size=1, pre_dispatch=workers + 1, **options
        )
        try:
            with quiet_cancelling(), ExitStack() as stack:
                with signals_held():
                    results = parallel(calls())
                    stack.callback(_cancel, results)
                for done in results:
                    self._deaths = 0
                    yield done if self.cluster else collect(self._spool, done)
                    outgrown = bool(self.cluster) and self.cluster.threads() > 1.2 * workers
        except (TerminatedWorkerError, sandbox.Lost) as error:
            # From now on the fitting is done in sandboxes, which can tell which fit a death belongs to.
            self._schedule.recall()
            self._isolated, self._deaths = True, self._deaths + 1
            if self._deaths == _DEATHS_IN_A_ROW:
                raise RunError(f"the workers keep dying: {error}") from None


def _cancel(results: Generator[Any, None, None]) -> None:
    with warnings.catch_warnings(action="ignore"):  # joblib warns of the tasks that it cancels
        results.close()


@contextmanager
def open_engine(jobs: int | None, scheduler: str | None, display: Display) -> Iterator[Engine]:
    """An engine on `jobs` cores (by default all), or on the dask cluster whose scheduler has this address."""
    if jobs is not None and (not isinstance(jobs, Integral) or jobs < 1):
        raise InputError(f"jobs must be a whole number from 1, but is {jobs!r}")
    with ExitStack() as stack:
        cluster = None
        if scheduler is not None:
            from simstudy.execution.cluster import connect

            cluster = stack.enter_context(connect(scheduler, display))
        stack.enter_context(on_compiling(partial(display.say, NOTICE)))
        session = stack.enter_context(sandbox.session())
        yield Engine(jobs, display, session, stack, cluster)
