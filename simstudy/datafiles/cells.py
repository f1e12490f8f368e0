"""From cells of text to columns of numbers, with either decimal mark."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from simstudy.arrays import Array
from simstudy.expressions.values import Categories

_NO_TEXT = ("", "NA", ".", "#N/A", "<NA>")
# These could be labels, as in the "null" scenario, so they are missing only among numbers.
_NO_NUMBER = r"(?i:|-?nan|n/?a|#n/a|<na>|null|none|\.[a-z]?)"
_GAPS = " '’\u00a0\u202f"
_LARGEST_EXACT = 2**53


def _pattern(decimal: str, thousands: str) -> str:
    plain = rf"(?:\d+(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+−]?\d+)?"
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}{_GAPS}]\d{{3}})+(?:[{decimal}]\d*)?"
    return rf"[-+−]?(?:{plain}|{grouped}|(?i:inf|infinity))"


_STYLES = {".": _pattern(".", ","), ",": _pattern(",", ".")}
NUMBER = "|".join(_STYLES.values())
_NUMBER_OR_MISSING = re.compile(f"{NUMBER}|{_NO_NUMBER}")


def is_value(cell: str) -> bool:
    """Whether a cell is a number or a sign for a missing one, and so cannot be a column's name."""
    return bool(cell and _NUMBER_OR_MISSING.fullmatch(cell))


def matches(cells: pa.Array, pattern: str) -> Array:
    found: Array = pc.match_substring_regex(cells, f"^(?:{pattern})$").fill_null(False).to_numpy(False)
    return found


def _blanked(cells: pa.Array, blank: Any) -> pa.Array:
    return pc.if_else(blank, None, cells)


def among_numbers(cells: pa.Array) -> pa.Array:
    """The cells, with null for every sign of a missing number."""
    return _blanked(cells, matches(cells, _NO_NUMBER))


def _readings(cells: pa.Array) -> dict[str, Array]:
    """A column's numbers under each decimal mark that fits it, or under "" if the mark does not matter."""
    if pc.any(pc.is_in(cells, pa.array(["TRUE", "FALSE", "True", "False", "true", "false"]))).as_py():
        cells = pc.replace_substring_regex(cells, "^(?i:true)$", "1")
        cells = pc.replace_substring_regex(cells, "^(?i:false)$", "0")
    try:
        plain = cells.cast(pa.float64()).to_numpy(False)
    except pa.ArrowInvalid:
        plain = None
        if not all(map(is_value, filter(None, cells[:100].to_pylist()))):
            return {}
        labels, cells = cells, among_numbers(cells)
        if cells.null_count == len(cells) and matches(labels, "(?i:null|none)").any():
            return {}
    else:
        if (np.abs(plain) > _LARGEST_EXACT).any() and matches(cells.drop_null(), r"\d{1,20}").all():
            return {}  # identifiers, which rounding would merge
    found = {}
    for mark, pattern in _STYLES.items():
        if mark == "." and plain is not None:
            found[mark] = plain
        elif all(matches(some.drop_null(), pattern).all() for some in (cells[:100], cells)):
            bare = pc.replace_substring_regex(cells, f"[{_GAPS}{',' if mark == '.' else '.'}]", "")
            bare = pc.replace_substring(pc.replace_substring(bare, ",", "."), "−", "-")
            found[mark] = bare.cast(pa.float64()).to_numpy(False)
    if len(found) == 2 and np.array_equal(found["."], found[","], equal_nan=True):
        return {"": found["."]}
    return found


def typed(columns: Mapping[str, pa.Array], *, point_is_usual: bool = True) -> dict[str, Any]:
    """Columns of text as numbers, or as true and false, where every cell is such, and else as text.

    In `1,234` and `1.234` the mark may part thousands or decimals. The other columns settle which. If they
    do not, the column stays text. `point_is_usual` is false where semicolons part the cells.
    """
    texts = {name: _trimmed(cells) for name, cells in columns.items()}
    readings = {name: _readings(cells) for name, cells in texts.items()}
    marks = {mark for each in readings.values() if len(each) == 1 for mark in each if mark}
    found = {}
    for name, each in readings.items():
        if len(each) == 2:
            own = "," if matches(texts[name], ".*,.*").any() else "."
            each = {mark: each[mark] for mark in _decimal_mark(own, marks, point_is_usual)}
        found[name] = next(iter(each.values())) if len(each) == 1 else _as_text(texts[name])
        if "" in each and _is_logical(texts[name].filter(~np.isnan(each[""]))):
            found[name] = pd.array(each[""], "boolean")
    return found


def _is_logical(cells: pa.Array) -> bool:
    return len(cells) > 0 and all(matches(some, "(?i:true|false)").all() for some in (cells[:1], cells))


def _decimal_mark(own: str, others: set[str], point_is_usual: bool) -> set[str]:
    """The decimal mark, if it is clear, of a column that has only `own`, in a file that has the `others`."""
    if own == "." and point_is_usual and others != {","}:
        return {"."}
    # To take a mark for thousands is the graver error, so there the kind of file has to agree.
    return others if others in ({own}, {"." if point_is_usual else ","}) else set()


def _trimmed(cells: pa.Array) -> pa.Array:
    cells = pc.utf8_trim_whitespace(cells)
    return _blanked(cells, pc.is_in(cells, pa.array(_NO_TEXT)))


def _as_text(cells: pa.Array) -> Any:
    return pd.arrays.ArrowExtensionArray(pc.utf8_normalize(cells, "NFC"))


def plain_categories(column: Any) -> pd.Categorical:
    """A categorical column whose levels are numbers, or else are made text, as pd.cut's intervals are."""
    cells = pd.Categorical(column)
    if cells.categories.dtype.kind in "biuf" or cells.categories.inferred_type == "string":
        return cells
    return cells.rename_categories(str)


def categories_of(column: Any) -> Categories:
    return Categories(tuple(column.dtype.categories.tolist()), bool(column.dtype.ordered))


def typed_frame(frame: pd.DataFrame) -> dict[str, Any]:
    """The columns of a frame with types of its own as float64, true and false, text, or categories."""
    found: dict[str, Any] = {}
    texts = {}
    for name, column in frame.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            found[name] = plain_categories(column)
        elif column.dtype.kind == "b":
            found[name] = pd.array(column, "boolean")
        elif column.dtype.kind == "f" and column.dtype.itemsize == 4:
            # Through its digits, so that Stata's single-precision 0.1 is 0.1 and not 0.10000000149.
            found[name] = pa.array(column).cast(pa.string()).cast(pa.float64()).to_numpy(False)
        elif column.dtype.kind == "f" or (column.dtype.kind in "iu" and not (column > _LARGEST_EXACT).any()):
            found[name] = column.to_numpy(float, na_value=np.nan)
        else:
            found[name], texts[name] = None, arrow_text(column)
    return found | typed(texts)


def arrow_text(column: pd.Series) -> pa.Array:
    cells = pa.array(column.astype("string"), pa.large_string())
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
