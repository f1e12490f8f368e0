"""The estimates that lie farthest from their fellows."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from simstudy.measures.robust import robust_scale
from simstudy.measures.rows import Cell, Rows
from simstudy.measures.terms import succeeded

FAR = 10  # robust standard deviations, past which a replicate is counted as outlying
_MOST_OUTLIERS = 5
_FEWEST_FOR_A_SCALE = 10


@dataclass(frozen=True)
class Outlier:
    """`distance` is from the median error, in interquartile ranges over 1.349: a robust z."""

    distance: float
    scenario: int
    replicate: int
    method: str
    estimand: str
    estimate: float
    truth: float


@dataclass
class Outliers:
    """`far` counts each method's outlying estimates, and `farthest` are a few of them, in order."""

    far: Counter[str] = field(default_factory=Counter)
    farthest: list[Outlier] = field(default_factory=list)
    _scales: dict[tuple[int, str, str], tuple[float, float]] = field(default_factory=dict)

    def note(self, scenario: int, cells: Mapping[Cell, Rows]) -> None:
        """Each data set is kept once, and so is each value of a discrete estimate."""
        new = [each for cell, rows in cells.items() for each in self._extremes(scenario, *cell, rows)]
        found: dict[tuple[int, int], Outlier] = {}
        seen = set()
        for each in sorted([*self.farthest, *new], key=lambda each: -round(each.distance, 6)):
            if (value := (each.scenario, each.estimand, f"{each.estimate:.9g}")) not in seen:
                seen.add(value)
                found.setdefault((each.scenario, each.replicate), each)
        self.farthest = list(found.values())[:_MOST_OUTLIERS]

    def _extremes(self, scenario: int, method: str, estimand: str, rows: Rows) -> Iterator[Outlier]:
        """The first chunk that has enough estimates sets the scale for the rest."""
        rows = rows.take(np.isfinite(rows["estimate"]) & succeeded(rows))
        errors, key = rows["estimate"] - np.nan_to_num(rows["truth"]), (scenario, method, estimand)
        if key not in self._scales and len(rows) >= _FEWEST_FOR_A_SCALE:
            self._scales[key] = robust_scale(errors, rows["estimate"])
        median, spread = self._scales.get(key, (0, 0))
        if spread and len(rows):
            distance, most = abs(errors - median) / spread, min(_MOST_OUTLIERS, len(rows))
            self.far[method] += int(np.count_nonzero(distance > FAR))
            for each in np.argpartition(-distance, most - 1)[:most]:
                replicate, estimate, truth = (
                    rows[name].item(each) for name in ("replicate", "estimate", "truth")
                )
                yield Outlier(distance[each], scenario, replicate, method, estimand, estimate, truth)
