"""The tables of a results folder, made from its replicates one scenario at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from simstudy.measures.averages import Measured
from simstudy.measures.comparisons import compare, pairs
from simstudy.measures.performance import measure, succeeded
from simstudy.measures.picks import FIT_COLUMNS, picks, whole_fit
from simstudy.measures.rows import MEASURED, Cell, Rows
from simstudy.store.folder import Folder
from simstudy.store.manifest import ScenarioRecord
from simstudy.store.tables import (
    COLUMNS,
    COMMON,
    COMPARISONS,
    EXACT,
    SUMMARY,
    read_result,
    with_factors,
)

Record = tuple[Any, ...]
Measures = dict[str, Measured]
Spread = Callable[..., Iterator[Any]]  # `map`, or a pool's

# Below this many replicates the time goes to the interpreter, where threads only get in each other's way.
_WORTH_THREADS = 30_000
_THREADS = 4  # each holds a few copies of a column, and memory is the bottleneck beyond that


def summarise_folder(folder: Folder) -> dict[str, pd.DataFrame]:
    """The tables SUMMARY, COMPARISONS and COMMON."""
    manifest = folder.manifest
    records: dict[str, list[Record]] = {SUMMARY: [], COMPARISONS: [], COMMON: []}
    with ThreadPoolExecutor(_THREADS) as pool:
        for scenario in manifest.scenarios:
            spread: Spread = pool.map if scenario.replicates >= _WORTH_THREADS else map
            for name, labels, measures in _summarise(folder, scenario, spread):
                records[name] += [(scenario.number, *labels, key, *each) for key, each in measures.items()]
    tables = {}
    for name, rows in records.items():
        table = pd.DataFrame(rows, columns=[column for column in COLUMNS[name] if column != "exact"])
        tables[name] = with_factors(table.reindex(columns=COLUMNS[name]), manifest)
    tables[SUMMARY]["exact"] = _exact_values(tables[SUMMARY], read_result(folder.path, EXACT, manifest))
    return tables


def _exact_values(summary: pd.DataFrame, exact: pd.DataFrame) -> Any:
    """The Cramér-Rao bound is left out: it is no measure's value."""
    keys = ["scenario_id", "method", "estimand", "measure"]
    known = exact[exact["source"].isin(["enumeration", "theory"])]
    if known.empty or summary.empty:
        return np.nan
    return summary[keys].merge(known.drop_duplicates(keys), how="left", on=keys)["exact"].to_numpy()


def _read(
    folder: Folder, scenario: ScenarioRecord, columns: Sequence[str], spread: Spread
) -> dict[Cell, Rows]:
    parts = spread(lambda method: folder.read(scenario, columns, [method]), scenario.keys)
    return {cell: rows for part in parts for cell, rows in part.items()}


def _summarise(
    folder: Folder, scenario: ScenarioRecord, spread: Spread
) -> Iterator[tuple[str, Sequence[str], Measures]]:
    """Each set of measures, with its table and its labels there."""
    level, rivals = folder.manifest.level, scenario.likelihoods if len(scenario.likelihoods) > 1 else {}
    own = paired = _read(folder, scenario, [*MEASURED, *(FIT_COLUMNS if rivals else ())], spread)
    if any(len(rows) != scenario.replicates for rows in own.values()):  # a run that was cut short
        paired = _on_shared_replicates(own, folder.read(scenario, ["replicate"]))
    methods: dict[str, list[str]] = {}
    for method, estimand in own:
        methods.setdefault(estimand, []).append(method)
    contrasts = [(estimand, *pair) for estimand, names in methods.items() for pair in pairs(names)]
    fits = {
        name: whole_fit(estimands)
        for name in rivals
        if (estimands := [rows for (method, _), rows in paired.items() if method == name])
    }
    tasks = [
        *(partial(measure, rows, level) for rows in own.values()),
        *(partial(compare, paired[a, name], paired[b, name], level) for name, a, b in contrasts),
        partial(picks, fits, rivals, scenario.values.get("n")),
    ]
    *done, picked = spread(lambda task: task(), tasks)
    measured: dict[Cell, Measures] = dict(zip(own, done, strict=False))
    for cell, measures in measured.items():
        yield SUMMARY, cell, measures | picked.get(cell[0], {})
    for labels, measures in zip(contrasts, done[len(own) :], strict=True):
        yield COMPARISONS, labels, measures
    if any(measures["failure_rate"].value > 0 for measures in measured.values()):
        common = {
            estimand: reduce(np.logical_and, (succeeded(paired[name, estimand]) for name in names))
            for estimand, names in methods.items()
        }

        def on_common(cell: Cell) -> Measures:
            mask = common[cell[1]]
            if np.count_nonzero(mask) == len(own[cell]):
                return measured[cell]
            return measure(Rows({name: paired[cell][name][mask] for name in MEASURED}), level)

        for cell, measures in zip(own, spread(on_common, own), strict=True):
            yield COMMON, cell, measures


def _on_shared_replicates(cells: Mapping[Cell, Rows], numbers: Mapping[Cell, Rows]) -> dict[Cell, Rows]:
    shared = reduce(np.intersect1d, (rows["replicate"] for rows in numbers.values()))
    return {cell: rows.take(np.isin(numbers[cell]["replicate"], shared)) for cell, rows in cells.items()}
