"""Data sets of different lengths, for whatever must not see the rows that pad the shorter ones."""

import numpy as np

from simstudy.arrays import Array
from simstudy.draw.batch import Batch


def by_length(batch: Batch) -> list[Array]:
    """The positions of the data sets of each length."""
    if batch.lengths is None:
        return [np.arange(batch.size)]
    return [np.flatnonzero(batch.lengths == length) for length in np.unique(batch.lengths)]


def without_padding(batch: Batch, positions: Array) -> Batch:
    """The data sets at these increasing positions, which are equally long."""
    if batch.lengths is None:
        return batch if len(positions) == batch.size else batch.take(positions)
    length = batch.lengths[positions[:1]]
    return batch.with_rows(positions, np.arange(length[0])[None], length)
