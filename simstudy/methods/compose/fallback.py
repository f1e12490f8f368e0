"""A method with its fallbacks: where one link of the chain fails, the next stands in."""

from collections.abc import Callable, Sequence

import numpy as np

from simstudy.methods.protocol import Method
from simstudy.outcome import Outcome


def with_fallbacks(
    method: Method, positions: Sequence[int], fit: Callable[[Method, Sequence[int]], Outcome]
) -> Outcome:
    """`fit` applies one link alone, and need only give results at the positions that it is handed."""
    outcome = fit(method, positions)
    failed = np.asarray(outcome.failed.any(axis=0))
    if not method.fallback or not (again := [position for position in positions if failed[position]]):
        return outcome
    other, name = with_fallbacks(method.fallback, again, fit), method.fallback.name
    if outcome.estimands == ("",):  # a function that failed before it named any estimand
        outcome = outcome.as_rows(other.estimands)
    for row, estimand in enumerate(outcome.estimands):
        if estimand in other.estimands:
            where = np.intersect1d(np.flatnonzero(outcome.failed[row]), again)
            reasons = [outcome.texts[code] for code in outcome.message[row, where]]
            outcome.adopt(row, where, other, "fallback", name)
            for position, reason in zip(where, reasons, strict=True):
                after = outcome.texts[outcome.message[row, position]]
                text = f"fell back on {name} after: {reason}"
                outcome.message[row, position] = outcome.code(f"{text}; then: {after}" if after else text)
    return outcome
