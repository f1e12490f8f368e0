"""The stopping rule: more replicates until the Monte Carlo SEs are small enough.

The counts at which a scenario is looked at depend on its replicates alone, so neither the workers nor an
interruption can change where it stops.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

from simstudy.errors import InputError, unknown
from simstudy.measures.averages import Measured
from simstudy.measures.names import MEASURES
from simstudy.measures.performance import RATES, measure
from simstudy.measures.rows import Rows
from simstudy.study.plan import Plan
from simstudy.study.schema import Precision

_FIRST_LOOK = 200
_GROWTH = 1.05, 8.0  # the least and the most by which one look exceeds the last
_TRUST_NO_SPREAD = 10_000  # an SE of 0 from fewer replicates may only mean that the rare case is yet to come
_Z = 3.0


class Look(NamedTuple):
    """`unmet` names the targets not reached. `replicates` is the next count, or the same to stop."""

    replicates: int
    unmet: tuple[str, ...]


def fewest(rule: int | Precision) -> int:
    return min(_FIRST_LOOK, rule.max) if isinstance(rule, Precision) else rule


def most(rule: int | Precision) -> int:
    return rule.max if isinstance(rule, Precision) else rule


def check_targets(plan: Plan) -> None:
    if isinstance(rule := plan.study.replicates, Precision):
        for name in rule.mcse:
            if name not in MEASURES:
                place = plan.source.place("replicates", "mcse", name)
                raise InputError(f"{place}: {unknown('measure', name, MEASURES)}")


def cautious_mcse(name: str, measured: Measured) -> float:
    """For a rate, the SE at the end of its Wilson interval (z = 3) that is nearer ½, which is never 0."""
    if name not in RATES:
        return measured.mcse
    p, count = min(measured.value, 1 - measured.value), measured.used
    reach = _Z * math.sqrt(p * (1 - p) * count + _Z**2 / 4)
    p = min((p * count + _Z**2 / 2 + reach) / (count + _Z**2), 0.5)
    return max(math.sqrt(p * (1 - p) / count), measured.mcse)


def replicates_needed(rule: Precision, cells: Iterable[Rows], count: int, level: float) -> dict[str, float]:
    """For each target that some cell gives, the replicates that meet it in all: count × (SE / target)²."""
    needed: dict[str, float] = {}
    for rows in cells:
        measures = measure(rows, level)
        for name, target in rule.mcse.items():
            if measures[name].used:
                mcse = cautious_mcse(name, measures[name])
                enough = count * (mcse / target) ** 2 if mcse else _TRUST_NO_SPREAD
                needed[name] = max(needed.get(name, 0), math.inf if math.isnan(enough) else enough)
    return needed


def look(rule: Precision, cells: Iterable[Rows], count: int, level: float) -> Look:
    """Judge the first `count` replicates of a scenario. A measure that no method gives stays unmet."""
    needed = replicates_needed(rule, cells, count, level)
    unmet = tuple(name for name in rule.mcse if needed.get(name, math.inf) > count)
    if (enough := max(needed.values(), default=0)) <= count:
        return Look(count, unmet)
    wanted = min(max(enough, _GROWTH[0] * count), _GROWTH[1] * count)
    step = 10 ** max(math.floor(math.log10(wanted)) - 1, 0)
    return Look(min(math.ceil(wanted / step) * step, rule.max), unmet)
