"""Groups of random sizes: `rep(seq(k), times=poisson(20) + 1)`, from which the number of rows follows."""

from dataclasses import replace

import numpy as np

from simstudy import limits
from simstudy.arrays import Array
from simstudy.draw.batch import Batch
from simstudy.draw.kinds import holds_whole, kind_of
from simstudy.draw.sampling import Sampler
from simstudy.errors import InputError
from simstudy.expressions import Scope, Value, evaluate
from simstudy.expressions.values import with_missing
from simstudy.families.domains import COUNT
from simstudy.plan.mechanism import RandomSizes


def add_groups(batch: Batch, design: RandomSizes, rng: np.random.Generator, size: int) -> Batch:
    """Give a batch that has no rows yet its groups, for `size` replicates or for one that all share."""
    labels = evaluate(design.labels, batch.scope)
    if labels.rank != 1 or labels.missing is not None:
        raise InputError("rep repeats a vector of groups, such as seq(k)")
    counts = _counts(design, Sampler(rng, size, labels.array.shape[2]), batch)
    lengths = counts.sum(axis=1)
    rows = max(int(lengths.max()), 1)
    padding = np.arange(rows) >= lengths[:, None]
    group = np.zeros(padding.shape, np.intp)
    group[~padding] = np.repeat(np.tile(np.arange(counts.shape[1]), size), counts.ravel())
    ragged = padding.any()
    column = with_missing(labels.array[0, 0, group], True, padding if ragged else None)
    return replace(
        batch,
        rows=rows,
        columns={design.column: replace(column, kind=kind_of(design.labels, batch))},
        values={**batch.values, "n": Value(lengths[: size if ragged else 1, None].astype(float))},
        whole=frozenset([design.column] if holds_whole(labels) else []),
        lengths=np.broadcast_to(lengths, batch.size) if ragged else None,
    )


def _counts(design: RandomSizes, sampler: Sampler, batch: Batch) -> Array:
    """(B, groups) sizes. They are drawn as a column that has a row for each group."""
    times = evaluate(design.times, Scope(batch.values, draw=sampler))
    if times.is_text or times.rank:
        raise InputError("times must give one number for each group")
    counts = np.broadcast_to(times.array, (sampler.size, sampler.rows))
    COUNT.require("times", counts)
    if counts.sum(axis=1).max() > limits.RANDOM_ROWS:
        raise InputError(f"groups of random sizes may have at most {limits.RANDOM_ROWS:,} rows in all")
    return counts.astype(np.intp)
