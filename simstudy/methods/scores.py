"""Scores: estimates that judge a fit, such as an AUC on test rows. They have no standard error."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from simstudy.arrays import Array
from simstudy.expressions import Expression, FitReference, Scope, Value
from simstudy.expressions.evaluate import has_reduction, reads_test_rows
from simstudy.inference.dual import Dual
from simstudy.inference.fitted import FittedModel, one_number
from simstudy.outcome import Outcome, Status


def scores_among(estimates: Mapping[str, Expression], outcomes: Collection[str]) -> dict[str, Expression]:
    """Those on test rows, and the outcomes that summarise the rows."""
    return {
        name: each
        for name, each in estimates.items()
        if reads_test_rows(each) or (name in outcomes and has_reduction(each))
    }


def add_score(
    outcome: Outcome, name: str, expression: Expression, fitted: FittedModel, all_rows: bool
) -> None:
    row = outcome.estimands.index(name)
    if reads_test_rows(expression) and fitted.batch.test is None:
        outcome.fail(slice(None), Status.ERROR, "only a simulation has test rows", row)
        return
    values = outcome.numbers["estimate"][row] = _plain(expression, fitted, all_rows)
    outcome.status[row, np.isinf(values)] = Status.INFINITE
    undefined = np.isnan(values) & (fitted.status < Status.NOT_CONVERGED)
    outcome.fail(undefined, Status.ERROR, f'"{expression.text}" is not a number at this fit', row)


def _plain(expression: Expression, fitted: FittedModel, all_rows: bool) -> Array:
    """Without gradients, any function may be applied to a prediction."""

    def read(reference: FitReference, scope: Scope) -> Value:
        value = fitted.read(reference, scope, fitted.theta)
        return replace(value, array=value.array.settled().value) if isinstance(value.array, Dual) else value

    scope = replace(fitted.scope(all_rows=all_rows), fitted=read)
    return np.broadcast_to(one_number(expression, scope, fitted.theta[:, :0]).value[:, 0], len(fitted.status))
