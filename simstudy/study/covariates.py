"""Covariates taken from a user's data file."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from simstudy import limits
from simstudy.errors import InputError, at, unknown
from simstudy.expressions import Value
from simstudy.keys import key
from simstudy.plan.expressions import check_expression, to_expression
from simstudy.plan.mechanism import CovariateTable, Process
from simstudy.plan.source import Source
from simstudy.study.grid import number_of
from simstudy.study.schema import Covariates

_LOGICAL = "<class 'bool'>"  # the identity of a column of true and false


def read_covariates(covariates: Covariates, folder: Path) -> CovariateTable:
    """The chosen columns. Their digest is of their values, so the rest of the file may change freely."""
    from simstudy.datafiles import read_table, to_columns  # which imports pandas

    table = read_table(folder / covariates.file)
    chosen = list(dict.fromkeys(covariates.columns or table.columns))
    for name in chosen:
        if name not in table.columns:
            raise InputError(f"{covariates.file}: {unknown('column', name, table.columns)}")
    try:
        columns = to_columns(table[chosen], for_categories="put a letter before each value")
    except InputError as error:
        raise InputError(f"{error}. If the study does not use it, leave it out of columns") from None
    hashes = {name: hashlib.sha256(value.array.tobytes()).hexdigest() for name, value in columns.items()}
    kinds = {name: _LOGICAL if value.kind is bool else value.kind for name, value in columns.items()}
    hashes |= {name: key(hashes[name], kind) for name, kind in kinds.items() if kind}
    return CovariateTable(columns, key(hashes), len(table), covariates.resample)


def with_repeats(
    process: Process, stated: Covariates | None, values: Mapping[str, Any], source: Source
) -> Process:
    """With as many groups as one scenario's `values` ask for."""
    if (table := process.covariates) is None or stated is None or not stated.repeat:
        return process
    for name, item in stated.repeat.items():
        wanted = to_expression(item, source.place("covariates", "repeat", name))
        check_expression(wanted, values)
        count = number_of(wanted, values, name)
        with at(wanted.place):
            table = _repeated(table, name, count)
    return replace(process, covariates=table)


def _repeated(table: CovariateTable, name: str, count: float) -> CovariateTable:
    """The groups in the order of their labels, over and over, numbered anew from 1."""
    if table.resample:
        raise InputError("repeat keeps each group's rows together, so it cannot go with resample")
    if name not in table.columns:
        raise InputError(unknown("column", name, table.columns))
    if (labels := table.columns[name]).missing is not None and labels.missing.any():
        raise InputError(f"some rows have no {name}")
    distinct, groups = np.unique(labels.array[0], return_inverse=True)
    if count < 1 or count % 1 or count * table.rows / len(distinct) > limits.ROWS:
        raise InputError(
            f"must be a whole number from 1 that gives at most {limits.ROWS:,} rows, but is {count:g}"
        )
    copies = np.arange(np.ceil(count / len(distinct)))
    numbers = (groups + len(distinct) * copies[:, None]).ravel()
    kept = np.flatnonzero(numbers < count)
    rows = kept % table.rows
    columns = {
        column: replace(
            each, array=each.array[:, rows], missing=None if each.missing is None else each.missing[:, rows]
        )
        for column, each in table.columns.items()
    }
    columns[name] = Value(numbers[None, kept] + 1.0, True)
    return replace(table, columns=columns, rows=len(rows), repeat=(*table.repeat, (name, int(count))))
