"""Dividing a study among jobs that never speak to one another."""

from simstudy.store.spans import Spans
from simstudy.study.plan import Scenario
from simstudy.workflows.schedule import edge_near
from simstudy.workflows.work import Unit

Shard = tuple[int, int]  # (3, 20) is the third of twenty


def share(scenario: Scenario, replicates: int, shard: Shard | None, whole: bool) -> Spans:
    """The replicates of a scenario that fall to a shard: all or none, if it must stay `whole`.

    The parts go round from one scenario to the next, so that those with few blocks do not all meet in one.
    """
    number, count = shard or (1, 1)
    part = (number - scenario.number) % count
    if whole:
        return [] if part else [range(replicates)]
    unit = Unit(scenario, dict.fromkeys(scenario.methods, ""), 0, replicates)
    start, stop = (edge_near(unit, replicates * each // count) for each in (part, part + 1))
    return [range(start, stop)] if start < stop else []
