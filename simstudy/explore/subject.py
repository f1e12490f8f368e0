"""Which of a study's columns its picture is of: a response, and perhaps a covariate."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from simstudy.arrays import Array
from simstudy.design.formula import Formula
from simstudy.design.matrix import column_of
from simstudy.draw.batch import Batch
from simstudy.errors import InputError
from simstudy.expressions import Expression, Name, Value, names
from simstudy.methods.protocol import Procedure
from simstudy.study.plan import Scenario


@dataclass(frozen=True)
class Columns:
    """The complete rows of a batch's data sets, one after another. `kept` marks them among all the rows."""

    kept: Array
    y: Array
    x: Array | None = None
    event: Array | None = None


@dataclass(frozen=True)
class Subject:
    """The `response` is drawn against the column `x`. `procedure` says which times are censored."""

    response: Expression
    x: str | None
    covariates: Sequence[str]
    procedure: Procedure | None

    def columns(self, batch: Batch) -> Columns:
        def flat(value: Value) -> Array:
            array = np.broadcast_to(value.array, (batch.size, batch.rows, *value.array.shape[2:]))
            return array.reshape(-1, *array.shape[2:])

        frame = self.procedure.frame(batch) if self.procedure else None
        given = {
            "y": column_of(self.response, batch.scope, text=True, vector=True),
            "x": batch.columns.get(self.x or ""),
            "event": frame.columns.get("event") if frame else None,
        }
        found = {name: flat(value) for name, value in given.items() if value is not None}
        kept = np.logical_and.reduce([_is_known(each) for each in found.values()])
        return Columns(kept, **{name: each[kept] for name, each in found.items()})


def _is_known(column: Array) -> Array:
    known = column != "" if column.dtype.kind == "U" else np.isfinite(column)
    return np.asarray(known.reshape(len(column), -1).all(axis=1))


def subject_of(scenario: Scenario, batch: Batch) -> Subject | None:
    """The response that the formulas are most about, or without any formula the last column that is read."""
    order = [name for name, value in batch.columns.items() if value.column or batch.rows == 1]
    procedures = [part for method in scenario.methods.values() for part in method.procedure.walk()]
    formulas = [(each, formula) for each in procedures if (formula := _formula(each, batch))]
    if not formulas:
        return _unmodelled(scenario, batch, order)
    responses = [formula.response for _, formula in formulas if formula.response]
    explaining = names(*(each.expression for _, formula in formulas for each in formula.variables))

    def rank(response: Expression) -> tuple[bool, int, int]:
        """A treatment is the response of a step, and log(y) is further from the data than y."""
        place = order.index(response.text) if response.text in order else len(order)
        return response.text in explaining, -responses.count(response), place

    response = min(responses, key=rank)
    own = [(procedure, formula) for procedure, formula in formulas if formula.response == response]
    read = names(*(each.expression for _, formula in own for each in formula.variables))
    aims = " ".join(each.text for part in procedures for each in part.estimates.values())
    covariates = [name for name in read if name in order]
    # The covariate that an estimate names, as in coef.x or fit.mean(x=1), is the one to draw.
    drawable = [name for name in covariates if not batch.columns[name].rank]
    named = [name for name in drawable if name in re.findall(r"\w+", aims)]
    return Subject(response, next(iter(named or drawable), None), covariates, own[0][0])


def _unmodelled(scenario: Scenario, batch: Batch, order: Sequence[str]) -> Subject | None:
    reads = {name for method in scenario.methods.values() for name in method.reads(order, ())}
    if not (plain := [name for name in order if name in reads and not batch.columns[name].rank]):
        return None
    name = "y" if "y" in plain else plain[-1]
    made = scenario.process.data.get(name)
    covariates = [each for each in (names(made) if made else plain) if each in plain and each != name]
    return Subject(Expression(Name(name), name), next(iter(covariates), None), covariates, None)


def _formula(procedure: Procedure, batch: Batch) -> Formula | None:
    frame = None
    with suppress(InputError):  # it reads a column that an earlier step makes
        frame = procedure.frame(batch)
    return next(iter(frame.formulas.values()), None) if frame else None
