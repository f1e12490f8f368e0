"""Any method on a batch."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from simstudy.draw.batch import Batch
from simstudy.methods.compose.fallback import with_fallbacks
from simstudy.methods.protocol import Method
from simstudy.methods.request import Request
from simstudy.outcome import Outcome


def apply_method(method: Method, batch: Batch, request: Request) -> Outcome:
    """The results for the whole batch, of which those at `request.wanted` are complete.

    Test rows are drawn a tile of replicates at a time, so a method that reads them goes tile by tile.
    """
    if batch.test is None or not method.reads_test_rows:
        return _apply(method, batch, request)
    tiles = batch.test.positions // batch.test.size
    wanted, outcome = np.isin(np.arange(batch.size), request.wanted), None
    for tile in np.unique(tiles[wanted]) if wanted.any() else tiles[:1]:
        chosen = np.flatnonzero(tiles == tile)
        asked = replace(request.take(chosen), wanted=np.flatnonzero(wanted[chosen]).tolist())
        part = _apply(method, batch.take(chosen), asked)
        outcome = outcome or Outcome.empty(part.estimands, batch.size)
        outcome.put(chosen, part)
    assert outcome
    return outcome


def _apply(method: Method, batch: Batch, request: Request) -> Outcome:
    def fit(link: Method, positions: Sequence[int]) -> Outcome:
        unforeseen = request.unforeseen if link is method else None  # a fallback adds no rows
        return link.procedure.apply(batch, replace(request, wanted=positions, unforeseen=unforeseen))

    outcome = with_fallbacks(method, request.wanted, fit) if method.fallback else fit(method, request.wanted)
    if batch.notes is not None:
        for position in (each for each in request.wanted if batch.notes[each]):
            for row, code in enumerate(outcome.message[:, position]):
                texts = [f"in making the data: {batch.notes[position]}", outcome.texts[code]]
                outcome.message[row, position] = outcome.code("; ".join(filter(None, texts)))
    return outcome
