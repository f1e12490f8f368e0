"""The short form of `fit`: a model and its data typed on the command line."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from simstudy.datafiles import parse_columns
from simstudy.datafiles.pasted import split_pasted
from simstudy.errors import InputError, at
from simstudy.expressions import names, parse
from simstudy.families.registry import FAMILIES
from simstudy.methods.options import as_choice
from simstudy.plan.source import Source
from simstudy.study.build import open_study
from simstudy.study.validate import validate

_FLAGS = {"estimates": "estimate", "methods": "family"}


class _Flags(Source):
    """A study that was given as options, so a fault names the option."""

    def place(self, *key: str | int) -> str:
        name = str(key[2] if len(key) > 2 else key[0] if key else "family")
        return f"--{_FLAGS.get(name, name)}"


def short_study(families: Sequence[str], options: Mapping[str, Any], columns: Sequence[str]) -> Source:
    """One method for each family. Among several, `trials` and the like go only to those that take them."""
    if "formula" not in options and "y" not in columns and len(columns) > 1:
        raise InputError(f'--formula: name the response, as in "{columns[-1]} ~ 1"')
    options = {"formula": "y ~ 1" if "y" in columns else f"`{columns[0]}` ~ 1", **options}
    if "procedure" in options and not families:
        return _Flags({"methods": {options["procedure"]: options}})
    takes = {name: _known_quantities(name) for name in families}
    optional = set().union(*takes.values())
    methods = {
        name: {"family": name} | {key: v for key, v in options.items() if key not in optional - takes[name]}
        for name in families
    }
    return _Flags({"methods": methods})


def _known_quantities(name: str) -> set[str]:
    family = FAMILIES.get(as_choice(name))
    # Not `event`: a model that ignored the censoring would be wrong, so that is refused.
    return {parameter.name for parameter in family.parameters if parameter.known} if family else set()


def response_of(study: Path | None, formula: str | None) -> str:
    """The column on the left of every ~, or else y."""
    formulas: list[object] = [formula]
    if study:
        formulas = [each.formula for each in validate(*open_study(study)).methods.values()]
    with suppress(InputError):  # which reading the methods will report
        sides = (parse(each.partition("~")[0]) for each in formulas if isinstance(each, str))
        if len(columns := set(names(*sides))) == 1:
            return columns.pop()
    return "y"


def typed_table(items: Sequence[str], response: str = "y") -> pd.DataFrame:
    """Columns typed as `2, 4, 3` (which is the response) or as `x=1 2 3`."""
    columns: dict[str, list[str]] = {}
    for item in items:
        name, _, text = item.rpartition("=")
        name = name.strip() or response
        if name in columns:
            raise InputError(f'--values: {name} is given twice. Name each column, as in "x=1,2,3"')
        with at("--values"):
            columns[name] = split_pasted(text)
    if len(lengths := {len(cells) for cells in columns.values()}) > 1:
        raise InputError(f"--values: the columns differ in length: {' and '.join(map(str, sorted(lengths)))}")
    table = parse_columns(columns)
    table.attrs["file"] = "--values"
    return table
