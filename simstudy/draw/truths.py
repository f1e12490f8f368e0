"""The true values that go with a batch of data sets, and what a fit may know of them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from simstudy.arrays import Array, Index, pick
from simstudy.draw.batch import Batch
from simstudy.draw.datasets import context_of
from simstudy.errors import InputError, at
from simstudy.expressions import Expression, evaluate, names
from simstudy.plan.mechanism import Mechanism


@dataclass(frozen=True)
class Target:
    """What a fit may know of an estimand, which is never its truth.

    `h0` (B|1,) is the value tested, if stated. A `population` truth does not depend on the rows drawn.
    """

    h0: Array | None = None
    population: bool = False

    def take(self, index: Index) -> "Target":
        return self if self.h0 is None else replace(self, h0=pick(self.h0, index))


def truths(scenario: Mechanism, batch: Batch) -> dict[str, Array]:
    """Each estimand's true value, (B|1,)."""
    found = {}
    for name, estimand in scenario.estimands.items():
        assert isinstance(estimand.truth, Expression), "a simulated truth is computed before drawing"
        found[name] = _one_number(estimand.truth, scenario, batch)
    return found


def targets(scenario: Mechanism, batch: Batch) -> Mapping[str, Target]:
    return {
        name: Target(
            _one_number(estimand.h0, scenario, batch) if estimand.h0 else None,
            not isinstance(estimand.truth, Expression) or not _reads_redrawn_rows(estimand.truth, batch),
        )
        for name, estimand in scenario.estimands.items()
    }


def _reads_redrawn_rows(expression: Expression, batch: Batch) -> bool:
    return any(name in batch.redrawn and name not in batch.superpopulation for name in names(expression))


def _one_number(expression: Expression, scenario: Mechanism, batch: Batch) -> Array:
    with at(expression.place, context_of(expression, scenario)):
        value = evaluate(expression.root, batch.scope)
        if value.column or value.rank or value.is_text:
            kind = "text" if value.is_text else "a vector" if value.rank else "a column"
            raise InputError(
                f"must be one number for each replicate, such as mean(x) or beta[0], but is {kind}"
            )
        numbers: Array = value.array[:, 0]
        if np.isnan(numbers).any():
            raise InputError("is NaN (not a number)")
        return numbers
