"""The true values that go with a batch of data sets, and the values that are tested."""

import numpy as np

from simstudy.arrays import Array
from simstudy.draw.batch import Batch
from simstudy.draw.datasets import context_of
from simstudy.errors import InputError, at
from simstudy.expressions import Expression, evaluate
from simstudy.plan.mechanism import Mechanism


def truths(scenario: Mechanism, batch: Batch) -> dict[str, Array]:
    """Each estimand's true value, (B|1,)."""
    found = {}
    for name, estimand in scenario.estimands.items():
        assert isinstance(estimand.truth, Expression), "a simulated truth is computed before drawing"
        found[name] = _one_number(estimand.truth, scenario, batch)
    return found


def null_values(scenario: Mechanism, batch: Batch) -> dict[str, Array]:
    """Each h0 that is stated, (B|1,)."""
    return {
        name: _one_number(each.h0, scenario, batch) for name, each in scenario.estimands.items() if each.h0
    }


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
