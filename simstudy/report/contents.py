"""What a results folder says, arranged for tables, figures and findings.

Scenarios and methods are given by position, from 0. S counts the scenarios and M the methods.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from simstudy.arrays import Array
from simstudy.errors import InputError
from simstudy.expressions import Scope, constant, evaluate, names, parse
from simstudy.expressions.values import number
from simstudy.measures.averages import DOMINATED, FINITE_ONLY
from simstudy.outcome import Status
from simstudy.report.design import Factor, varied_factors
from simstudy.report.words import settings
from simstudy.store.folder import Folder
from simstudy.store.tables import COMMON, COMPARISONS, CURVES, EXACT, SUMMARY, read_result

_STATUSES = {
    "boundary_rate": [Status.BOUNDARY],
    "infinite_rate": [Status.INFINITE],
    "failure_rate": [status for status in Status if status >= Status.NOT_CONVERGED],
}


@dataclass(frozen=True)
class Values:
    """One measure for one estimand. Every array is (S, M), and NaN where there is no number."""

    value: Array
    mcse: Array
    used: Array
    exact: Array
    finite_only: Array
    dominated: Array

    @property
    def present(self) -> Array:
        return np.asarray(~np.isnan(self.value))

    @property
    def noted(self) -> Array:
        return np.asarray(self.finite_only | self.dominated)


@dataclass(frozen=True)
class Hypotheses:
    """Where a test's hypothesis is true, and where it is false. Both are (S,). Neither holds if unknown."""

    null: Array
    false: Array


class StoredTable:
    """A stored table, from which one measure at a time is taken. An absent file is an empty table."""

    def __init__(self, contents: "Contents", name: str, *keys: str) -> None:
        self.frame = read_result(contents.folder.path, name, contents.manifest)
        self._contents = contents
        self._shape = len(contents.scenarios), len(contents.methods)
        self._taken: dict[tuple[str, ...], Values] = {}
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

    def __call__(self, *key: str) -> Values:
        """The values for an estimand, a measure and this table's further keys."""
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
            self._taken[key] = Values(**arrays)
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
        self._hypotheses: dict[str, Hypotheses] = {}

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

    @cached_property
    def curves(self) -> pd.DataFrame:
        return read_result(self.folder.path, CURVES, self.manifest)

    @cached_property
    def _curve_rows(self) -> Mapping[tuple[str, ...], Array]:
        return dict(self.curves.groupby(["estimand", "measure", "method", "along"]).indices)

    def curve(self, estimand: str, measure: str, method: str, along: str) -> pd.DataFrame:
        return self.curves.iloc[self._curve_rows.get((estimand, measure, method, along), [])]

    @cached_property
    def estimands(self) -> list[str]:
        """In the study's order, with nested tests last."""
        found = dict.fromkeys(estimand for estimand, _ in self.summary.rows)
        stated = [name for name in self.study.get("estimands", ()) if name in found]
        return list(dict.fromkeys([*stated, *found]))

    @cached_property
    def factors(self) -> list[Factor]:
        return varied_factors(self.manifest)

    @cached_property
    def along(self) -> Factor | None:
        """The factor for the horizontal axis: that of the exact curves, or the number with most levels."""
        curved = set(self.curves["along"])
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
        return int(count) + len(self.exact.frame)

    def label(self, scenario: int, factors: Sequence[Factor] | None = None) -> str:
        """As in "n = 10, phi = 0.25". It is empty where nothing varies."""
        chosen = self.factors if factors is None else factors
        present = (each for each in chosen if each.value(scenario) is not None)
        return settings({each.name: each.texts[each.codes[scenario]] for each in present})

    def at(self, scenario: int) -> str:
        """As in " at n = 10", to follow a phrase."""
        return f" at {label}" if (label := self.label(scenario)) else ""

    def has(self, estimand: str, measure: str) -> bool:
        return bool(self.summary(estimand, measure).present.any())

    def methods_with(self, estimand: str, measure: str = "failure_rate") -> list[int]:
        """Every method that reports on an estimand has a failure rate."""
        return [int(each) for each in np.flatnonzero(self.summary(estimand, measure).present.any(axis=0))]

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
                cells = self.folder.read(self.scenarios[scenario], ["replicate"], [self.methods[method]])
                chosen = [
                    rows["replicate"][np.isin(rows["status"], _STATUSES[rate])] for rows in cells.values()
                ]
                counts[scenario, method] = len(np.unique(np.concatenate(chosen)))
        return self._counts[rate]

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

    def picks(self, criterion: str) -> Values:
        """A method's picks repeat under each of its estimands, so any one of them serves."""
        found = [self.summary(estimand, criterion) for estimand in self.estimands]
        value, mcse = (np.fmax.reduce([getattr(each, part) for each in found]) for part in ("value", "mcse"))
        return replace(found[0], value=value, mcse=mcse)

    def truth_error(self, estimand: str) -> Array:
        """(S,) Monte Carlo SEs of a simulated truth, and 0 for any other."""
        return np.array([each.truths.get(estimand, {}).get("mcse", 0.0) for each in self.scenarios])

    def h0(self, estimand: str) -> Any:
        """The value tested, as the study gives it."""
        stated = self.study.get("estimands", {}).get(estimand)
        return stated.get("h0", 0) if isinstance(stated, Mapping) else 0

    def hypotheses(self, estimand: str) -> Hypotheses:
        if estimand not in self._hypotheses:
            tested = self.summary(estimand, "rejection").present
            verdicts = [
                self._is_null(index, estimand, self.methods[row.argmax()]) if row.any() else None
                for index, row in enumerate(tested)
            ]
            self._hypotheses[estimand] = Hypotheses(
                *(np.array([verdict is side for verdict in verdicts]) for side in (True, False))
            )
        return self._hypotheses[estimand]

    def _is_null(self, index: int, estimand: str, method: str) -> bool | None:
        scenario = self.scenarios[index]
        truth = self.folder.read(scenario, ["truth"], [method])[method, estimand]["truth"]
        try:
            tested = parse(self.h0(estimand))
            values = {**scenario.factors, **scenario.values}
            scope = Scope({name: constant(values[name]) for name in names(tested) if name in values})
            h0 = number(evaluate(tested.root, scope), "h0")
        except InputError:  # it depends on the data
            return True if self.h0(estimand) == self.study["estimands"][estimand].get("truth") else None
        # A truth such as 0.3 - (0.1 + 0.2) misses 0 by rounding alone.
        spread = np.nan_to_num(self.summary(estimand, "empirical_se").value[index])
        gap, rounding = abs(truth - h0), 1e-12 * abs(h0) + 1e-9 * spread.min(where=spread > 0, initial=1)
        if (gap <= rounding).all():
            return True
        return (
            False if (gap > rounding + 4 * scenario.truths.get(estimand, {}).get("mcse", 0)).all() else None
        )
