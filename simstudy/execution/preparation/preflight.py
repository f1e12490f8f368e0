"""Finding, before anything is written, the faults that show only on drawing or fitting."""

import math
from collections.abc import Collection, Sequence
from contextlib import suppress

from simstudy.draw.datasets import draw
from simstudy.draw.seeds import Block, blocks
from simstudy.errors import InputError
from simstudy.execution import sandbox
from simstudy.execution.block import DrawnBlock
from simstudy.execution.schedule import guessed_seconds
from simstudy.execution.tasks import Unit
from simstudy.execution.warm_up import warm_up
from simstudy.outcome import Outcome, Status
from simstudy.plan.source import Problems
from simstudy.study.mistakes import refuse_nothing_random
from simstudy.study.plan import Plan, Scenario

_HOPELESS = 100  # replicates, all of which a method that works one time in twenty will hardly fail
_MOST_VALUES = 10_000_000  # in a block that is drawn only to be tried, which then takes a tenth of a second

# Drawing a data set of a scenario that is guessed to be this quick would add up to a quarter to its time.
_QUICK_SECONDS, _MOST_QUICK = 0.005, 50


def spread(scenarios: Sequence[Scenario], most: int) -> list[Scenario]:
    """The first, the last, and others in steps of the golden ratio, which fall in with no factor's cycle."""
    count = len(scenarios)
    if count <= most:
        return list(scenarios)
    places = {int(step * (math.sqrt(5) - 1) / 2 % 1 * count) for step in range(most - 1)}
    return [scenarios[place] for place in sorted({*places, count - 1})]


def preflight_work(units: Sequence[Unit], plan: Plan) -> None:
    """Of many quick scenarios only some are drawn. The run itself soon finds a fault in the others."""
    scenarios = list({unit.scenario.number: unit.scenario for unit in units}.values())
    drawn = {unit.scenario.number for unit in units if guessed_seconds(unit) > _QUICK_SECONDS}
    drawn |= {each.number for each in spread([s for s in scenarios if s.number not in drawn], _MOST_QUICK)}
    preflight(scenarios, plan, {each.number for each in scenarios} - drawn)


def preflight(scenarios: Sequence[Scenario], plan: Plan, spared: Collection[int] = ()) -> None:
    """Raise InputError for what a block for each method shows, or a data set of a scenario not `spared`."""
    refuse_nothing_random(plan)
    for scenario in scenarios:
        warm_up(scenario, scenario.methods)
    if any(each.runs_user_code for each in scenarios):
        with suppress(sandbox.Lost):  # the run itself finds out which replicate crashes
            sandbox.call(_try, scenarios, plan.scenarios, spared)
    else:
        _try(scenarios, plan.scenarios, spared)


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


def _values_drawn(scenario: Scenario) -> int:
    """In one data set. One that a function makes is not drawn, since `prepare` has tried that."""
    if scenario.process.function:
        return 0
    return sum(column.array.size for column in DrawnBlock(scenario, Block(0, 1)).batch.columns.values())


def _try(scenarios: Sequence[Scenario], every: Sequence[Scenario], spared: Collection[int]) -> None:
    values = {each.number: _values_drawn(each) for each in scenarios if each.number not in spared}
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
            is_huge = first.size * values.get(scenario.number, 0) > _MOST_VALUES
            drawn = DrawnBlock(scenario, Block(0, 1) if is_huge else first)
            for name in methods.values():
                with problems.noting():
                    if _only_errors(drawn.fit(name, range(1))):
                        _refuse_if_hopeless(name, every)
    problems.raise_any()


def _only_errors(outcome: Outcome) -> bool:
    return bool((outcome.status == Status.ERROR).all())


def _refuse_if_hopeless(name: str, scenarios: Sequence[Scenario]) -> None:
    """A method that can take none of the data, as with weights that are negative, is a mistake."""
    for scenario in scenarios:
        for block in blocks(scenario, 0, _HOPELESS):
            outcome = DrawnBlock(scenario, block).fit(name, range(min(block.stop, _HOPELESS) - block.start))
            if not _only_errors(outcome):
                return
    raise InputError(
        f"{scenario.methods[name].place}: this method failed on the first {_HOPELESS} replicates of every "
        f"scenario: {outcome.texts[outcome.message[0, 0]]}"
    )
