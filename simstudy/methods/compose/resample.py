"""Data sets resampled by row or by cluster, as one batch."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from simstudy.arrays import Array, numbered, pick
from simstudy.draw.batch import Batch
from simstudy.expressions import Value


def resampled(
    batch: Batch,
    complete: Array | None,
    clusters: Array | None,
    labels: Mapping[str, bool],
    streams: Sequence[np.random.Generator],
    count: int,
) -> Batch:
    """`count` resamples of each data set in turn, each from its own stream.

    Only the `complete` rows (B|1, n) are drawn, or their whole `clusters` (B|1, n). A cluster that is drawn
    twice is two clusters, so the column that is true in `labels` is numbered anew, and so are any
    others that nest in the clusters. Groups that cross them, or hold them, stay what they are.
    """
    present = np.ones((1, batch.rows), bool) if batch.padding is None else ~batch.padding
    present = present if complete is None else present & complete
    parts = []
    for position, rng in enumerate(streams):
        one = slice(position, position + 1)
        rows = np.flatnonzero(pick(present, one)[0])
        parts.append(
            _by_row(rows, rng, count)
            if clusters is None
            else _by_cluster(rows, pick(clusters, one)[0, rows], rng, count)
        )
    lengths = np.concatenate([part[1] for part in parts])
    kept = np.arange(lengths.max()) < lengths[:, None]

    def padded(cells: list[Array]) -> Array:
        if kept.all():
            return np.concatenate(cells).reshape(kept.shape)
        table = np.zeros(kept.shape, np.intp)
        table[kept] = np.concatenate(cells)
        return table

    copies = batch.with_rows(
        np.repeat(np.arange(batch.size), count), padded([part[0] for part in parts]), lengths
    )
    if clusters is not None and "n" in copies.values:  # so that sum(y)/n is still the mean
        drawn = np.broadcast_to(present.sum(axis=1), batch.size).repeat(count)
        if (lengths != drawn).any():
            n = Value(copies.values["n"].array * lengths[:, None] / drawn[:, None])
            copies = replace(copies, values={**copies.values, "n": n})
    if clusters is not None and (names := [name for name in labels if name in copies.columns]):
        draw = padded([part[2] for part in parts])
        renumbered = {}
        for name in names:
            anew = _nests(batch.columns[name], clusters, present) | labels[name]
            anew = np.broadcast_to(anew, batch.size).repeat(count)[:, None]
            if anew.any():
                renumbered[name] = _within(copies.columns[name], draw * anew, copies.rows)
        copies = replace(copies, columns={**copies.columns, **renumbered})
    # Every resample has the categories of the data that it came from, whichever of them it happens to lack.
    return replace(copies, start=0, redrawn=frozenset(copies.columns), pilot=batch.pilot or (lambda: batch))


def _by_row(rows: Array, rng: np.random.Generator, count: int) -> tuple[Array, Array, Array]:
    """The rows of all the resamples end to end, and their lengths."""
    return rows[rng.integers(0, len(rows), (count, len(rows)))].ravel(), np.full(count, len(rows)), rows[:0]


def _by_cluster(
    rows: Array, clusters: Array, rng: np.random.Generator, count: int
) -> tuple[Array, Array, Array]:
    """The same, and which draw of its resample each row came with."""
    _, sizes = np.unique(clusters, return_counts=True)
    members, firsts = rows[np.argsort(clusters, kind="stable")], np.cumsum(sizes) - sizes
    picks = rng.integers(0, len(sizes), (count, len(sizes)))
    drawn = sizes[picks].ravel()
    starts = np.repeat(firsts[picks].ravel() - (np.cumsum(drawn) - drawn), drawn)
    draw = np.repeat(np.tile(np.arange(len(sizes)), count), drawn)
    return members[starts + np.arange(drawn.sum())], sizes[picks].sum(axis=1), draw


def _nests(label: Value, clusters: Array, present: Array) -> Array:
    """(B|1,): whether each group lies in one cluster, so that they have no more combinations than groups."""
    rows = present.shape[1]
    groups = numbered(label.array, rows)
    alone, combined = (
        numbered(np.where(present, each, -1), rows).max(axis=1) for each in (groups, groups * rows + clusters)
    )
    return np.asarray(alone == combined)


def _within(label: Value, draw: Array, rows: int) -> Value:
    numbers = (draw * rows + numbered(label.array, rows)).astype(float)
    return Value(
        numbers if label.missing is None else np.where(label.missing, np.nan, numbers), True, label.missing
    )
