"""Dividing a study among jobs that never speak to one another."""

from simstudy.errors import InputError
from simstudy.execution.tasks import Unit
from simstudy.store.spans import Spans
from simstudy.study.plan import Plan, Scenario

Shard = tuple[int, int]  # (3, 20) is the third of twenty


def check_shard(plan: Plan, shard: Shard | None) -> None:
    if shard and not 1 <= shard[0] <= shard[1]:
        raise InputError(f"there is no shard {shard[0]} of {shard[1]}: shards count from 1")
    if shard and plan.seed_was_drawn:
        raise InputError(
            f"{plan.source.place('seed')}: shards must share a seed. Give one here, or with --seed"
        )


def owner(scenario: int, shards: int) -> int:
    """The shard that has the first part of a scenario."""
    return (scenario - 1) % shards + 1


def share(scenario: Scenario, replicates: int, shard: Shard | None, whole: bool) -> Spans:
    """The replicates of a scenario that fall to a shard: all or none, if it must stay `whole`.

    The parts go round from one scenario to the next, so that those with few blocks do not all meet in one.
    """
    number, count = shard or (1, 1)
    part = (number - owner(scenario.number, count)) % count
    if whole or count == 1:
        return [] if part else [range(replicates)]
    unit = Unit(scenario, dict.fromkeys(scenario.methods, ""), 0, replicates)
    start, stop = (unit.edge_before(replicates * each // count) for each in (part, part + 1))
    return [range(start, stop)] if start < stop else []
