"""Covariates taken from a user's data file."""

import hashlib
from pathlib import Path

from simstudy.errors import InputError, unknown
from simstudy.keys import key
from simstudy.plan.mechanism import CovariateTable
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
