"""What a worker is given, and what it hands back."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from simstudy.draw.seeds import block_size, blocks
from simstudy.errors import Names
from simstudy.study.plan import Scenario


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
    def grains(self) -> dict[str, int]:
        """How many replicates each method fits together, counting from the start of a block."""
        scenario, whole = self.scenario, block_size(self.scenario)
        return {
            name: min(scenario.methods[name].procedure.grain(scenario.rows or 100) or whole, whole)
            for name in self.keys
        }

    def edge_before(self, replicate: int) -> int:
        """The last place, up to this replicate, at which the unit can be cut without wasting fits."""
        if replicate >= self.stop:
            return self.stop
        first = next(blocks(self.scenario, replicate, replicate + 1)).start
        return max(self.start, replicate - (replicate - first) % min(self.grains.values()))

    def edge_after(self, replicate: int) -> int:
        block, finest = next(blocks(self.scenario, replicate, replicate + 1)), min(self.grains.values())
        return min(replicate - (replicate - block.start) % finest + finest, block.stop, self.stop)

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
    rows_in_run: int = 0


@dataclass(frozen=True)
class Done:
    """`reached` is where the work stopped in each unit begun. `setup` is the longest time spent on a block
    before its first replicate, which would be spent again if the block were divided.

    `used` has the inputs of users' functions, by the key of their code. `unforeseen` has, by the key of the
    work, the names that they returned and that have no rows.
    """

    number: int
    piece: bytes
    reached: Sequence[int]
    seconds: float
    setup: float
    unforeseen: Mapping[str, Names]
    used: Mapping[str, set[str]] = field(default_factory=dict)
