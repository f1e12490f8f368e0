"""Writing a table of estimates as a results folder, which `load` and `report` then open like any other."""

import hashlib
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from simstudy.arrays import Array
from simstudy.datafiles import Data, as_table
from simstudy.datafiles.columns import holds_numbers
from simstudy.errors import InputError, unknown
from simstudy.keys import key
from simstudy.outcome import RESULTS, Outcome, Status
from simstudy.store import pieces
from simstudy.store.manifest import Manifest, ScenarioRecord, write_manifest
from simstudy.store.stock import Want, take_stock
from simstudy.store.writer import PENDING, add_piece, claim
from simstudy.study.grid import scenario_id
from simstudy.workflows.elsewhere.columns import (
    NO_RESULT,
    Inference,
    Names,
    Truth,
    existing,
    find_roles,
    long_table,
)
from simstudy.workflows.elsewhere.design import find_scenarios, infer_factors, number_replicates
from simstudy.workflows.folders.finish import finish
from simstudy.workflows.folders.provenance import path_from
from simstudy.workflows.folders.publish import rearrange, refuse_takeover
from simstudy.workflows.progress import Display
from simstudy.workflows.results import Results
from simstudy.workflows.versions import versions

SOURCE = "estimates_from"  # the key of the manifest's study that says where the estimates came from
_STORED = ("truth", *RESULTS, "status")


def summarise_estimates(
    data: Data,
    out: str | os.PathLike[str] | None = None,
    *,
    estimate: Names = None,
    se: Names = None,
    lower: Names = None,
    upper: Names = None,
    p_value: Names = None,
    truth: Truth = None,
    by: Names = None,
    method: str | None = None,
    estimand: str | None = None,
    replicate: str | None = None,
    converged: str | None = None,
    df: str | float | None = None,
    h0: float | None = None,
    level: float = 0.95,
    reference: str | None = None,
    title: str = "",
    sheet: str | None = None,
    encoding: str | None = None,
    report: bool = True,
    formats: Sequence[str] = (),
) -> Results:
    """Summarise estimates from a file or a DataFrame. The keywords name its columns.

    A column named like its keyword is found unasked, and "none" says that there is no such column. `truth`
    and `df` may be numbers, and `truth` a number for each estimand. `by` names the factors. Without limits
    or p-values, `se` gives Wald intervals at `level` and, with `h0`, tests; `df` makes those t.
    """
    if not 0 < level < 1:
        raise InputError(f"--level must be between 0 and 1, as in 0.95, but is {level:g}")
    if h0 is not None and not math.isfinite(h0):
        raise InputError(f"--h0 must be a finite number, but is {h0}")
    table = as_table(data, sheet=sheet, encoding=encoding, labels=True)
    table = table.astype({name: float for name, column in table.items() if holds_numbers(column)})
    given = dict(zip(RESULTS, (estimate, se, lower, upper, p_value), strict=True))
    given |= {"method": method, "estimand": estimand, "replicate": replicate, "converged": converged}
    factors = [] if by is None else existing(table, "by", by)
    roles = find_roles(table, {**given, "truth": truth, "df": df}, factors)
    long = long_table(table, roles, Inference(truth, df, level, h0))
    factors = infer_factors(table, roles) if by is None else factors
    numbers, scenarios = find_scenarios(table, factors)
    long["scenario"] = numbers[long["position"]]
    long["replicate"] = number_replicates(table, long, next(iter(roles.get("replicate", ())), None))
    methods, estimands = list(long["method"].unique()), list(long["estimand"].unique())
    if reference is not None:
        if reference not in methods:
            raise InputError(f"--reference: {unknown('method', reference, methods)}")
        methods.sort(key=lambda name: name != reference)

    file = Path(table.attrs.get("file", "estimates"))
    used = {*factors, *(name for names in roles.values() for name in names)}
    study = {
        "title": title,
        "level": level,
        SOURCE: {
            "file": file.name if "file" in table.attrs else None,
            "columns": {**roles, **({"by": factors} if factors else {})},
            "unused": [name for name in table.columns if name not in used],
        },
        "estimands": {name: _described(name, roles, truth, h0) for name in estimands},
        "methods": {name: {} for name in methods},
    }
    folder = Path("results", file.stem) if out is None else Path(out)
    origin = path_from(folder, file) if "file" in table.attrs else None
    manifest = Manifest(file.stem, study, None, level, tuple(methods), (), versions(), file=origin)
    with claim(folder) as previous:
        if previous is not None and SOURCE not in previous.study:
            raise InputError(f"{folder}: this folder holds the results of a simulation. Name another")
        if out is None:
            refuse_takeover(folder, previous, file)
        _store(folder, manifest, long, scenarios, previous)
        return finish(folder, report=report, formats=formats)


