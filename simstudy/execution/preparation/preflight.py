"""Finding, before anything is written, the faults that show only on drawing or fitting."""

from collections.abc import Sequence
from contextlib import suppress

from simstudy.draw.datasets import draw
from simstudy.draw.seeds import Block, blocks
from simstudy.errors import InputError
from simstudy.execution import sandbox
from simstudy.execution.block import DrawnBlock
from simstudy.execution.warm_up import warm_up
from simstudy.plan.source import Problems
from simstudy.study.plan import Scenario

_MOST_VALUES = 10_000_000  # in a block that is drawn only to be tried, which then takes a tenth of a second


def preflight(scenarios: Sequence[Scenario]) -> None:
    """Raise InputError for what one data set of each scenario, and one block for each method, can show."""
    for scenario in scenarios:
        warm_up(scenario, scenario.methods)
    if any(each.runs_user_code for each in scenarios):
        with suppress(sandbox.Lost):  # the run itself finds out which replicate crashes
            sandbox.call(_try, scenarios)
    else:
        _try(scenarios)


def can_draw(scenario: Scenario) -> bool:
    try:
        if scenario.runs_user_code:
            sandbox.call(_draw_one, scenario)
        else:
            _draw_one(scenario)
    except (InputError, sandbox.Lost):
        return False
    return True


def _draw_one(scenario: Scenario) -> None:
    draw(scenario, Block(0, 1))


def _try(scenarios: Sequence[Scenario]) -> None:
    values = dict.fromkeys((scenario.number for scenario in scenarios), 0)  # in one data set
    for scenario in scenarios:
        if not scenario.process.function:  # prepare has tried that
            columns = DrawnBlock(scenario, Block(0, 1)).batch.columns
            values[scenario.number] = sum(column.array.size for column in columns.values())
    problems = Problems()
    tried: set[int] = set()
    for scenario in sorted(scenarios, key=lambda each: each.rows or 0):
        methods = {
            id(method): name
            for name, method in scenario.methods.items()
            if id(method) not in tried and not (method.procedure.open_ended or method.timeout)
        }
        if methods:
            tried |= methods.keys()
            first = next(blocks(scenario, 0, 1))
            is_huge = first.size * values[scenario.number] > _MOST_VALUES
            drawn = DrawnBlock(scenario, Block(0, 1) if is_huge else first)
            for name in methods.values():
                with problems.noting():
                    drawn.fit(name, range(0))
    problems.raise_any()
