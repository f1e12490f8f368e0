"""Stored replicates a chunk at a time, so that memory does not grow with their number."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from simstudy.arrays import Array
from simstudy.measures.rows import ABSENT, CHUNK, Cell, Chunk, Replicates, Rows, chunk_size
from simstudy.outcome import LABELS
from simstudy.store.segments import Segment

_HELD_VALUES = 10_000_000  # the first 80 MB are read once and held. The rest are read again in every pass


class Run(NamedTuple):
    """A `span` of a segment's replicates. `read` gives some columns of the whole segment."""

    segment: Segment
    span: range
    read: Callable[[Sequence[str]], Chunk]

    def cells(self, columns: Sequence[str]) -> Chunk:
        cells, start = self.read(columns), self.segment.start
        if self.span == self.segment.span:
            return cells
        return {
            cell: rows.take(slice(self.span.start - start, self.span.stop - start))
            for cell, rows in cells.items()
        }


def cells_in(runs: Sequence[Run]) -> list[Cell]:
    return list(dict.fromkeys((run.segment.method, name) for run in runs for name in run.segment.estimands))


def replicates_in(runs: Sequence[Run], span: range, columns: Sequence[str], **about: Any) -> Replicates:
    """`runs` are in the order of the methods."""
    cells, held = cells_in(runs), list[Chunk]()
    step = chunk_size(len(cells))
    edge = _HELD_VALUES // (step * len(cells) * len(columns) or 1) * step

    def read() -> Iterator[Chunk]:
        if not held:
            held.extend(chunks_in(runs, span[:edge], columns, step))
        yield from held
        if span[edge:]:
            yield from _read_ahead(chunks_in(runs, span[edge:], columns, step))

    return Replicates(cells, len(span), read, **about)


def _read_ahead(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    """Reading is half of a pass, so the next chunk is read while this one is measured."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, chunks, None)
        while chunk := coming.result():
            coming = reader.submit(next, chunks, None)
            yield chunk


def chunks_in(runs: Sequence[Run], span: range, columns: Sequence[str], step: int = CHUNK) -> Iterator[Chunk]:
    """Every cell has a row for each replicate of the span. Where none is stored, its status is ABSENT."""
    cells, opened = cells_in(runs), list[tuple[Run, Chunk]]()
    waiting = sorted((run for run in runs if run.span.stop > span.start), key=lambda run: -run.span.start)
    for start in range(span.start, span.stop, step):
        stop = min(start + step, span.stop)
        opened = [(run, rows) for run, rows in opened if run.span.stop > start]
        while waiting and waiting[-1].span.start < stop:
            opened.append((run := waiting.pop(), run.cells(columns)))
        parts: dict[Cell, list[tuple[int, Rows]]] = {cell: [] for cell in cells}
        for run, held in opened:
            first, last, offset = max(run.span.start, start), min(run.span.stop, stop), run.span.start
            for cell, rows in held.items():
                parts[cell].append((first - start, rows.take(slice(first - offset, last - offset))))
        yield {cell: _joined(parts[cell], stop - start, columns) for cell in cells}


def _joined(parts: Sequence[tuple[int, Rows]], size: int, columns: Sequence[str]) -> Rows:
    """Each part is given with the place of its first row. They are copied, so that their segments can go."""
    if sum(len(rows) for _, rows in parts) == size:
        return Rows.joined([rows for _, rows in parts])
    joined = {name: _absent(name, size) for name in columns}
    for first, rows in parts:
        for name, values in joined.items():
            values[first : first + len(rows)] = rows[name]
    return Rows(joined)


def _absent(column: str, size: int) -> Array:
    blanks = {
        "status": np.int8(ABSENT),
        "replicate": 0,
        **dict.fromkeys(("message", *LABELS), np.array("", object)),
    }
    return np.full(size, blanks.get(column, np.nan))
