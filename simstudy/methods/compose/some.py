"""Applying a procedure to some of a batch's data sets, each with the stream that it has in the whole."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from simstudy.arrays import Array
from simstudy.draw.batch import Batch
from simstudy.methods.request import Request, Streams, substream


def only(batch: Batch, request: Request, chosen: Array) -> tuple[Batch, Request]:
    """The data sets at these positions, numbered from 0."""
    numbers, others = (batch.start + chosen).tolist(), request.streams_of

    def renumbered(streams: Streams) -> Streams:
        return lambda position: streams(numbers[position])

    asked = replace(
        request.take(chosen),
        streams=renumbered(request.streams),
        streams_of=others and (lambda name: renumbered(others(name))),
        wanted=np.flatnonzero(np.isin(chosen, request.wanted)).tolist(),
    )
    return replace(batch.take(chosen), start=0), asked


def for_copies(request: Request, count: int, first: int = 0) -> Request:
    """For `count` copies of each data set in turn, such as its resamples, which are numbered from `first`."""
    others = request.streams_of

    def apart(streams: Streams) -> Streams:
        return lambda copy: substream(streams(copy // count), 1, first + copy % count)

    size = max(map(len, request.h0.values()), default=1)
    return replace(
        request.take(np.repeat(np.arange(size), count)),
        streams=apart(request.streams),
        streams_of=others and (lambda name: apart(others(name))),
    )


def tiles(request: Request, size: int, tile: int) -> Iterator[Array]:
    """The positions of each whole tile that holds a wanted replicate, so that its last bits never depend on
    which others are wanted."""
    for start in sorted({position // tile * tile for position in request.wanted}):
        yield np.arange(start, min(start + tile, size))
