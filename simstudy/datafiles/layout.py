"""Finding the table in rows of cells: its separator, its header, and what is title or footnote."""

import csv
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from simstudy import limits
from simstudy.arrays import Array
from simstudy.datafiles.cells import is_value, matches
from simstudy.errors import InputError

Row = Sequence[str]
HEAD = 60  # rows in which the header is looked for
_CHUNK = 2_000
_ONE_COLUMN = "\x1f"
_TOTAL = r"(?i:(grand )?totals?|sum|summe|gesamt|average):?"


class Layout(NamedTuple):
    """The rows of data by their numbers from 1, and each named column's position and cells."""

    rows: Array
    positions: dict[str, int]
    cells: dict[str, pa.Array]


def split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)


def find_separator(lines: Sequence[str], candidates: str) -> str:
    """The candidate under which most rows are as long as the header, the earlier of two that tie."""

    def agreement(separator: str) -> float:
        rows: list[Row] = []
        with suppress(csv.Error):
            for row in split(lines, separator):
                rows.append(row)
        header = _find_header(rows)
        if header is None or (width := len(rows[header])) < 2:
            return 0
        lengths = [len(row) for row in rows[header + 1 :] if _filled(row)]
        if max(lengths, default=2) < 2:
            return 0
        return 1 + lengths.count(width) + sum(length > width for length in lengths) / 2

    best = max(candidates, key=agreement)
    return best if agreement(best) else _ONE_COLUMN


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _find_header(rows: Sequence[Row]) -> int | None:
    """The first of the fullest rows above the first full row of values."""
    used = [i for i, row in enumerate(rows) if _filled(row) and not re.match(r"#(#|\s.*\s)|sep=", row[0])]
    if not used:
        return None
    usual = np.median([_filled(rows[i]) for i in used[len(used) // 2 :]])
    full = [i for i in used if _filled(rows[i]) >= usual]
    first = next((i for i in full if any(is_value(cell.strip()) for cell in rows[i])), None)
    above = [i for i in used if first is None or i < first] or used[:1]
    if first is not None and max(_filled(rows[i]) for i in above) < usual - 1 and used[0] < first:
        # Only titles stand above it, so it is a header with a number for a name, or has none.
        return first if _filled(rows[above[-1]]) < 2 else above[-1]
    fullest = max(_filled(rows[i]) for i in above)
    # The column of R's row names has no name of its own.
    fitting = [
        i
        for i in above
        if _filled(rows[i]) == fullest
        or (_filled(rows[i]) == fullest - 1 and (not rows[i][0].strip() or 1 < len(rows[i]) == fullest - 1))
    ]
    if first is not None and len(fitting) > 1 and not _filled(rows[fitting[0] + 1]):
        return fitting[-1]  # a title as wide as the table, set off by an empty row
    return fitting[0]


def clean_names(names: Iterable[object]) -> list[str]:
    cleaned = [" ".join(unicodedata.normalize("NFC", str(name)).split()) for name in names]
    if twice := next((name for name in cleaned if name and cleaned.count(name) > 1), None):
        raise InputError(f'two columns are named "{twice}". Rename one')
    return cleaned


def find_table(rows: Iterator[Row]) -> Layout:
    head = list(islice(rows, HEAD))
    header = _find_header(head)
    if header is None:
        raise InputError("the file is empty")
    if all(is_value(cell.strip()) for cell in head[header] if cell.strip()):
        raise InputError(f"row {header + 1} holds numbers. Add a row above it with the columns' names")
    names = clean_names(head[header])
    below = [row for row in head[header + 1 :] if _filled(row)]
    if _has_row_names(below, len(names)):
        names.insert(0, "")
    cells, short = _gather(chain(head[header + 1 :], rows), len(names), header + 2)
    kept = _rows_of_data(cells, names)
    numbers = np.flatnonzero(kept) + header + 2
    if len(cut := numbers[short[kept]]):
        raise InputError(f"row {cut[0]} has fewer cells than the header's {len(names)}")
    if len(numbers) > 1 and len(names) > 1:
        _refuse_total([column.filter(kept) for column in cells[:2]], numbers[-1])
    positions = {name: i for i, name in enumerate(names) if name}
    return Layout(numbers, positions, {name: cells[i].filter(kept) for name, i in positions.items()})


def _has_row_names(rows: Sequence[Row], width: int) -> bool:
    """Whether each row starts with a name that the header lacks, as R's write.table has it."""
    if not rows or any(len(row) != width + 1 for row in rows) or not any(row[-1].strip() for row in rows):
        return False
    labels = [row[0].strip() for row in rows]
    if all(label.isdecimal() for label in labels):
        return bool((np.diff([float(label) for label in labels]) > 0).all())
    return len(set(labels)) == len(labels) and not any(map(is_value, labels))


def _gather(rows: Iterator[Row], width: int, number: int) -> tuple[list[pa.Array], Array]:
    """Each column's cells, and which rows were too short. `number` is that of the first row."""
    chunks, short = [pa.array([], pa.large_string())], [np.zeros(0, bool)]
    count = 0
    while chunk := list(islice(rows, _CHUNK)):
        lengths = np.fromiter(map(len, chunk), int)
        for i in np.flatnonzero(lengths != width):
            if _filled(chunk[i][width:]) and not chunk[i][0].startswith("#"):
                raise InputError(
                    f"row {number + count + i} has {lengths[i]} cells, but the header has {width}. "
                    "A cell that holds the separator, such as 0,25, needs quotes"
                )
            chunk[i] = [*chunk[i], *[""] * width][:width]
        chunks.append(pa.array(list(chain.from_iterable(chunk)), pa.large_string()))
        short.append(lengths < width)
        if (count := count + len(chunk)) * width > limits.DATA_VALUES:
            raise InputError(f"a data file may have at most {limits.DATA_VALUES:,} cells")
    flat = pa.concat_arrays(chunks)
    columns = [pc.utf8_trim_whitespace(flat.take(np.arange(i, len(flat), width))) for i in range(width)]
    return columns, np.concatenate(short)


def _rows_of_data(cells: Sequence[pa.Array], names: Sequence[str]) -> Array:
    """All but empty rows, footnotes, and the header where files joined end to end repeat it."""
    present = [pc.not_equal(column, "").to_numpy(False) for column in cells]
    filled = np.sum(present, axis=0)
    repeats = [pc.equal(column, name).to_numpy(False) for column, name in zip(cells, names, strict=True)]
    kept: Array = (filled > 0) & ~np.all(repeats, axis=0)
    # A footnote is a lone text below the last empty row, which in turn is below all the data.
    end = len(kept)
    while end and (not kept[end - 1] or (filled[end - 1] == 1 and _is_remark(cells[0][end - 1].as_py()))):
        end -= 1
        if not filled[end] and end and (len(cells) > 1 or is_value(cells[0][end - 1].as_py())):
            kept[end:] = False
    return kept


def _is_remark(cell: str) -> bool:
    return bool(cell) and not is_value(cell)


def _refuse_total(leading: Sequence[pa.Array], number: int) -> None:
    for column in leading:
        if matches(column[-1:], _TOTAL)[0] and matches(column, _TOTAL).sum() == 1:
            raise InputError(f'row {number} is marked "{column[-1]}", so it is no observation. Delete it')