def _described(
    estimand: str, roles: Mapping[str, Sequence[str]], truth: Truth, h0: float | None
) -> dict[str, Any]:
    stated = (
        roles["truth"][0]
        if "truth" in roles
        else truth.get(estimand)
        if isinstance(truth, Mapping)
        else truth
    )
    return {"truth": stated} | ({} if h0 is None else {"h0": h0})


def _store(
    folder: Path,
    manifest: Manifest,
    long: pd.DataFrame,
    scenarios: Sequence[Mapping[str, Any]],
    previous: Manifest | None,
) -> None:
    if previous is None:
        write_manifest(folder, manifest)
    columns = {name: long[name].to_numpy() for name in (*_STORED, "replicate")}
    columns["estimand"], estimands = pd.factorize(long["estimand"])
    columns["message"], texts = pd.factorize(long["message"])
    cells = long.groupby(["scenario", "method"], observed=True).indices
    counts = long.groupby("scenario")["replicate"].max().to_numpy() + 1
    records, wanted = [], {}
    batch: list[tuple[pieces.Segment, pa.Table]] = []
    held = 0
    for index, factors in enumerate(scenarios):
        identity, count, keys = scenario_id(factors), int(counts[index]), {}
        for method in (name for name in manifest.methods if (index, name) in cells):
            rows = {name: values[cells[index, method]] for name, values in columns.items()}
            outcome, truths = _outcome(rows, list(estimands), [str(text) for text in texts], count)
            keys[method] = key(identity, method, _digest(outcome, truths))
            wanted[keys[method]] = Want(index + 1, [range(count)])
            for segment, table in _segments(keys[method], index + 1, method, outcome, truths):
                batch.append((segment, table))
                if (held := held + table.num_rows) >= pieces.PIECE_ROWS:
                    add_piece(folder, pieces.encode(batch), PENDING)
                    batch, held = [], 0
        records.append(ScenarioRecord(index + 1, identity, factors, count, keys, factors))
    if batch:
        add_piece(folder, pieces.encode(batch), PENDING)
    manifest = replace(manifest, scenarios=tuple(records))
    rearrange(folder, manifest, take_stock(folder), wanted, previous, Display(True).say)
    write_manifest(folder, replace(manifest, complete=True))


def _outcome(
    rows: Mapping[str, Array], estimands: Sequence[str], texts: Sequence[str], count: int
) -> tuple[Outcome, Array]:
    """One method's rows in one scenario, with their (E, B) truths. A replicate without a row has failed."""
    present, row = np.unique(rows["estimand"], return_inverse=True)
    outcome, where = Outcome.empty([estimands[i] for i in present], count), (row, rows["replicate"])
    outcome.fail(slice(None), Status.ERROR, NO_RESULT)
    outcome.status[where] = rows["status"]
    used, message = np.unique(rows["message"], return_inverse=True)
    outcome.message[where] = np.array([outcome.code(texts[i]) for i in used])[message]
    for name in RESULTS:
        outcome.numbers[name][where] = np.where(rows["status"] < Status.NOT_CONVERGED, rows[name], np.nan)
    truths = np.full(outcome.status.shape, np.nan)
    truths[where] = rows["truth"]
    return outcome, truths


def _digest(outcome: Outcome, truths: Array) -> list[Any]:
    digest = hashlib.sha256()
    for array in (truths, outcome.status, outcome.message, *(outcome.numbers[name] for name in RESULTS)):
        digest.update(array.data)
    return [digest.hexdigest(), outcome.estimands, outcome.texts]


def _segments(
    content: str, scenario: int, method: str, outcome: Outcome, truths: Array
) -> Iterator[tuple[pieces.Segment, pa.Table]]:
    size = max(pieces.PIECE_ROWS // len(outcome.estimands), 1)
    for start in range(0, outcome.size, size):
        part = slice(start, min(start + size, outcome.size))
        segment = pieces.Segment(content, scenario, method, outcome.estimands, part.start, part.stop)
        true = dict(zip(outcome.estimands, truths[:, part], strict=True))
        yield segment, pieces.to_table(segment, outcome.take(part), true)
