"""From a table of estimates to its summary and report."""

import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from simstudy.datafiles import Data, as_table, holds_numbers
from simstudy.errors import InputError, unknown
from simstudy.outcome import RESULTS
from simstudy.plan.source import Problems
from simstudy.report.write import figure_formats
from simstudy.store.claim import claim
from simstudy.store.manifest import ESTIMATES_FROM, Manifest
from simstudy.study.measures import check_measures
from simstudy.study.versions import versions
from simstudy.workflows.folders.destination import refuse_takeover
from simstudy.workflows.folders.finish import finish
from simstudy.workflows.folders.paths import path_from, readable
from simstudy.workflows.results import Results
from simstudy.workflows.summarise.columns import Names, Truth, existing, find_roles, split_names
from simstudy.workflows.summarise.long import Inference, long_table
from simstudy.workflows.summarise.scenarios import (
    find_scenarios,
    infer_factors,
    number_replicates,
    refuse_doubtful_pairing,
)
from simstudy.workflows.summarise.store import store_table


def summarise_estimates(
    data: Data,
    out: str | os.PathLike[str] | None = None,
    *,
    estimate: Names = None,
    se: Names = None,
    variance: Names = None,
    lower: Names = None,
    upper: Names = None,
    p_value: Names = None,
    truth: Truth = None,
    by: Names = None,
    method: Names = None,
    estimand: str | None = None,
    replicate: Names = None,
    converged: str | None = None,
    outcomes: Names = None,
    measures: Mapping[str, str] | None = None,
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
    or p-values, `se` gives Wald intervals at `level` and, with `h0`, tests; `df` makes those t. `variance`
    may stand in for `se`. Several columns for `method` are joined by colons. `outcomes` names the results
    that have no truth, and `measures` is as in a study.
    """
    if not 0 < level < 1:
        raise InputError(f"--level must be between 0 and 1, as in 0.95, but is {level:g}")
    if h0 is not None and not math.isfinite(h0):
        raise InputError(f"--h0 must be a finite number, but is {h0}")
    formats = figure_formats(formats)
    table = as_table(data, sheet=sheet, encoding=encoding)
    table = table.astype({name: float for name, column in table.items() if holds_numbers(column)})
    outcomes = split_names(table, outcomes or [])
    if estimate is None and outcomes and set(outcomes) <= set(table.columns):
        estimate = outcomes
    given = dict(zip(RESULTS, (estimate, se, lower, upper, p_value), strict=True))
    given |= {"variance": variance}
    given |= {"method": method, "estimand": estimand, "replicate": replicate, "converged": converged}
    factors = [] if by is None else existing(table, "by", by)
    roles = find_roles(table, {**given, "truth": truth, "df": df}, factors)
    long = long_table(table, roles, Inference(truth, df, level, h0), outcomes)
    factors = infer_factors(table, roles) if by is None else factors
    numbers, scenarios = find_scenarios(table, factors)
    long["scenario"] = numbers[long["position"]]
    if replicate is None and "replicate" not in roles:
        refuse_doubtful_pairing(table, roles, factors)
    long["replicate"] = number_replicates(table, long, roles.get("replicate", ()))
    methods, estimands = list(long["method"].unique()), list(long["estimand"].unique())
    problems = Problems()
    check_measures(measures or {}, "--measure {}".format, scenarios, estimands, methods, problems)
    problems.raise_any()
    if reference is not None:
        if reference not in methods:
            raise InputError(f"--reference: {unknown('method', reference, methods)}")
        methods.sort(key=lambda name: name != reference)

    file = Path(table.attrs.get("file", "estimates"))
    used = {*factors, *(name for names in roles.values() for name in names)}
    study = {
        "title": readable(title),
        "level": level,
        ESTIMATES_FROM: {
            "file": readable(file.name) if "file" in table.attrs else None,
            "columns": {**roles, **({"by": factors} if factors else {})},
            "unused": [name for name in table.columns if name not in used],
        },
        "estimands": {name: _described(name, roles, truth, h0) for name in estimands if name not in outcomes},
        **({"outcomes": outcomes} if outcomes else {}),
        **({"measures": dict(measures)} if measures else {}),
        "methods": {name: {} for name in methods},
    }
    folder = Path("results", file.stem) if out is None else Path(out)
    origin = path_from(folder, file) if "file" in table.attrs else None
    manifest = Manifest(readable(file.stem), study, None, level, tuple(methods), (), versions(), file=origin)
    with claim(folder) as previous:
        if previous is not None and previous.is_simulated:
            raise InputError(f"{folder}: this folder holds the results of a simulation. Name another")
        if out is None:
            refuse_takeover(folder, previous, file)
        store_table(folder, manifest, long, scenarios, previous)
        return finish(folder, report=report, formats=formats)


def _described(
    estimand: str, roles: Mapping[str, Sequence[str]], truth: Truth, h0: float | None
) -> dict[str, Any]:
    stated: str | float | None = truth.get(estimand) if isinstance(truth, Mapping) else truth
    return {"truth": roles["truth"][0] if "truth" in roles else stated} | ({} if h0 is None else {"h0": h0})
