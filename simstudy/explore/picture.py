"""How to draw a study's data: as bars, a histogram, a scatter, groups, or survival curves.

The choice and the axes come from many data sets at once, so they stay put from one sample to the next.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from simstudy.arrays import Array
from simstudy.design.formula import Formula
from simstudy.design.matrix import column_of
from simstudy.draw.batch import Batch
from simstudy.errors import InputError
from simstudy.expressions import Expression, Name, Value, names
from simstudy.methods.protocol import Procedure
from simstudy.numerics.rounding import round_values
from simstudy.study.plan import Scenario

_MOST_BARS, _MOST_GROUPS = 40, 6
_TAIL = 0.003  # the share of all values that an axis may leave out at each end


@dataclass(frozen=True)
class Columns:
    """The complete rows of a batch's data sets, one after another. `kept` marks them among all the rows."""

    y: Array
    x: Array | None
    event: Array | None
    kept: Array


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
        event = frame.columns.get("event") if frame else None
        values = [
            column_of(self.response, batch.scope, text=True, vector=True),
            batch.columns.get(self.x or ""),
            event,
        ]
        y, x, events = (None if each is None else flat(each) for each in values)
        assert y is not None
        kept = np.ones(len(y), bool)
        for each in (y, x, events):
            if each is not None:
                kept &= (
                    (each != "" if each.dtype.kind == "U" else np.isfinite(each))
                    .reshape(len(y), -1)
                    .all(axis=1)
                )
        return Columns(
            y[kept], None if x is None else x[kept], None if events is None else events[kept], kept
        )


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


@dataclass(frozen=True)
class Picture:
    """Models are drawn at the `points`: responses, times, or values of x. Bars and groups have `labels`."""

    kind: str
    subject: Subject
    points: Array
    labels: Sequence[str] = ()
    edges: Array | None = None
    groups: Array | None = None
    y_span: tuple[float, float] = (0, 1)


def picture_of(subject: Subject, batch: Batch, margin: float = 0) -> Picture | None:
    """`margin` widens the axes, as a share of their length, for data that are few."""
    found = subject.columns(batch)
    y, x = found.y, found.x
    if not len(y):
        return None
    response = column_of(subject.response, batch.scope, text=True, vector=True)
    if y.ndim > 1 or response.is_categorical or batch.levels.get(subject.response.text, 0) > 2:
        count = y.shape[1] if y.ndim > 1 else batch.levels.get(subject.response.text, 0)
        levels = np.arange(count) if count else response.levels()
        return Picture(
            "bars", replace(subject, x=None), np.arange(len(levels)), _labels(levels), groups=levels
        )
    low, high = _span(y, margin)
    groups = None
    if x is not None and subject.x and (x.dtype.kind == "U" or len(np.unique(x[:2000])) <= _MOST_GROUPS):
        groups = batch.columns[subject.x].levels()[:_MOST_BARS]
    if found.event is not None and not found.event.all():
        groups = groups if groups is None or len(groups) <= _MOST_GROUPS else None
        labels = () if groups is None else _labels(groups)
        return Picture("survival", subject, np.linspace(0, high, 30), labels, groups=groups)
    if groups is not None:
        return Picture("groups", subject, np.arange(len(groups)), _labels(groups), None, groups, (low, high))
    if x is not None:
        return Picture("scatter", subject, np.linspace(*_span(x, margin / 4), 15), y_span=(low, high))
    whole = bool((y == np.rint(y)).all())
    if whole and y.max() - y.min() < _MOST_BARS:
        room = round(margin * 8)
        first = y.min() - room if y.min() < 0 else 0 if y.min() <= 5 else max(y.min() - room, 0)
        points = np.arange(first, y.max() + room + 1)
        return Picture("bars", subject, points, _labels(points), groups=points)
    low = max(low, 0) if y.min() >= 0 else low
    edges, step = round_values(low, high, int(np.clip(3 * np.sqrt(batch.rows), 12, 36)))
    edges = np.concatenate([[edges[0] - step] * bool(edges[0] > low), edges, [edges[-1] + step]])
    points = np.linspace(edges[0] + step / 50, edges[-1], 45)
    if whole:
        edges, points = np.unique(np.ceil(edges)) - 0.5, np.unique(np.rint(points))
    return Picture("histogram", subject, points, edges=edges)


def _labels(levels: Array) -> list[str]:
    return [each if isinstance(each, str) else f"{each:g}" for each in levels.tolist()]


def _span(values: Array, margin: float) -> tuple[float, float]:
    low, high = (values.min(), values.max()) if margin else np.quantile(values, [_TAIL, 1 - _TAIL])
    room = margin * (high - low) if high > low else abs(high) / 10 or 1
    return float(low - room), float(high + room)
