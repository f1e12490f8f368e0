"""One pass over the replicates, a chunk at a time, for their messages, their failures and their outliers."""

from dataclasses import dataclass, field

import numpy as np

from simstudy.report.contents import Contents
from simstudy.report.diagnostics.messages import Messages
from simstudy.report.diagnostics.outliers import Outliers
from simstudy.report.fit_counts import fits_with

LISTED = {"failure_rate": "failed", "infinite_rate": "infinite"}
_MOST_LISTED = 500_000  # replicates' numbers in the page, where each takes about two bytes
_LONGEST_LIST = 10_000  # a browser is slow to open a longer menu
_COLUMNS = ("replicate", "estimate", "truth", "message")


@dataclass
class Diagnostics:
    """`listed` has the replicates that failed or are infinite, by the scenario, the method and the rate."""

    messages: Messages = field(default_factory=Messages)
    outliers: Outliers = field(default_factory=Outliers)
    listed: dict[tuple[int, int, str], list[int]] = field(default_factory=dict)


def _room(contents: Contents) -> int:
    """How many replicates one list may hold, so that all the lists together stay within bounds."""
    counts = np.concatenate([contents.fits.having(rate).ravel() for rate in LISTED])
    lists = int(np.count_nonzero(counts)) if counts.sum() > _MOST_LISTED else 1
    return min(max(_MOST_LISTED // lists, 1), _LONGEST_LIST)


def diagnose(contents: Contents) -> Diagnostics:
    found, room = Diagnostics(), _room(contents)
    for scenario in range(len(contents.scenarios)):
        for method, name in enumerate(contents.methods):
            for cells in contents.chunks(scenario, _COLUMNS, [name]):
                found.messages.note(scenario, name, list(cells.values()))
                found.outliers.note(scenario, cells)
                for rate in (each for each in LISTED if contents.fits.having(each)[scenario, method]):
                    numbers = found.listed.setdefault((scenario, method, rate), [])
                    numbers += fits_with(rate, cells.values())[: room - len(numbers)].tolist()
    return found
