"""Scores: estimates that judge a fit, such as an AUC on test rows. They have no standard error."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from simstudy.arrays import Array, any_in_row
from simstudy.design.formula import Variable
from simstudy.draw.batch import Batch
from simstudy.expressions import Expression, FitReference, Scope, Value, evaluate
from simstudy.expressions.evaluate import has_reduction, reads_test_rows
from simstudy.inference.dual import Dual
from simstudy.inference.fitted import FittedModel, one_number
from simstudy.inference.settings import is_fitted
from simstudy.outcome import Outcome, Status


def scores_among(estimates: Mapping[str, Expression], outcomes: Collection[str]) -> dict[str, Expression]:
    """Those on test rows, and the outcomes that summarise the rows."""
    return {
        name: each
        for name, each in estimates.items()
        if reads_test_rows(each) or (name in outcomes and has_reduction(each))
    }


def add_score(
    outcome: Outcome,
    name: str,
    expression: Expression,
    fitted: FittedModel,
    covariates: Sequence[Variable],
    all_rows: bool,
) -> None:
    row, test = outcome.estimands.index(name), fitted.batch.test
    if reads_test_rows(expression) and test is None:
        outcome.fail(slice(None), Status.ERROR, "only a simulation has test rows", row)
        return
    outcome.numbers["estimate"][row] = values = _plain(expression, fitted, all_rows)
    judge_value(outcome, row, values, expression, fitted)
    if test and reads_test_rows(expression) and is_fitted(expression.root):
        for variable in covariates:
            reason = f"the test rows have a value of {variable.label} on which the fitted rows say nothing"
            outcome.fail(
                np.broadcast_to(_unseen(variable, fitted, test.batch()), outcome.size),
                Status.SINGULAR,
                reason,
                row,
            )


def judge_value(
    outcome: Outcome, row: int, value: Array, expression: Expression, fitted: FittedModel
) -> None:
    """An estimate that is not a number is open if the fit is at a limit, and otherwise a failure."""
    if not np.isfinite(value.sum()):
        outcome.status[row, ~np.isfinite(value)] = Status.INFINITE
        undefined = np.isnan(value) & (fitted.status == Status.OK)
        outcome.fail(undefined, Status.ERROR, f'"{expression.text}" is not a number at this fit', row)


def _unseen(variable: Variable, fitted: FittedModel, test: Batch) -> Array:
    """Where the test rows have a level that the fitted rows lack, or vary in what is constant there.

    A prediction would then depend on how the model happens to be coded.
    """
    data = fitted.batch.scope
    old, new = (evaluate(variable.expression.root, scope) for scope in (data, test.scope.against(data)))
    unseen, used = np.zeros(1, bool), True if fitted.used is None else fitted.used > 0
    if old.rank or not old.column:
        return unseen
    if variable.categorical or old.is_categorical:
        for level in new.levels():
            unseen = unseen | (any_in_row(new.array == level) & ~any_in_row((old.array == level) & used))
        return unseen
    values = np.where(used, old.array, np.nan)
    low, high = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
    return np.asarray((low == high) & any_in_row(np.abs(new.array - low[:, None]) > 0))


def _plain(expression: Expression, fitted: FittedModel, all_rows: bool) -> Array:
    """Without gradients, any function may be applied to a prediction."""

    def read(reference: FitReference, scope: Scope) -> Value:
        value = fitted.read(reference, scope, fitted.theta)
        return replace(value, array=value.array.settled().value) if isinstance(value.array, Dual) else value

    scope = replace(fitted.scope(all_rows=all_rows), fitted=read)
    return np.broadcast_to(one_number(expression, scope, fitted.theta[:, :0]).value[:, 0], len(fitted.status))
