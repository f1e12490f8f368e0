"""What a results folder says, arranged for tables, figures and findings.

Scenarios and methods are given by position, from 0. S counts the scenarios and M the methods.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from simstudy.arrays import Array
from simstudy.errors import InputError
from simstudy.expressions import Scope, constant, evaluate, names, parse
from simstudy.expressions.values import number
from simstudy.measures import pooling
from simstudy.measures.averages import DOMINATED, FINITE_ONLY
from simstudy.measures.evidence import MeasureGrid, is_null, side, tail_for
from simstudy.measures.rows import Cell, Rows
from simstudy.measures.terms import succeeded
from simstudy.outcome import FELL_BACK, Status
from simstudy.report.design import Factor, varied_factors
from simstudy.report.words import REJECTIONS, SIZE, is_rate, plain, settings
from simstudy.store.folder import Folder
from simstudy.store.tables import COMMON, COMPARISONS, CURVES, EXACT, SUMMARY, as_cell, read_result

_NO_CURVE = np.empty(0), np.empty(0)
_STATUSES = {
    "boundary_rate": [Status.BOUNDARY],
    "infinite_rate": [Status.INFINITE],
    "failure_rate": [status for status in Status if status >= Status.NOT_CONVERGED],
}


def fits_with(rate: str, estimands: Iterable[Rows]) -> Array:
    """The numbers of a method's replicates in which some estimand has the status of a rate."""
    chosen = [rows["replicate"][np.isin(rows["status"], _STATUSES[rate])] for rows in estimands]
    return np.unique(np.concatenate(chosen))


class StoredTable:
    """A stored table, from which one measure at a time is taken. An absent file is an empty table."""

    def __init__(self, contents: "Contents", name: str, *keys: str) -> None:
        self.frame = read_result(contents.folder.path, name, contents.manifest)
        self._contents = contents
        self._shape = len(contents.scenarios), len(contents.methods)
        self._taken: dict[tuple[str, ...], MeasureGrid] = {}
        grouped = self.frame.groupby(["estimand", "measure", *keys], sort=False).indices
        self.rows: Mapping[tuple[str, ...], Array] = dict(
            sorted(grouped.items(), key=lambda each: each[1][0])
        )
        ids = pd.Index([each.id for each in contents.scenarios])
        self._scenario = ids.get_indexer(self.frame["scenario_id"])
        self._method = pd.Index(contents.methods).get_indexer(self.frame["method"])

    @cached_property
    def _columns(self) -> dict[str, Array]:
        frame = self.frame.reindex(columns=["value", "mcse", "used", "exact"])
        notes = self.frame.reindex(columns=["note"], fill_value="")["note"]
        return {name: frame[name].to_numpy(float) for name in frame} | {
            "finite_only": notes.str.contains(FINITE_ONLY).to_numpy(bool),
            "dominated": notes.str.contains(DOMINATED).to_numpy(bool),
        }

    def __call__(self, *key: str) -> MeasureGrid:
        """The values for an estimand, a measure and this table's further keys."""
        if key not in self._taken and key[1] in REJECTIONS:
            for name, kind in self._contents.rejection_kinds(key[0]).items():
                self._taken[key[0], name, *key[2:]] = self(key[0], "rejection", *key[2:]).only(kind)
        if key not in self._taken:
            arrays = {name: np.full(self._shape, np.nan) for name in ("value", "mcse", "exact")}
            arrays |= {name: np.zeros(self._shape, bool) for name in ("finite_only", "dominated")}
            arrays["used"] = np.zeros(self._shape, int)
            if (rows := self.rows.get(key)) is not None:
                rows = rows[(self._scenario[rows] >= 0) & (self._method[rows] >= 0)]
                for name, array in arrays.items():
                    column = self._columns[name][rows]
                    filled = np.nan_to_num(column) if name == "used" else column
                    array[self._scenario[rows], self._method[rows]] = filled
            if key[1] in ("median_bias", "bias_difference", "mse_difference"):
                noise = np.hypot(arrays["value"], arrays["mcse"]) < self._rounding(*key[:2])
                arrays["value"][noise] = arrays["mcse"][noise] = 0
            self._taken[key] = MeasureGrid(**arrays)
        return self._taken[key]

    def _rounding(self, estimand: str, measure: str) -> Array:
        """How far arithmetic alone can move a difference from 0, as where two methods agree."""
        summary = self._contents.summary
        if measure == "mse_difference":
            return 1e-7 * summary(estimand, "mse").value
        return np.asarray(
            1e-7 * summary(estimand, "empirical_se").value + 1e-14 * abs(summary(estimand, "mean").value)
        )


