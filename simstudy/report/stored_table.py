"""A table of a results folder, read as arrays over scenarios and methods."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pandas as pd

from simstudy.arrays import Array
from simstudy.measures.averages import DOMINATED, FINITE_ONLY
from simstudy.measures.evidence import MeasureGrid
from simstudy.report.hypotheses import rejection_kinds
from simstudy.report.words import REJECTIONS
from simstudy.store.folder import Folder
from simstudy.store.tables import read_result


class StoredTable:
    """A stored table, from which one measure at a time is taken. An absent file is an empty table."""

    def __init__(self, folder: Folder, name: str, *keys: str, summary: "StoredTable | None" = None) -> None:
        """`summary` is the folder's, unless this is it."""
        manifest = folder.manifest
        self.frame = read_result(folder.path, name, manifest)
        self._folder, self._summary = folder, summary or self
        self._shape = len(manifest.scenarios), len(manifest.methods)
        self._kinds: dict[str, dict[str, Array]] = {}
        self._taken: dict[tuple[str, ...], MeasureGrid] = {}
        grouped = self.frame.groupby(["estimand", "measure", *keys], sort=False).indices
        self.rows: Mapping[tuple[str, ...], Array] = dict(
            sorted(grouped.items(), key=lambda each: each[1][0])
        )
        ids = pd.Index([each.id for each in manifest.scenarios])
        self._scenario = ids.get_indexer(self.frame["scenario_id"])
        self._method = pd.Index(manifest.methods).get_indexer(self.frame["method"])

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
            for name, kind in self._summary._rejection_kinds(key[0]).items():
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

    def _rejection_kinds(self, estimand: str) -> dict[str, Array]:
        if estimand not in self._kinds:
            tested, spreads = self(estimand, "rejection").present, self(estimand, "empirical_se").value
            self._kinds[estimand] = rejection_kinds(self._folder, estimand, tested, spreads)
        return self._kinds[estimand]

    def _rounding(self, estimand: str, measure: str) -> Array:
        """How far arithmetic alone can move a difference from 0, as where two methods agree."""
        summary = self._summary
        if measure == "mse_difference":
            return 1e-7 * summary(estimand, "mse").value
        return np.asarray(
            1e-7 * summary(estimand, "empirical_se").value + 1e-14 * abs(summary(estimand, "mean").value)
        )
