"""What became of the fits: how many have each status, and how many fell back."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from simstudy.arrays import Array
from simstudy.measures.rows import Rows
from simstudy.measures.terms import succeeded
from simstudy.outcome import Status
from simstudy.report.stored_table import StoredTable
from simstudy.store.folder import Folder

_STATUSES = {
    "boundary_rate": [Status.BOUNDARY],
    "infinite_rate": [Status.INFINITE],
    "failure_rate": [status for status in Status if status >= Status.NOT_CONVERGED],
}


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

    @cached_property
    def fallbacks(self) -> dict[int, dict[str, Array]]:
        """For each method that failed and fell back, the (S,) numbers of times that each other stood in."""
        found: dict[int, dict[str, Array]] = {}
        for name in (name for name, each in self._manifest.descriptions.items() if each.fallback):
            for at, scenario in enumerate(self._manifest.scenarios):
                for cells in self._folder.chunks(scenario, ["fallback"], [name]):
                    labels = np.max(
                        [np.where(succeeded(rows), rows["fallback"], "") for rows in cells.values()], 0
                    )
                    for other in sorted(set(labels) - {""}):
                        own = found.setdefault(self._manifest.methods.index(name), {})
                        own.setdefault(other, np.zeros(len(self.total), int))[at] += np.sum(labels == other)
        return found

    @cached_property
    def fell_back(self) -> Array:
        counts = np.zeros_like(self.total)
        for method, others in self.fallbacks.items():
            counts[:, method] = sum(others.values())
        return counts

    @property
    def knows_boundaries(self) -> bool:
        """Estimates from a user's function or from elsewhere may be on a boundary without saying so."""
        stated = "status" in self._manifest.estimates_from.get("columns", ())
        likelihood = any(scenario.likelihoods for scenario in self._manifest.scenarios)
        return stated or likelihood or bool(self.having("boundary_rate").any())
