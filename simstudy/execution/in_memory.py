"""A simulation with no folder. Replicate r here is replicate r of a run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from simstudy.execution import sandbox
from simstudy.execution.preparation.names import with_returned
from simstudy.execution.tasks import Task, Unit
from simstudy.execution.work import perform
from simstudy.measures.rows import MEASURED, Cell, Rows
from simstudy.store.rows import decode
from simstudy.study.plan import Scenario


@dataclass(frozen=True)
class Simulated:
    """The `cells` of some `replicates`, which count from 0. `size` is their bytes on disk."""

    cells: dict[Cell, Rows]
    replicates: range
    seconds: float
    size: int


def simulate(
    scenario: Scenario,
    replicates: range,
    *,
    methods: Sequence[str] | None = None,
    columns: Sequence[str] = MEASURED,
    seconds: float = math.inf,
) -> Simulated:
    """Draw and fit replicates of a prepared scenario, or as many of the first as take about `seconds`.

    Users' code runs in the sandbox. Inside `sandbox.session()`, one child serves all the calls.
    """
    unit = Unit(
        scenario, {name: name for name in methods or scenario.methods}, replicates.start, replicates.stop
    )
    with sandbox.session() as session:
        done = perform(Task(0, [unit], seconds, session))
        if done.unforeseen:
            for name, returned in done.unforeseen.items():
                scenario = with_returned(scenario, name, returned)
            return simulate(scenario, replicates, methods=methods, columns=columns, seconds=seconds)
    cells = {cell: rows for each in decode([done.piece], columns).values() for cell, rows in each.items()}
    return Simulated(cells, range(replicates.start, done.reached[0]), done.seconds, len(done.piece))
