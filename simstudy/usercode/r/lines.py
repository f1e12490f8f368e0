"""The lines of R that repeat one call of a function, for debugging it in R."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from simstudy.usercode.r.script import Call
from simstudy.usercode.r.values import is_table, matrices

_CLASSES = {"b": "logical", "i": "integer", "f": "numeric"}
_RESERVED = re.compile(
    "if|else|repeat|while|function|for|in|next|break|TRUE|FALSE|NULL|Inf|NaN|NA|NA_[a-z]+_"
)
_WORDS = {
    "nan": "NA",
    "None": "NA",
    "<NA>": "NA",
    "inf": "Inf",
    "-inf": "-Inf",
    "True": "TRUE",
    "False": "FALSE",
}


def _name(name: str) -> str:
    if re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) and not _RESERVED.fullmatch(name):
        return name
    return "`" + re.sub(r"[`\\]", r"\\\g<0>", name) + "`"


def _literal(value: Any) -> str:
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    if value is None:
        return "NULL"
    if isinstance(value, Mapping):
        parts = [f"{_name(name)} = {_literal(each)}" for name, each in value.items()]
        return (
            f"data.frame({', '.join(parts)}, check.names = FALSE)"
            if is_table(value)
            else f"list({', '.join(parts)})"
        )
    if isinstance(getattr(value, "dtype", None), pd.CategoricalDtype):
        return _factor(_literal(value.astype(object)), value.dtype)
    array = np.asarray(value)
    cells = [
        _literal(each) if isinstance(each, str | Mapping) else _WORDS.get(repr(each), repr(each))
        for each in array.ravel("F").tolist()
    ]
    # R's console takes no line of more than 4,096 bytes.
    lines = ",\n  ".join(", ".join(cells[start : start + 20]) for start in range(0, len(cells), 20))
    text = f"c({lines})" if array.ndim else cells[0]
    return f"array({text}, {_literal(array.shape)})" if array.ndim > 1 else text


def _factor(cells: str, kind: pd.CategoricalDtype) -> str:
    return f"{'ordered' if kind.ordered else 'factor'}({cells}, levels = {_literal(kind.categories)})"


def _class_of(column: "pd.Series[Any]") -> str:
    cells = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column
    kind = "f" if cells.dtype.kind == "i" and np.abs(cells).max() >= 2**31 else cells.dtype.kind
    return _CLASSES.get(kind, "character")


def _reading(data: pd.DataFrame, csv: str) -> list[str]:
    classes = _literal([_class_of(column) for _, column in data.items()])
    options = f'colClasses = {classes}, na.strings = "", check.names = FALSE, fileEncoding = "UTF-8-BOM"'
    lines = [f"data <- read.csv({_literal(csv.replace(os.sep, '/'))}, {options})"]
    for name, column in data.items():
        cells = f"data${_name(name)}"
        if _class_of(column) == "character" and not column.dropna().astype(str).str.match(r"\w").all():
            lines.append(f"{cells} <- {_literal(column)}")  # the CSV guards such text against spreadsheets
        elif isinstance(column.dtype, pd.CategoricalDtype):
            lines.append(f"{cells} <- {_factor(cells, column.dtype)}")
    return lines


def r_lines(call: Call, data: pd.DataFrame, csv: str) -> list[str]:
    """`data` is in the file `csv`. If the function got other data, as a subset, those are spelt out."""
    script, given = call.script, pd.DataFrame(call.data)
    file = os.path.relpath(script.file, script.folder).replace(os.sep, "/")
    lines = [f'set.seed(1); source({_literal(file)}, encoding = "UTF-8")']
    if script.folder != Path.cwd().resolve():
        lines, csv = [f"setwd({_literal(script.folder.as_posix())})", *lines], str(Path(csv).absolute())
    lines += _reading(data, csv) if given.equals(data) else [f"data <- {_literal(call.data)}"]
    for name, positions in matrices(given.columns.tolist()).items():
        if name not in given:
            elements = _literal(given.columns[positions])
            lines.append(f"data${_name(name)} <- unname(as.matrix(data[{elements}]))")
    first, *others = call.parameters
    # Named in full, or R would take a factor n for the start of a parameter nboot.
    arguments = [f"{_name(first)} = data" if "..." in others else "data"]
    arguments += [f"{_name(name)} = {_literal(value)}" for name, value in call.keywords.items()]
    arguments += [
        f"{_name(name)} = " for name in others if "..." in others and name not in ("...", *call.keywords)
    ]
    state = f".Random.seed <- as.integer({_literal(call.state)})"
    return [*lines, state, f"{_name(script.name)}({', '.join(arguments)})"]
