"""From a pilot to a plan: a study file that draws from a fit, and asks for the sample size."""

import io
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from simstudy.datafiles import read_table, to_columns
from simstudy.draw.datasets import draw
from simstudy.draw.seeds import Block
from simstudy.errors import InputError, at
from simstudy.expressions import parse
from simstudy.inference.settings import tests_zero
from simstudy.methods.recipe import Recipe
from simstudy.methods.writing import for_plan
from simstudy.plan.description import Aims
from simstudy.store.atomic import write_atomically
from simstudy.store.csv_files import write_csv
from simstudy.study.build import make_plan
from simstudy.study.methods import factors_of
from simstudy.workflows.fit.analysis import Analysis
from simstudy.workflows.fit.applied import Applied
from simstudy.workflows.fit.pilot.design import Design, design_of
from simstudy.workflows.fit.pilot.truths import truth_of

_REMARKS = {
    "constants": "The pilot's estimates. Its effect is noisy: put in the smallest one worth finding.",
    "factors": "The pilot's size, from which the search sets out.",
    "solve": "Power is the measure that is solved for.",
}
_RESAMPLED = "Each replicate draws its rows from the pilot's."
_REPEATED = "The pilot's groups, each with its rows, are taken in turn until there are enough."


def write_plan(path: Path, applied: Applied, analysis: Analysis) -> list[Path]:
    """The study and any file of its covariates. Neither may exist, since a plan is edited by hand."""
    method = applied.method
    files = [path.with_name(f"{path.stem}-covariates.{kind}") for kind in ("csv", "parquet")]
    if taken := next(filter(Path.exists, (path, *files)), None):
        raise InputError(f"{taken}: this exists, and may have your edits. Delete it, or choose another name")
    with at(method.place), np.errstate(all="ignore"):
        if applied.outcome.failed.all():
            raise InputError("the fit failed, so no plan can draw from it")
        recipe = method.procedure.recipe(applied.batch)
        design = design_of(recipe, method.procedure)
    if method.fallback:
        raise InputError(
            f"{method.place}: a plan has one method, so leave out its fallback. Add it to the plan"
        )
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = _write_covariates(design.table, *files) if len(design.table.columns) else None
        write_atomically(path, _text(path, _study(recipe, design, file, applied, analysis), recipe).encode())
        draw(make_plan(path).scenarios[0], Block(0, 2))
    except InputError as error:
        for each in (path, *files):
            each.unlink(missing_ok=True)
        raise InputError(f"no plan was written, since it would have this fault:\n{error}") from None
    return [path, *filter(None, [file])]


def _write_covariates(table: pd.DataFrame, csv: Path, parquet: Path) -> Path:
    """As CSV, which is easier to look at, unless that would lose a type or the order of some categories."""
    write_csv(csv, table)
    with suppress(InputError):
        ours, read = to_columns(table), to_columns(read_table(csv))
        if all(np.array_equal(v.array, read[k].array) and v.kind == read[k].kind for k, v in ours.items()):
            return csv
    csv.unlink()
    table.attrs.clear()
    table.to_parquet(parquet, index=False)
    return parquet


def _study(
    recipe: Recipe, design: Design, file: Path | None, applied: Applied, analysis: Analysis
) -> dict[str, Any]:
    method, written = applied.method, analysis.study.methods[applied.method.name]
    from_factors = {key: analysis.values[factor] for (key, *_), factor in factors_of(written).items()}
    planned = for_plan(written.model_dump(exclude_unset=True) | from_factors, method.procedure, recipe)
    read = (name for name in method.reads((), ()) if name != "n" and name not in applied.batch.columns)
    values = {name: analysis.values[name] for name in read if name in analysis.values}
    estimands: dict[str, Any] = {}
    for name, text in planned.estimates.items():
        truth = truth_of(text, recipe)
        stated: dict[str, Any] = {"truth": truth or {"limit": method.name}}
        stated |= {"h0": analysis.h0[name]} if np.isfinite(analysis.h0.get(name, np.nan)) else {}
        estimands[name] = truth if stated == {"truth": truth} else stated
    coefficients = [name for each, name in recipe.truths.items() if each.prefix == "coef"]  # which go first
    how = {"repeat": design.repeat} if design.repeat else {"resample": True}
    tested = [
        name for name in estimands if name in analysis.h0 or tests_zero(parse(planned.estimates[name]).root)
    ]
    first = next(iter([*tested, *method.describe(Aims()).tests, *estimands]), None)
    study = {
        "title": "Sample size from pilot data",
        "seed": analysis.seed,
        "replicates": 1000,
        "level": analysis.level if analysis.level != 0.95 else None,
        "factors": design.factors,
        "constants": dict.fromkeys(coefficients) | recipe.constants | values,
        "covariates": file and {"file": file.name, **how},
        "fixed": design.fixed,
        "data": recipe.data,
        "estimands": estimands,
        "methods": {method.name: planned.keys},
        "solve": {"factor": next(iter(design.factors)), "estimand": first, "target": 0.8},
    }
    return {key: value for key, value in study.items() if value or key == "seed"}


def _text(path: Path, study: dict[str, Any], recipe: Recipe) -> str:
    document = CommentedMap(study)
    document.yaml_set_start_comment(f"Edit the constants, and then: simstudy solve {path.name}")
    for section in ("constants", "data"):
        document[section] = entries = CommentedMap(study[section])
        for name, value in study[section].items():
            if isinstance(value, list):
                entries[name] = CommentedSeq(value)
                entries[name].fa.set_flow_style()
            if name in recipe.remarks:
                entries.yaml_add_eol_comment(" ".join(recipe.remarks[name].split()), name, column=0)
    remarks = _REMARKS | {"covariates": _REPEATED if recipe.groups else _RESAMPLED}
    for section in remarks.keys() & study.keys():
        document.yaml_set_comment_before_after_key(section, before=remarks[section])
    yaml, text = YAML(), io.StringIO()
    yaml.width = 1_000_000  # an expression stays on its line
    yaml.dump(document, text)
    return text.getvalue()
