"""From cells of text to columns of numbers, with either decimal mark."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from simstudy.arrays import Array
from simstudy.datafiles.table import notes

_NO_TEXT = ("", "NA", ".", "#N/A", "<NA>")
# These could be labels, as in the "null" scenario, so they are missing only among numbers.
_NO_NUMBER = r"(?i:|-?nan|n/?a|#n/a|<na>|null|none|\.[a-z]?)"
_GAPS = " '’\u00a0\u202f"
LARGEST_EXACT = 2**53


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
        if (np.abs(plain) > LARGEST_EXACT).any() and matches(cells.drop_null(), r"\d{1,20}").all():
            return {}  # identifiers, which rounding would merge
    found = {}
    for mark, pattern in _STYLES.items():
        if mark == "." and plain is not None:
            found[mark] = plain
        elif all(matches(some.drop_null(), pattern).all() for some in (cells[:100], cells)):
            marks, bare = f"[{_GAPS}{',' if mark == '.' else '.'}]", cells
            if pc.any(pc.match_substring_regex(cells, marks)).as_py():  # which is quicker than replacing none
                bare = pc.replace_substring_regex(cells, marks, "")
            bare = pc.replace_substring(pc.replace_substring(bare, ",", "."), "−", "-")
            found[mark] = bare.cast(pa.float64()).to_numpy(False)
    if len(found) == 2 and np.array_equal(found["."], found[","], equal_nan=True):
        return {"": found["."]}
    return found


def from_text(
    columns: Mapping[str, pa.Array], rows: Sequence[int] | Array, *, point_is_usual: bool = True
) -> pd.DataFrame:
    """A table whose columns are numbers, or true and false, where every cell is such, and else text.

    In `1,234` and `1.234` the mark may part thousands or decimals. The other columns settle which. If they
    do not, the column stays text. `point_is_usual` is false where semicolons part the cells.
    """
    texts = {name: tidy_text(cells, _NO_TEXT) for name, cells in columns.items()}
    coded = {
        name: cells.dictionary_encode() for name, cells in texts.items()
    }  # each distinct cell is read once
    readings = {name: _readings(each.dictionary) for name, each in coded.items()}
    marks = {mark for each in readings.values() if len(each) == 1 for mark in each if mark}
    found, respelled = {}, {}
    for name, each in readings.items():
        cells, codes = coded[name].dictionary, coded[name].indices.fill_null(-1).to_numpy()
        if len(each) == 2:
            own = "," if matches(cells, ".*,.*").any() else "."
            doubted = own == "." and "," not in marks and _suggests_thousands(cells, each["."], bool(marks))
            each = {mark: each[mark] for mark in _decimal_mark(own, marks, point_is_usual) if not doubted}
        if len(each) != 1:
            found[name] = pd.arrays.ArrowExtensionArray(texts[name])
            continue
        (numbers,) = each.values()
        found[name] = np.append(numbers, np.nan)[codes]
        if "" in each and _is_logical(cells.filter(~np.isnan(numbers))):
            found[name] = pd.array(found[name], "boolean")
        elif pair := _two_spellings(cells, numbers):
            respelled[name] = pair
    table = pd.DataFrame(found, index=rows)
    notes(table).respelled = respelled
    return table


def _suggests_thousands(cells: pa.Array, numbers: Array, decimals_elsewhere: bool) -> bool:
    """Whether cells like 1.234 stand beside whole numbers in a way that decimals would not.

    A program that pads 1.2 to 1.200 would pad 950 too. And whole numbers in the hundreds, far above a cell
    with a point, are how the values under 1,000 would look. Against decimal points elsewhere in the
    file, it takes both signs.
    """
    pointed, whole = matches(cells, r".*\..*"), matches(cells, r"[-+−]?\d+")
    if not whole.any():
        return False
    sizes = np.abs(numbers)
    padded = matches(cells, r".*\.\d\d0").any()
    hundreds = sizes[whole].max() >= max(100, 2 * sizes[pointed].min())
    return bool(padded and hundreds if decimals_elsewhere else padded or hundreds)


def _two_spellings(cells: pa.Array, numbers: Array) -> tuple[str, str] | None:
    """The first two of some distinct cells that are one number."""
    if len(np.unique(numbers, equal_nan=False)) == len(numbers):
        return None
    if not matches(cells, r"0\d.*|.*[.,]\d*0").any():  # zeros at either end are what reading loses
        return None
    again = (pd.Series(numbers).duplicated() & ~np.isnan(numbers)).argmax()
    return cells[(numbers == numbers[again]).argmax()].as_py(), cells[again].as_py()


def _is_logical(cells: pa.Array) -> bool:
    return len(cells) > 0 and all(matches(some, "(?i:true|false)").all() for some in (cells[:1], cells))


def _decimal_mark(own: str, others: set[str], point_is_usual: bool) -> set[str]:
    """The decimal mark, if it is clear, of a column that has only `own`, in a file that has the `others`."""
    if own == "." and point_is_usual and others != {","}:
        return {"."}
    # To take a mark for thousands is the graver error, so there the kind of file has to agree.
    return others if others in ({own}, {"." if point_is_usual else ","}) else set()


def tidy_text(cells: pa.Array, missing: Sequence[str] = ("",)) -> pa.Array:
    """Without spaces at either end, with accents composed, and with null for the signs of a missing cell."""
    cells = pc.utf8_trim_whitespace(cells)
    return pc.utf8_normalize(_blanked(cells, pc.is_in(cells, pa.array(missing))), "NFC")


def arrow_text(column: pd.Series) -> pa.Array:
    cells = pa.array(column.astype("string"), pa.large_string())
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
