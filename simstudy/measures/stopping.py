"""The stopping rule: more replicates until the Monte Carlo SEs are small enough.

The counts at which a scenario is looked at depend on its replicates alone, so neither the workers nor an
interruption can change where it stops.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from simstudy.measures.averages import Measured
from simstudy.measures.questions import Questions
from simstudy.measures.rows import Replicates
from simstudy.measures.summary import measure_cells

_FIRST_LOOK = 200
_GROWTH = 1.05, 8.0  # the least and the most by which one look exceeds the last
_TRUST_NO_SPREAD = 10_000  # an SE of 0 from fewer replicates may only mean that the rare case is yet to come
_Z = 3.0


class Look(NamedTuple):
    """`unmet` names the targets not reached. `replicates` is the next count, or the same to stop."""

    replicates: int
    unmet: tuple[str, ...]


def cautious_mcse(rate: Measured) -> float:
    """The SE at the end of the rate's Wilson interval (z = 3) that is nearer ½, which is never 0."""
    p, count = min(rate.value, 1 - rate.value), rate.used
    reach = _Z * math.sqrt(p * (1 - p) * count + _Z**2 / 4)
    p = min((p * count + _Z**2 / 2 + reach) / (count + _Z**2), 0.5)
    return max(math.sqrt(p * (1 - p) / count), rate.mcse)


@dataclass(frozen=True)
class StoppingRule:
    """`targets` has the largest Monte Carlo SE to accept for some measures, within `most` replicates."""

    most: int
    targets: Mapping[str, float]
    questions: Questions

    @property
    def fewest(self) -> int:
        return min(_FIRST_LOOK, self.most) if self.targets else self.most

    def needed(self, replicates: Replicates) -> dict[str, float]:
        """For each target that a cell gives, the replicates that meet it in all: count × (SE / target)²."""
        needed: dict[str, float] = {}
        for measures in measure_cells(replicates, replace(self.questions, only=self.targets)).values():
            for name, found in measures.items():
                if found.used:
                    mcse = cautious_mcse(found) if self.questions.is_rate(name) else found.mcse
                    enough = replicates.size * (mcse / self.targets[name]) ** 2 if mcse else _TRUST_NO_SPREAD
                    needed[name] = max(needed.get(name, 0), math.inf if math.isnan(enough) else enough)
        return needed

    def look(self, replicates: Replicates) -> Look:
        """Judge a scenario's first replicates. A measure that no method gives stays unmet."""
        needed, count = self.needed(replicates), replicates.size
        unmet = tuple(name for name in self.targets if needed.get(name, math.inf) > count)
        if (enough := max(needed.values(), default=0)) <= count:
            return Look(count, unmet)
        wanted = min(max(enough, _GROWTH[0] * count), _GROWTH[1] * count)
        step = 10 ** max(math.floor(math.log10(wanted)) - 1, 0)
        return Look(min(math.ceil(wanted / step) * step, self.most), unmet)
