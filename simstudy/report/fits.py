"""What became of the fits: how many have each status, fell back, or chose each other method."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from simstudy.arrays import Array
from simstudy.measures.rows import Rows
from simstudy.measures.terms import succeeded
from simstudy.outcome import Status
from simstudy.report.stored import StoredTable
from simstudy.store.folder import Folder

_STATUSES = {
    "boundary_rate": [Status.BOUNDARY],
    "infinite_rate": [Status.INFINITE],
    "failure_rate": [status for status in Status if status >= Status.NOT_CONVERGED],
}
Named = dict[
    int, dict[str, Array]
]  # for each method, the (S,) numbers of fits that hold each other's results


def fits_with(rate: str, estimands: Iterable[Rows]) -> Array:
    """The numbers of a method's replicates in which some estimand has the status of a rate."""
    chosen = [rows["replicate"][np.isin(rows["status"], _STATUSES[rate])] for rows in estimands]
    return np.unique(np.concatenate(chosen))


class FitCounts:
    """A fit is one method on one replicate, with all its estimands. Arrays are (S, M)."""

    def __init__(self, folder: Folder, summary: StoredTable, estimands: Sequence[str]) -> None:
        self._folder, self._manifest = folder, folder.manifest
        self._rates = {rate: [summary(estimand, rate) for estimand in estimands] for rate in _STATUSES}
        self._counts: dict[str, Array] = {}
        self.total: Array = np.max([each.used for each in self._rates["failure_rate"]], axis=0)

    def having(self, rate: str) -> Array:
        """Those in which some estimand has the status of a rate."""
        if rate not in self._counts:
            each = np.round([np.nan_to_num(one.value) * one.used for one in self._rates[rate]]).astype(int)
            counts = self._counts[rate] = each.max(axis=0)
            # Only the replicates can tell whether two estimands had it in the same fits.
            for at, method in np.argwhere((np.count_nonzero(each, axis=0) > 1) & (counts < self.total)):
                scenario, name = self._manifest.scenarios[at], self._manifest.methods[method]
                chunks = self._folder.chunks(scenario, ["replicate"], [name])
                counts[at, method] = sum(len(fits_with(rate, cells.values())) for cells in chunks)
        return self._counts[rate]

    def _named(self, column: str, methods: Iterable[str]) -> Named:
        found: Named = {}
        for name in methods:
            for at, scenario in enumerate(self._manifest.scenarios):
                for cells in self._folder.chunks(scenario, [column], [name]):
                    labels = np.max(
                        [np.where(succeeded(rows), rows[column], "") for rows in cells.values()], 0
                    )
                    for other in sorted(set(labels) - {""}):
                        own = found.setdefault(self._manifest.methods.index(name), {})
                        own.setdefault(other, np.zeros(len(self.total), int))[at] += np.sum(labels == other)
        return found

    @cached_property
    def _choosers(self) -> list[str]:
        """A method that chooses does so in every replicate, so the first few tell."""
        cells = next(self._folder.chunks(self._manifest.scenarios[0], ["chosen"]), {})
        return list(dict.fromkeys(name for (name, _), rows in cells.items() if rows["chosen"].any()))

    @cached_property
    def choices(self) -> Named:
        return self._named("chosen", self._choosers)

    @cached_property
    def stand_ins(self) -> Named:
        """Where a method failed, and its fallback succeeded."""
        helped = [name for name, each in self._manifest.descriptions.items() if each.fallback]
        return self._named("fallback", dict.fromkeys([*helped, *(self._choosers if helped else ())]))

    @cached_property
    def fell_back(self) -> Array:
        counts = np.zeros_like(self.total)
        for method, others in self.stand_ins.items():
            counts[:, method] = sum(others.values())
        return counts

    @property
    def knows_boundaries(self) -> bool:
        """Estimates from a user's function or from elsewhere may be on a boundary without saying so."""
        stated = "status" in self._manifest.estimates_from.get("columns", ())
        likelihood = any(scenario.likelihoods for scenario in self._manifest.scenarios)
        return stated or likelihood or bool(self.having("boundary_rate").any())
