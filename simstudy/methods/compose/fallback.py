"""Any method on a batch, with its fallbacks."""

from collections.abc import Sequence

import numpy as np

from simstudy.draw.batch import Batch
from simstudy.errors import at
from simstudy.methods.likelihood.batches import fit_builtin
from simstudy.methods.request import Request
from simstudy.outcome import FELL_BACK, NUMBERS, Outcome
from simstudy.study.plan import BuiltIn, Method


def apply_method(method: Method, batch: Batch, request: Request) -> Outcome:
    """The results for the whole batch, of which those at `request.wanted` are complete.

    A user's function whose `estimands` are empty gets a row for each name that it returns.
    """
    outcome = _apply(method, batch, request, request.wanted)
    if batch.notes is not None:
        for position in (each for each in request.wanted if batch.notes[each]):
            for row, code in enumerate(outcome.message[:, position]):
                texts = [f"in making the data: {batch.notes[position]}", outcome.texts[code]]
                outcome.message[row, position] = outcome.code("; ".join(filter(None, texts)))
    return outcome


def _apply(method: Method, batch: Batch, request: Request, positions: Sequence[int]) -> Outcome:
    if isinstance(method.procedure, BuiltIn):
        outcome = fit_builtin(method.procedure, batch, request)
    else:
        from simstudy.methods.function.calls import fit_function  # which imports pandas

        with at(method.place):
            outcome = fit_function(method.procedure, method.estimands, batch, request, positions)
    if method.fallback and (again := np.array(positions)[outcome.failed[:, positions].any(axis=0)].tolist()):
        stand_in(outcome, _apply(method.fallback, batch, request, again), method.fallback.name)
    return outcome


def stand_in(outcome: Outcome, other: Outcome, name: str) -> None:
    """Put the results of the fallback `name` in place of the failures, each with the reason for it."""
    for row, estimand in enumerate(outcome.estimands):
        if estimand not in other.estimands:
            continue
        theirs, failed = other.estimands.index(estimand), np.flatnonzero(outcome.failed[row])
        for number in NUMBERS:
            outcome.numbers[number][row, failed] = other.numbers[number][theirs, failed]
        outcome.status[row, failed] = other.status[theirs, failed]
        for position in failed:
            reason, after = outcome.texts[outcome.message[row, position]], other.message[theirs, position]
            text = f"{FELL_BACK}{name} after: {reason}" + (f"; then: {other.texts[after]}" if after else "")
            outcome.message[row, position] = outcome.code(text)
