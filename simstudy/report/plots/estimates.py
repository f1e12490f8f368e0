"""The replicates that the figures and the scenario picker draw."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from simstudy.errors import InputError
from simstudy.measures.rows import Rows
from simstudy.report.contents import Contents
from simstudy.report.plots.shapes import Histograms, histograms, sound_rows, standardised


@dataclass(frozen=True)
class Estimates:
    """The replicates of one estimand, read when a scenario is first asked for. A picture takes only the first
    chunk of them, since more would not change it.
    """

    contents: Contents
    estimand: str
    methods: Sequence[int]
    _read: dict[int, dict[int, Rows]] = field(default_factory=dict)

    def all_rows(self, scenario: int) -> dict[int, Rows]:
        if scenario not in self._read:
            contents, columns = self.contents, ("replicate", "truth", "estimate", "se", "lower", "upper")
            names = {contents.methods[method]: method for method in self.methods}
            found = next(contents.chunks(scenario, columns, list(names)), {})
            self._read[scenario] = {
                method: found[name, self.estimand]
                for name, method in names.items()
                if (name, self.estimand) in found
            }
        return self._read[scenario]

    def rows(self, scenario: int, *needed: str) -> dict[int, Rows]:
        """The successful fits of the methods that have finite values in the needed columns."""
        found = {method: sound_rows(rows) for method, rows in self.all_rows(scenario).items()}
        return {
            method: rows
            for method, rows in found.items()
            if np.all([np.isfinite(rows[name]) for name in needed], axis=0).any()
        }

    def histograms(self, scenario: int, *, standard: bool = False) -> Histograms:
        """Of the estimates, or if `standard` of (estimate − truth)/SE."""
        rows, model_ses = self.rows(scenario, "estimate"), self.contents.summary(self.estimand, "model_se")
        if standard:
            return histograms(standardised(rows), np.ones(len(self.contents.methods)), 3)
        return histograms(rows, model_ses.value[scenario])

    def at(self, scenarios: Sequence[int]) -> str:
        """As in " at n = 10", if there is only one scenario."""
        return self.contents.at(scenarios[0]) if len(scenarios) == 1 else ""

    def heading(self, scenario: int) -> str:
        return ": ".join(filter(None, [self.estimand, self.contents.label(scenario)]))

    def names(self, methods: Sequence[int] | dict[int, Rows]) -> list[str]:
        return [self.contents.methods[method] for method in methods]

    def refuse(self, what: str, scenarios: Sequence[int]) -> InputError:
        return InputError(f"there are no {what} for {self.estimand}{self.at(scenarios)}")
