"""What a method is asked for, beyond the data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from simstudy.arrays import Index
from simstudy.draw.truths import Target


@dataclass(frozen=True)
class Request:
    """`targets` has an entry for any of the estimands.

    `streams` gives the method's own generator for a replicate's number. Only the replicates at the
    positions `wanted` of the batch need results, which spares slow methods the rest. With `reraise`, an
    exception in a user's function is not caught.
    """

    level: float
    targets: Mapping[str, Target]
    streams: Callable[[int], np.random.Generator]
    wanted: range
    reraise: bool = False

    def take(self, index: Index) -> "Request":
        return replace(self, targets={name: target.take(index) for name, target in self.targets.items()})
