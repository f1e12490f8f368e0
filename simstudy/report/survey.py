"""One pass over the replicates, a chunk at a time, for their messages, their failures and their outliers."""

import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from simstudy.arrays import Array
from simstudy.measures.rows import Rows
from simstudy.measures.terms import succeeded
from simstudy.outcome import STATUSES, Status
from simstudy.report.contents import Contents
from simstudy.report.fits import fits_with

FAR = 10  # robust standard deviations, past which a replicate is counted as outlying
LISTED = {"failure_rate": "failed", "infinite_rate": "infinite"}
_MOST_OUTLIERS = 5
_MOST_LISTED = 500_000  # replicates' numbers in the page, where each takes about two bytes
_LONGEST_LIST = 10_000  # a browser is slow to open a longer menu
_MOST_MESSAGES = 1000  # kinds, so that messages that all differ cannot fill the memory
_COLUMNS = ("replicate", "estimate", "truth", "message")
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
    """`far` counts each method's outlying estimates, and `listed` has the replicates of each scenario and
    method that failed or are infinite.
    """

    groups: dict[tuple[str, str, str], Message] = field(default_factory=dict)
    extremes: list[Outlier] = field(default_factory=list)
    far: Counter[str] = field(default_factory=Counter)
    listed: dict[tuple[int, int, str], list[int]] = field(default_factory=dict)
    _scales: dict[tuple[int, str, str], tuple[float, float]] = field(default_factory=dict)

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
                if key not in self.groups and len(self.groups) >= _MOST_MESSAGES:
                    continue
                self.groups.setdefault(
                    key, Message(method, status, texts[codes[first]], scenario, replicates[0])
                )
                seen.setdefault(key, set()).update(replicates)
        for key, fits in seen.items():
            self.groups[key].count += len(fits)
            self.groups[key].scenarios.add(scenario)

    def note_outliers(self, scenario: int, method: str, estimand: str, rows: Rows) -> None:
        """The first chunk that has enough estimates sets the scale for the rest."""
        rows = rows.take(np.isfinite(rows["estimate"]) & succeeded(rows))
        errors, key = rows["estimate"] - np.nan_to_num(rows["truth"]), (scenario, method, estimand)
        if key not in self._scales and len(rows) >= 10:
            self._scales[key] = _robust_scale(errors, rows["estimate"])
        median, spread = self._scales.get(key, (0, 0))
        if spread and len(rows):
            distance, most = abs(errors - median) / spread, min(_MOST_OUTLIERS, len(rows))
            self.far[method] += int(np.count_nonzero(distance > FAR))
            for each in np.argpartition(-distance, most - 1)[:most]:
                replicate, estimate, truth = (rows[name].item(each) for name in _COLUMNS[:3])
                self.extremes.append(
                    Outlier(distance[each], scenario, replicate, method, estimand, estimate, truth)
                )


def _robust_scale(errors: Array, estimates: Array) -> tuple[float, float]:
    """The median and a standard deviation, which is 0 if there is no spread to speak of."""
    first, median, third = np.sort(errors)[len(errors) * np.arange(1, 4) // 4]
    rounding = 1e-12 * (abs(median) + abs(estimates[errors == median][0]))
    # Where many estimates are one value, as on a boundary, the quartiles say nothing of the spread.
    spread = errors.std() if min(median - first, third - median) <= rounding else (third - first) / 1.349
    return median, spread if rounding < spread < np.inf else 0


def _room(contents: Contents) -> int:
    """How many replicates one list may hold, so that all the lists together stay within bounds."""
    counts = np.concatenate([contents.fits.having(rate).ravel() for rate in LISTED])
    lists = int(np.count_nonzero(counts)) if counts.sum() > _MOST_LISTED else 1
    return min(max(_MOST_LISTED // lists, 1), _LONGEST_LIST)


def survey(contents: Contents) -> Survey:
    found, room = Survey(), _room(contents)
    for scenario in range(len(contents.scenarios)):
        for method, name in enumerate(contents.methods):
            for cells in contents.chunks(scenario, _COLUMNS, [name]):
                found.note_messages(scenario, name, list(cells.values()))
                for (_, estimand), rows in cells.items():
                    found.note_outliers(scenario, name, estimand, rows)
                found.extremes = found.outliers
                for rate in (each for each in LISTED if contents.fits.having(each)[scenario, method]):
                    numbers = found.listed.setdefault((scenario, method, rate), [])
                    numbers += fits_with(rate, cells.values())[: room - len(numbers)].tolist()
    return found
