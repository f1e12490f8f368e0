"""A user's function as a method: called for each replicate, or for a batch of them."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from simstudy.arrays import Array
from simstudy.draw.batch import Batch
from simstudy.draw.frames import to_arrays, to_frames, to_tables
from simstudy.errors import InputError
from simstudy.methods.function.from_statsmodels import ASKED, Asked
from simstudy.methods.function.results import Collected
from simstudy.methods.padding import by_length, without_padding
from simstudy.methods.request import Request
from simstudy.outcome import Outcome
from simstudy.usercode import UserFunction
from simstudy.usercode.calling import Caller, calling
from simstudy.usercode.faults import FAULTS, one_line

T = TypeVar("T")
_PARTS = 10  # into which a batch is cut to find its bad replicates


def fit_function(
    function: UserFunction, estimands: Sequence[str], args: Mapping[str, Any], batch: Batch, request: Request
) -> Outcome:
    """Results for the wanted replicates. An exception or a warning is put down to its replicate."""
    keywords = {"level": request.level} if function.names("level", 1) else {}
    keywords |= {name: batch.given[name] for name in function.takes(batch.given, 1)}
    collected = Collected(estimands, batch.size)
    tables = to_tables if function.is_r else to_frames
    run = _each_batch if function.batched else partial(_each_replicate, tables=tables)
    with calling(function, keywords, args) as call:
        asked = Asked(request.level, {}, function.names("h0", 1) and "h0" not in keywords)
        token = ASKED.set(asked)
        try:
            run(call, asked, batch, request, request.wanted, collected)
        finally:
            ASKED.reset(token)
    if request.unforeseen is not None:
        request.unforeseen.update(collected.unforeseen)
    return collected.outcome(request)


def _ask(asked: Asked, request: Request, where: int | Array) -> dict[str, Any]:
    """Set the values to test for these replicates, and give the arguments that pass them on."""
    for name, h0 in request.h0.items():
        own = h0[0] if len(h0) == 1 else h0[where]
        asked.h0[name] = own if own.ndim else float(own)
    return {"h0": dict(asked.h0)} if asked.by_parameter else {}


def _each_replicate(
    call: Caller,
    asked: Asked,
    batch: Batch,
    request: Request,
    positions: Sequence[int],
    into: Collected,
    tables: Callable[..., Iterator[Any]],
) -> None:
    frames = _ahead(tables(batch, positions))
    streams = _ahead(request.streams(batch.start + position) for position in positions)
    tests = tables(batch.test.batch(), positions) if batch.test else None
    for position, frame, rng in zip(positions, frames, streams, strict=True):
        extra = _ask(asked, request, position) | ({"test": next(tests)} if tests else {})
        try:
            into.add(position, call(rng, frame, **extra), call.warned())
        except FAULTS as error:
            if request.reraise:
                raise
            into.fail(position, _reason(error))


def _ahead(items: Iterator[T]) -> Iterator[T]:
    """The items, made in runs. That keeps their code in cache, and saves a third of the time."""
    while run := list(itertools.islice(items, 50)):
        yield from run


def _each_batch(
    call: Caller, asked: Asked, batch: Batch, request: Request, positions: Sequence[int], into: Collected
) -> None:
    """Call on all the data sets of each length. If that raises or warns, cut them up until those at fault
    stand alone."""
    wanted = np.isin(np.arange(batch.size), positions)
    waiting = [part for part in reversed(by_length(batch)) if batch.lengths is None or wanted[part].any()]
    while waiting:
        part = waiting.pop()
        alone = len(part) == 1
        rng, extra = request.streams(batch.start + int(part[0])), _ask(asked, request, part)
        if batch.test:
            extra["test"] = to_arrays(batch.test.take(part).batch())
        try:
            returned = call(rng, to_arrays(without_padding(batch, part)), **extra)
            if alone or not call.warned():
                into.add(part, returned, call.warned())
                continue
        except FAULTS as error:
            if alone and request.reraise:
                raise
            if alone:
                into.fail(part[0], _reason(error))
                continue
        waiting += reversed([each for each in _cut(part) if wanted[each].any()])


def _cut(part: Array) -> Iterator[Array]:
    step = -(-len(part) // _PARTS)
    return (part[start : start + step] for start in range(0, len(part), step))


def _reason(error: BaseException) -> str:
    return str(error) if isinstance(error, InputError) else one_line(error)
