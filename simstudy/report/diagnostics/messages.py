"""The fits' errors and warnings, grouped."""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from simstudy.measures.rows import Rows
from simstudy.measures.terms import succeeded
from simstudy.outcome import STATUSES, Status

_MOST_MESSAGES = 1000  # kinds, so that messages that all differ cannot fill the memory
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


@dataclass
class Messages:
    """`groups` go by the method, the status, and the text with 0 for each number."""

    groups: dict[tuple[str, str, str], Message] = field(default_factory=dict)

    def ranked(self) -> list[Message]:
        """Failures first, and then the commonest."""
        failures = STATUSES[Status.NOT_CONVERGED :]
        return sorted(self.groups.values(), key=lambda each: (each.status not in failures, -each.count))

    def note(self, scenario: int, method: str, estimands: list[Rows]) -> None:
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
