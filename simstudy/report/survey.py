"""One pass over the replicates, for their messages, their outliers and the scenario picker."""

import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from simstudy.measures.performance import succeeded
from simstudy.measures.rows import Rows
from simstudy.outcome import STATUSES, Status
from simstudy.report.contents import Contents
from simstudy.report.picker import Picker
from simstudy.report.plots.shapes import first_rows, sound_rows

FAR = 10  # robust standard deviations, past which a replicate is counted as outlying
_MOST_OUTLIERS = 5
_COLUMNS = ("replicate", "truth", "estimate", "se", "lower", "upper", "message")
_NUMBER = re.compile(r"(?<![\w.])-?(0x[0-9a-f]+|\d+\.?\d*(e[-+]?\d+)?)")


@dataclass
class Message:
    """Messages that differ only in their numbers, with the text and the place of the first."""

    method: str
    status: str
    text: str
    scenario: int
    replicate: int
    count: int = 0
    scenarios: set[int] = field(default_factory=set)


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
class Survey:
    """`far` counts each method's outlying estimates, and `views` has the picker's HTML by scenario."""

    groups: dict[tuple[str, str, str], Message] = field(default_factory=dict)
    extremes: list[Outlier] = field(default_factory=list)
    far: Counter[str] = field(default_factory=Counter)
    views: dict[int, str] = field(default_factory=dict)

    @property
    def messages(self) -> list[Message]:
        """Failures first, and then the commonest."""
        failures = STATUSES[Status.NOT_CONVERGED :]
        return sorted(self.groups.values(), key=lambda each: (each.status not in failures, -each.count))

    @property
    def outliers(self) -> list[Outlier]:
        """The farthest. Each data set comes once, and so does each value of a discrete estimate."""
        found: dict[tuple[int, int], Outlier] = {}
        seen = set()
        for each in sorted(self.extremes, key=lambda each: -round(each.distance, 6)):
            if (value := (each.scenario, each.estimand, f"{each.estimate:.9g}")) not in seen:
                seen.add(value)
                found.setdefault((each.scenario, each.replicate), each)
        return list(found.values())[:_MOST_OUTLIERS]

    def note_messages(self, scenario: int, method: str, estimands: list[Rows]) -> None:
        """A fit counts once in a group, however many of its estimands have the message."""
        seen: dict[tuple[str, str, str], set[int]] = {}
        for rows in estimands:
            said = rows.take(np.flatnonzero(rows["message"].astype(bool) | ~succeeded(rows)))
            if not len(said):
                continue
            codes, texts = pd.factorize(said["message"])
            kinds, patterns = pd.factorize(np.array([_NUMBER.sub("0", text) for text in texts], object))
            joint = kinds[codes] * len(STATUSES) + said["status"]
            order = joint.argsort(kind="stable")
            for members in np.split(order, np.flatnonzero(np.diff(joint[order])) + 1):
                first, replicates = members[0], said["replicate"][members].tolist()
                status = STATUSES[said["status"][first]]
                key = method, status, patterns[kinds[codes[first]]]
                self.groups.setdefault(
                    key, Message(method, status, texts[codes[first]], scenario, replicates[0])
                )
                seen.setdefault(key, set()).update(replicates)
        for key, fits in seen.items():
            self.groups[key].count += len(fits)
            self.groups[key].scenarios.add(scenario)

    def note_outliers(self, scenario: int, method: str, estimand: str, rows: Rows) -> None:
        errors = rows["estimate"] - np.nan_to_num(rows["truth"])
        (usable,) = np.nonzero(np.isfinite(errors) & succeeded(rows))
        if len(usable) < 10:
            return
        errors = errors[usable]
        first, median, third = np.sort(errors)[len(errors) * np.arange(1, 4) // 4]
        rounding = 1e-12 * (abs(median) + abs(rows["estimate"][usable[errors == median][0]]))
        # Where many estimates are one value, as on a boundary, the quartiles say nothing of the spread.
        spread = errors.std() if min(median - first, third - median) <= rounding else (third - first) / 1.349
        distance = abs(errors - median) / spread
        if rounding < spread < np.inf:
            self.far[method] += int(np.count_nonzero(distance > FAR))
            for each in np.argpartition(-distance, _MOST_OUTLIERS)[:_MOST_OUTLIERS]:
                replicate, estimate, truth = (
                    rows[name].item(usable[each]) for name in ("replicate", "estimate", "truth")
                )
                self.extremes.append(
                    Outlier(distance[each], scenario, replicate, method, estimand, estimate, truth)
                )


def survey(contents: Contents) -> Survey:
    """Only one method's replicates of one scenario are held whole at a time."""
    found, picker = Survey(), Picker(contents)
    for index, scenario in enumerate(contents.scenarios):
        kept: dict[str, dict[int, Rows]] = {}
        for method, name in enumerate(contents.methods):
            cells = contents.folder.read(scenario, _COLUMNS, [name])
            found.note_messages(index, name, list(cells.values()))
            for (_, estimand), rows in cells.items():
                found.note_outliers(index, name, estimand, rows)
                if index in picker.listed:
                    kept.setdefault(estimand, {})[method] = sound_rows(first_rows(rows))
        found.extremes = found.outliers
        if index in picker.listed:
            found.views[index] = picker.view(index, kept)
    return found
