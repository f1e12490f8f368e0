"""The columns of the replicates, and segments as the Arrow tables that become a piece's row groups."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from simstudy.arrays import Array
from simstudy.outcome import LABELS, NUMBERS, RESULTS, STATUSES, Outcome, Status
from simstudy.store.segments import GROUP_ROWS, Segment, batches

_TEXT = pa.dictionary(pa.int32(), pa.string())
TEXTS = ("method", "estimand", "status", "message", *LABELS)
COUNTS = ("n_used", "n_parameters")
SCHEMA = pa.schema(
    [
        ("scenario", pa.int32()),
        ("replicate", pa.int64()),
        ("method", _TEXT),
        ("estimand", _TEXT),
        *((name, pa.float64()) for name in ("truth", *RESULTS, "loglik")),
        *((name, pa.int32()) for name in COUNTS),
        ("status", _TEXT),
        ("message", _TEXT),
        *((name, _TEXT) for name in LABELS),
    ]
)


class RowGroup(NamedTuple):
    """The `table` has the rows of each segment in turn."""

    segments: Sequence[Segment]
    table: pa.Table


class Fitted(NamedTuple):
    """A segment's results. `truths` has a (B|1,) array for each estimand that has a true value."""

    segment: Segment
    outcome: Outcome
    truths: Mapping[str, Array]


def row_groups(parts: Iterable[Fitted]) -> Iterator[RowGroup]:
    for batch in batches(parts, lambda part: part.segment.rows, GROUP_ROWS):
        yield RowGroup([part.segment for part in batch], _to_table(batch))


def regrouped(groups: Iterable[RowGroup]) -> Iterator[RowGroup]:
    """With small neighbours joined."""
    for batch in batches(groups, lambda group: group.table.num_rows, GROUP_ROWS):
        table = pa.concat_tables(group.table for group in batch).combine_chunks()
        yield RowGroup([segment for group in batch for segment in group.segments], table)


def excerpt(segment: Segment, table: pa.Table, span: range, scenario: int) -> RowGroup:
    """Some of a segment's replicates, under the number that their scenario now has."""
    lost = tuple(replicate for replicate in segment.lost if replicate in span)
    part = replace(segment, scenario=scenario, start=span.start, stop=span.stop, lost=lost)
    firsts = range(span.start - segment.start, segment.rows, segment.size)
    table = pa.concat_tables(table.slice(first, part.size) for first in firsts)
    numbers = _column(np.full(part.rows, scenario, np.int32), pa.int32())
    return RowGroup([part], table.set_column(0, SCHEMA.field("scenario"), numbers))


def _to_table(parts: Sequence[Fitted]) -> pa.Table:
    outcomes = [part.outcome for part in parts]
    cells = [(part.segment, estimand) for part in parts for estimand in part.segment.estimands]
    sizes = [segment.size for segment, _ in cells]
    status = _end_to_end([outcome.status for outcome in outcomes])
    is_open = status == Status.INFINITE  # an estimate that the data leave open is NaN
    numbers = {name: _end_to_end([outcome.numbers[name] for outcome in outcomes]) for name in NUMBERS}
    columns = [
        _column(_repeated([segment.scenario for segment, _ in cells], sizes), pa.int32()),
        _column(_end_to_end([np.arange(each.start + 1, each.stop + 1) for each, _ in cells]), pa.int64()),
        _repeated_texts([segment.method for segment, _ in cells], sizes),
        _repeated_texts([estimand for _, estimand in cells], sizes),
        _numbers(_truths(parts), pa.float64()),
        _numbers(numbers["estimate"], pa.float64(), is_open),
        *(_numbers(numbers[name], SCHEMA.field(name).type) for name in NUMBERS[1:]),
        _texts(status, STATUSES),
        _texts(*_in_one_code(outcomes, [outcome.message for outcome in outcomes])),
        *(_labels(outcomes, name, len(status)) for name in LABELS),
    ]
    return pa.Table.from_arrays(columns, schema=SCHEMA)


def _end_to_end(arrays: Sequence[Array]) -> Array:
    return arrays[0].ravel() if len(arrays) == 1 else np.concatenate(arrays, axis=None)


def _truths(parts: Sequence[Fitted]) -> Array:
    truths, row = np.empty(sum(part.segment.rows for part in parts)), 0
    for segment, _, known in parts:
        for name in segment.estimands:
            truths[row : (row := row + segment.size)] = known.get(name, np.nan)
    return truths


def _in_one_code(outcomes: Sequence[Outcome], codes: Sequence[Array]) -> tuple[Array, list[str]]:
    """Each outcome's codes for its own texts, as codes for the texts of all. 0 stays ""."""
    texts = {"": 0}

    def recoded(outcome: Outcome, own: Array) -> Array:
        shared = [texts.setdefault(text, len(texts)) for text in outcome.texts]
        return np.array(shared, np.int32).take(own) if any(shared) else own

    return _end_to_end(list(map(recoded, outcomes, codes))), list(texts)


def _labels(outcomes: Sequence[Outcome], name: str, rows: int) -> pa.Array:
    if not any(name in outcome.extras for outcome in outcomes):
        return pa.nulls(rows, _TEXT)
    codes, texts = _in_one_code(outcomes, [outcome.extra(name) for outcome in outcomes])
    return _texts(codes, texts, codes > 0)


def _repeated(numbers: Sequence[int], times: Sequence[int]) -> Array:
    """As np.repeat, which is ten times slower for long runs."""
    return _end_to_end([np.full(each, number, np.int32) for number, each in zip(numbers, times, strict=True)])


def _repeated_texts(texts: Sequence[str], times: Sequence[int]) -> pa.Array:
    codes = {text: code for code, text in enumerate(dict.fromkeys(texts))}
    return _texts(_repeated([codes[text] for text in texts], times), list(codes))


def _column(values: Array, kind: pa.DataType, present: Array | None = None) -> pa.Array:
    # From the buffer, because pa.array would import pandas in every worker.
    validity = None if present is None else pa.py_buffer(np.packbits(present, bitorder="little"))
    data = np.ascontiguousarray(values, f"{'f' if kind == pa.float64() else 'i'}{kind.byte_width}")
    return pa.Array.from_buffers(kind, data.size, [validity, pa.py_buffer(data)])


def _texts(codes: Array, texts: Sequence[str], present: Array | None = None) -> pa.Array:
    encoded = [text.encode("utf-8", "replace") for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    words = pa.StringArray.from_buffers(len(texts), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded)))
    return pa.DictionaryArray.from_arrays(_column(codes, pa.int32(), present), words, safe=False)


def _numbers(values: Array, kind: pa.DataType, kept: Array | None = None) -> pa.Array:
    """NaN becomes null, unless it is `kept`. DuckDB and polars would count NaN in `p_value > 0.05`."""
    absent = np.isnan(values)
    if not absent.any():
        return _column(values, kind)
    return _column(
        values if kind == pa.float64() else np.where(absent, 0, values),
        kind,
        ~absent if kept is None else ~absent | kept,
    )
