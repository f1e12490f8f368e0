"""What a results folder says, arranged for tables, figures and findings.

Scenarios and methods are given by position, from 0. S counts the scenarios and M the methods.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from simstudy.arrays import Array
from simstudy.measures import pooling
from simstudy.measures.evidence import MeasureGrid, side, tail_for
from simstudy.measures.rows import Cell, Rows
from simstudy.measures.targets import Evidence
from simstudy.report.factors import Factor, varied_factors
from simstudy.report.fit_counts import FitCounts
from simstudy.report.stored_table import StoredTable
from simstudy.report.words import REJECTIONS, SIZE, is_rate, plain, series, settings, stored_name
from simstudy.store.folder import Folder
from simstudy.store.tables import COMMON, COMPARISONS, CURVES, EXACT, SUMMARY, as_cell, read_result

_NO_CURVE = np.empty(0), np.empty(0)


class Contents:
    """A results folder with its tables, each read when it is first needed."""

    def __init__(self, folder: Folder) -> None:
        self.folder, self.manifest = folder, folder.manifest
        self.study: Mapping[str, Any] = folder.manifest.study
        self.scenarios, self.methods = folder.manifest.scenarios, folder.manifest.methods
        self._evidence: dict[tuple[str, str, int], Evidence] = {}

    @cached_property
    def summary(self) -> StoredTable:
        return StoredTable(self.folder, SUMMARY)

    @cached_property
    def common(self) -> StoredTable:
        return StoredTable(self.folder, COMMON, summary=self.summary)

    @cached_property
    def comparisons(self) -> StoredTable:
        return StoredTable(self.folder, COMPARISONS, "reference", summary=self.summary)

    @cached_property
    def exact(self) -> StoredTable:
        return StoredTable(self.folder, EXACT, "source", summary=self.summary)

    def chunks(
        self, scenario: int, columns: Sequence[str], methods: Sequence[str] | None = None
    ) -> Iterator[dict[Cell, Rows]]:
        """A scenario's replicates, a few at a time."""
        return self.folder.chunks(self.scenarios[scenario], columns, methods)

    @cached_property
    def _curves(self) -> dict[tuple[str, ...], tuple[Array, Array]]:
        """By the factor that they run along, the estimand, the measure, the method and the other levels."""
        found = {}
        for along, part in read_result(self.folder.path, CURVES, self.manifest).groupby("along"):
            part = part.sort_values(along)
            x, y = part[along].to_numpy(float), part["exact"].to_numpy(float)
            keys = ["estimand", "measure", "method", *(f.name for f in self.factors if f.name != along)]
            for key, rows in part.groupby(keys, dropna=False).indices.items():
                found[along, *(plain(None if pd.isna(each) else each) for each in key)] = x[rows], y[rows]
        return found

    def curve(self, estimand: str, measure: str, method: int, along: Factor, at: int) -> tuple[Array, Array]:
        """The exact curve through a scenario, which is empty if there is none."""
        levels = (plain(as_cell(each.value(at))) for each in self.factors if each is not along)
        key = along.name, estimand, stored_name(measure), self.methods[method], *levels
        return self._curves.get(key, _NO_CURVE)

    @cached_property
    def estimands(self) -> list[str]:
        """In the study's order, with nested tests last."""
        found = dict.fromkeys(estimand for estimand, _ in self.summary.rows if estimand)
        stated = [name for name in self.study.get("estimands", ()) if name in found]
        return list(dict.fromkeys([*stated, *found]))

    @cached_property
    def subjects(self) -> list[str]:
        """The estimands, and then "" if a user's measure is of a method as a whole."""
        return [*self.estimands, *{estimand for estimand, _ in self.summary.rows} & {""}]

    @property
    def unestimated_note(self) -> str:
        """A line on the estimands and outcomes that no method gives, if there are any."""
        stated = [*(self.study.get("estimands") or ()), *(self.study.get("outcomes") or ())]
        absent = [name for name in stated if name not in self.estimands]
        if not absent or not self.manifest.is_simulated:
            return ""
        return (
            f"No method estimates {series(absent, word='or')}. Name it in a method, as in "
            f"estimates: {{{absent[0]}: coef.NAME}}, or among a function's results."
        )

    def measures(self, estimand: str) -> list[str]:
        """Those that have a value, with the rejection rate divided into its kinds."""
        stored = [measure for name, measure in self.summary.rows if name == estimand]
        found = [each for name in stored for each in (REJECTIONS if name == "rejection" else [name])]
        return [name for name in found if self.has(estimand, name)]

    @property
    def own_measures(self) -> Mapping[str, str]:
        """The user's measures, with their definitions."""
        return dict(self.study.get("measures", {}))

    @property
    def outcomes(self) -> Sequence[str]:
        return list(self.study.get("outcomes", ()))

    @cached_property
    def factors(self) -> list[Factor]:
        return varied_factors(self.manifest)

    @cached_property
    def along(self) -> Factor | None:
        """The factor for the horizontal axis: that of the exact curves, or the number with most levels."""
        curved = {key[0] for key in self._curves}
        return max(
            self.factors,
            key=lambda each: (each.name in curved, each.numeric, len(each.levels), each.name == "n"),
            default=None,
        )

    @cached_property
    def checks(self) -> int:
        """How many numbers the findings set against a target."""
        checked = {"bias", "se_ratio", "coverage", "rejection", *self.own_measures}
        if self.outcomes:
            checked.add("mean")
        checked |= {f"{name}_difference" for name in ("mse", "rejection", "mean", *self.own_measures)}
        tables = self.summary, self.comparisons
        count = sum(table(*key).present.sum() for table in tables for key in table.rows if key[1] in checked)
        # Each method's values are also pooled, over all scenarios and over each level of each factor.
        pools = sum(len(each.levels) + 2 for each in self.factors)
        series = sum(len(self.methods_with(*key)) for key in self.summary.rows if key[1] in checked)
        return int(count) + len(self.exact.frame) + pools * series

    @property
    def tail(self) -> float:
        return tail_for(self.checks)

    def label(self, scenario: int, factors: Sequence[Factor] | None = None) -> str:
        """As in "n = 10, phi = 0.25". It is empty where nothing varies."""
        chosen = self.factors if factors is None else factors
        present = (each for each in chosen if each.value(scenario) is not None)
        return settings({each.name: each.texts[each.codes[scenario]] for each in present})

    def labels(
        self, scenarios: Iterable[int], factors: Sequence[Factor], longest: int
    ) -> tuple[list[str], str]:
        """If any label would be too long, all give their levels alone, and the factors' names come apart."""
        chosen = list(scenarios)
        labels = [self.label(each, factors) for each in chosen]
        if max(map(len, labels), default=0) <= longest:
            return labels, ""
        levels = (", ".join(factor.texts[factor.codes[each]] for factor in factors) for each in chosen)
        return [f"({each})" for each in levels], f"({', '.join(each.name for each in factors)})"

    def at(self, scenario: int) -> str:
        """As in " at n = 10", to follow a phrase."""
        return f" at {label}" if (label := self.label(scenario)) else ""

    def has(self, estimand: str, measure: str) -> bool:
        return bool(self.summary(estimand, measure).present.any())

    def present(self, estimand: str) -> Array:
        """(S, M) marks of where a method reports on an estimand. It then has a failure rate."""
        measures = ["failure_rate"] if estimand else self.measures(estimand)
        return np.asarray(np.any([self.summary(estimand, name).present for name in measures], axis=0))

    def methods_with(self, estimand: str, measure: str = "") -> list[int]:
        present = self.summary(estimand, measure).present if measure else self.present(estimand)
        return [int(each) for each in np.flatnonzero(present.any(axis=0))]

    def same_estimates(self, estimand: str) -> list[list[int]]:
        """The methods with estimates, grouped where these differ by 0 in every replicate."""
        found: list[list[int]] = []
        for first in self.methods_with(estimand, "mean"):
            if not any(first in group for group in found):
                values = self.comparisons(estimand, "bias_difference", self.methods[first])
                same = (values.value == 0) & (values.mcse == 0)
                # Where neither has a finite estimate there is nothing to compare.
                means = self.summary(estimand, "mean").used
                blank = (means < 2) & (means == means[:, [first]])
                found.append([first, *np.flatnonzero((same | blank).all(axis=0) & same.any(axis=0)).tolist()])
        return found

    @cached_property
    def fits(self) -> FitCounts:
        return FitCounts(self.folder, self.summary, self.estimands)

    def picks(self, criterion: str) -> MeasureGrid:
        """A method's picks repeat under each of its estimands, so any one of them serves."""
        found = [self.summary(estimand, criterion) for estimand in self.estimands]
        value, mcse = (np.fmax.reduce([getattr(each, part) for each in found]) for part in ("value", "mcse"))
        return replace(found[0], value=value, mcse=mcse)

    def truth_error(self, estimand: str) -> Array:
        """(S,) Monte Carlo SEs of a simulated truth, and 0 for any other."""
        return np.array([each.truths.get(estimand, {}).get("mcse", 0.0) for each in self.scenarios])

    def evidence(self, estimand: str, measure: str, method: int) -> Evidence:
        if (key := (estimand, measure, method)) not in self._evidence:
            self._evidence[key] = Evidence(
                **{name: each[:, method] for name, each in vars(self.summary(estimand, measure)).items()},
                measure=stored_name(measure),
                is_rate=is_rate(measure),
                target=self.target(measure),
                tail=self.tail,
                truth_error=self.truth_error(estimand),
                spread=self.summary(estimand, "empirical_se").value[:, method],
                directions=partial(self._directions_of, estimand, stored_name(measure), method),
            )
        return self._evidence[key]

    def _directions_of(self, estimand: str, measure: str, method: int) -> Array:
        """(S, BATCHES) directions of a measure's Monte Carlo errors, which tell how they are correlated."""
        if measure not in pooling.DIRECTED or (estimand, method) not in self._directions:
            return np.zeros((len(self.scenarios), pooling.BATCHES))
        return self._directions[estimand, method][:, pooling.DIRECTED[measure]]

    @cached_property
    def _directions(self) -> dict[tuple[str, int], Array]:
        """The first chunk of replicates is plenty for a correlation."""
        found: dict[tuple[str, int], Array] = {}
        for scenario in range(len(self.scenarios)):
            for (name, estimand), rows in next(self.chunks(scenario, pooling.COLUMNS), {}).items():
                own, key = pooling.directions(rows, self.manifest.level), (estimand, self.methods.index(name))
                if key not in found:
                    found[key] = np.zeros((len(self.scenarios), *own.shape), np.float32)
                found[key][scenario] = own
        return found

    def disagrees(self, estimand: str, measure: str) -> Array:
        """(S, M) marks of the values that differ from their exact ones."""
        values = self.summary(estimand, measure)
        # For a discrete estimate these two jump with the smallest change in the replicates.
        if measure in ("median_bias", "bias_eliminated_coverage") or np.isnan(values.exact).all():
            return np.zeros_like(values.present)
        error = self.truth_error(estimand)[:, None] if measure == "bias" else 0
        return np.asarray(side(values, values.exact, self.tail, rate=is_rate(measure), error=error) != 0)

    def target(self, measure: str) -> float | None:
        """What a perfect method would give."""
        level = self.manifest.level
        targets = dict.fromkeys(("bias", "relative_bias", "median_bias"), 0.0) | {"se_ratio": 1.0}
        targets |= dict.fromkeys(("coverage", "bias_eliminated_coverage"), level)
        targets |= dict.fromkeys(("miss_low", "miss_high"), (1 - level) / 2)
        return (targets | {SIZE: 1 - level}).get(measure)