class Contents:
    """A results folder with its tables, each read when it is first needed."""

    def __init__(self, folder: Folder) -> None:
        self.folder, self.manifest = folder, folder.manifest
        self.study: Mapping[str, Any] = folder.manifest.study
        self.scenarios, self.methods = folder.manifest.scenarios, folder.manifest.methods
        self._counts: dict[str, Array] = {}
        self._kinds: dict[str, dict[str, Array]] = {}

    @cached_property
    def summary(self) -> StoredTable:
        return StoredTable(self, SUMMARY)

    @cached_property
    def common(self) -> StoredTable:
        return StoredTable(self, COMMON)

    @cached_property
    def comparisons(self) -> StoredTable:
        return StoredTable(self, COMPARISONS, "reference")

    @cached_property
    def exact(self) -> StoredTable:
        return StoredTable(self, EXACT, "source")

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
        measure = "rejection" if measure in REJECTIONS else measure
        return self._curves.get((along.name, estimand, measure, self.methods[method], *levels), _NO_CURVE)

    @cached_property
    def estimands(self) -> list[str]:
        """In the study's order, with nested tests last."""
        found = dict.fromkeys(estimand for estimand, _ in self.summary.rows if estimand)
        stated = [name for name in self.study.get("estimands", ()) if name in found]
        return list(dict.fromkeys([*stated, *found]))

    @cached_property
    def subjects(self) -> list[str]:
        """The estimands, and then "" if a user's measure is of a method as a whole."""
        return self.estimands + [""] * any(not estimand for estimand, _ in self.summary.rows)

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
        checked = ("bias", "se_ratio", "coverage", "rejection", "mse_difference", "rejection_difference")
        tables = self.summary, self.comparisons
        count = sum(table(*key).present.sum() for table in tables for key in table.rows if key[1] in checked)
        # Each method's values are also pooled, over all scenarios and over each level of each factor.
        pools = sum(len(each.levels) + 2 for each in self.factors) * bool(self.factors)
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

    def twins(self, estimand: str) -> list[list[int]]:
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

    def counts(self, rate: str) -> Array:
        """(S, M) numbers of fits in which some estimand has the status of a rate."""
        if rate not in self._counts:
            found = [self.summary(estimand, rate) for estimand in self.estimands]
            each = (
                np.array([np.nan_to_num(values.value) * values.used for values in found]).round().astype(int)
            )
            counts = self._counts[rate] = each.max(axis=0)
            # Only the replicates can tell whether two estimands had it in the same fits.
            for scenario, method in np.argwhere((np.count_nonzero(each, axis=0) > 1) & (counts < self.fits)):
                chunks = self.chunks(scenario, ["replicate"], [self.methods[method]])
                counts[scenario, method] = sum(len(fits_with(rate, cells.values())) for cells in chunks)
        return self._counts[rate]

    @cached_property
    def stand_ins(self) -> dict[int, dict[str, Array]]:
        """For each method that failed and fell back, the (S,) numbers of times that each other stood in."""
        found: dict[int, dict[str, Array]] = {}
        for method, name in enumerate(self.methods):
            if fallback := self.study["methods"][name].get("fallback"):
                counts = np.zeros(len(self.scenarios), int)
                for scenario in range(len(self.scenarios)):
                    for cells in self.chunks(scenario, ["message"], [name]):
                        stood = [
                            succeeded(r) & [t.startswith(FELL_BACK) for t in r["message"]]
                            for r in cells.values()
                        ]
                        counts[scenario] += np.any(stood, axis=0).sum()
                if counts.any():
                    found[method] = {fallback: counts}
        return found

    @cached_property
    def choices(self) -> dict[int, dict[str, Array]]:
        """For each method that chooses among others, the (S,) numbers of times that it chose each."""
        return {}

    @cached_property
    def fallbacks(self) -> Array:
        """(S, M) numbers of fits that failed, and for which another method's results count."""
        counts = np.zeros_like(self.fits)
        for method, others in self.stand_ins.items():
            counts[:, method] = sum(others.values())
        return counts

    @cached_property
    def fits(self) -> Array:
        """(S, M) numbers of fits."""
        return np.asarray(np.max([self.summary(each, "failure_rate").used for each in self.estimands], 0))

    @property
    def knows_boundaries(self) -> bool:
        """Estimates from a user's function or from elsewhere may be on a boundary without saying so."""
        stated = "status" in self.manifest.estimates_from.get("columns", ())
        built_in = any("family" in method for method in self.study["methods"].values())
        return stated or built_in or bool(self.counts("boundary_rate").any())

    def picks(self, criterion: str) -> MeasureGrid:
        """A method's picks repeat under each of its estimands, so any one of them serves."""
        found = [self.summary(estimand, criterion) for estimand in self.estimands]
        value, mcse = (np.fmax.reduce([getattr(each, part) for each in found]) for part in ("value", "mcse"))
        return replace(found[0], value=value, mcse=mcse)

    def truth_error(self, estimand: str) -> Array:
        """(S,) Monte Carlo SEs of a simulated truth, and 0 for any other."""
        return np.array([each.truths.get(estimand, {}).get("mcse", 0.0) for each in self.scenarios])

    def directions(self, estimand: str, measure: str, method: int) -> Array:
        """(S, BATCHES) directions of a measure's Monte Carlo errors, which tell how they are correlated."""
        place = pooling.DIRECTED.get("rejection" if measure in REJECTIONS else measure)
        if place is None or (estimand, method) not in self._directions:
            return np.zeros((len(self.scenarios), pooling.BATCHES))
        return self._directions[estimand, method][:, place]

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

    def h0(self, estimand: str) -> Any:
        """The value tested, as the study gives it. It is None if the study gives none."""
        stated = self.study.get("estimands", {}).get(estimand)
        return stated.get("h0") if isinstance(stated, Mapping) else None

    def testers(self, estimand: str) -> Array:
        """(M,) marks of the methods whose p-value is known to test the estimand against `h0`, or else 0.

        A function's own p-value may test anything, so it is taken to test h0 only if the study states one.
        """
        stated = self.h0(estimand) is not None
        methods = (self.study["methods"][name] for name in self.methods)
        return np.array([stated or estimand in each.get("estimates", ()) for each in methods])

    def rejection_kinds(self, estimand: str) -> dict[str, Array]:
        """(S, M) marks of where a rejection rate is each of REJECTIONS."""
        if estimand not in self._kinds:
            self._kinds[estimand] = self._divide_rejections(estimand)
        return self._kinds[estimand]

    def _divide_rejections(self, estimand: str) -> dict[str, Array]:
        known = self.summary(estimand, "rejection").present & self.testers(estimand)
        verdicts = [
            self._is_null(index, estimand, int(row.argmax())) if row.any() else None
            for index, row in enumerate(known)
        ]
        null, false = (known & np.array([[each is side] for each in verdicts]) for side in (True, False))
        return dict(zip(REJECTIONS, (null, false, ~null & ~false), strict=True))

    def _is_null(self, index: int, estimand: str, method: int) -> bool | None:
        scenario, name = self.scenarios[index], self.methods[method]
        truth = next(self.chunks(index, ["truth"], [name]))[name, estimand]["truth"]
        try:
            tested = parse(self.h0(estimand) or 0)
            values = {**scenario.factors, **scenario.values}
            scope = Scope({name: constant(values[name]) for name in names(tested) if name in values})
            h0 = number(evaluate(tested.root, scope), "h0")
        except InputError:  # it depends on the data
            return True if self.h0(estimand) == self.study["estimands"][estimand].get("truth") else None
        spread = np.nan_to_num(self.summary(estimand, "empirical_se").value[index])
        error = scenario.truths.get(estimand, {}).get("mcse", 0)
        return is_null(truth, h0, spread.min(where=spread > 0, initial=1), error)
