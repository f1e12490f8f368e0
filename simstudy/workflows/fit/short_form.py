"""The short form of `fit`: a model and its data typed on the command line."""

from collections.abc import Collection, Sequence
from typing import Any

import pandas as pd

from simstudy.datafiles import parse_columns
from simstudy.datafiles.pasted import split_pasted
from simstudy.errors import InputError, at
from simstudy.expressions import BUILT_IN_NAMES, names
from simstudy.methods.writing import from_options
from simstudy.plan.source import Source
from simstudy.study import grid
from simstudy.study.build import StudyLike, open_study
from simstudy.study.methods import read_methods
from simstudy.study.validate import validate

_FLAGS = {"estimates": "estimate", "methods": "family"}


class _Flags(Source):
    """A study that was given as options, so a fault names the option."""

    def place(self, *key: str | int) -> str:
        name = str(key[2] if len(key) > 2 else key[0] if key else "family")
        return f"--{_FLAGS.get(name, name)}"


def short_study(families: Sequence[str], options: dict[str, Any], columns: Sequence[str]) -> Source:
    return _Flags({"methods": from_options(families, options, columns)})


def _unnamed_column(study: StudyLike, named: Collection[str]) -> str:
    """The first column that the methods read and that is not `named`, or else y."""
    source, problems = open_study(study)  # reading the methods again, with the data, reports any problems
    checked = validate(source, problems)
    (_, values), *_ = grid.scenario_values(checked, source)
    methods = read_methods(checked, values, None, source, problems, process=None)
    given = {*named, *grid.declared(checked), "n", *BUILT_IN_NAMES}
    lacking = [name for each in methods.values() for name in names(*each.expressions) if name not in given]
    return "y" if "y" in lacking or not lacking else lacking[0]


def typed_table(items: Sequence[str], study: StudyLike) -> pd.DataFrame:
    """Columns typed as `x=1 2 3`, or as `2, 4, 3` for the one other that the study reads."""
    columns: dict[str, list[str]] = {}
    typed = [(name.strip(), text) for name, _, text in (item.rpartition("=") for item in items)]
    for name, text in typed:
        name = name or _unnamed_column(study, dict(typed))
        if name in columns:
            raise InputError(f'--values: {name} is given twice. Name each column, as in "x=1,2,3"')
        with at("--values"):
            columns[name] = split_pasted(text)
    if len(lengths := {len(cells) for cells in columns.values()}) > 1:
        raise InputError(f"--values: the columns differ in length: {' and '.join(map(str, sorted(lengths)))}")
    table = parse_columns(columns)
    table.attrs["file"] = "--values"
    return table
