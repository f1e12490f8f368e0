"""How to draw a study's data: as bars, a histogram, a scatter, groups, or survival curves.

The choice and the axes come from many data sets at once, so they stay put from one sample to the next.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from simstudy.arrays import Array
from simstudy.design.matrix import column_of
from simstudy.draw.batch import Batch
from simstudy.explore.subject import Subject
from simstudy.numerics.rounding import round_values

_MOST_BARS, _MOST_GROUPS = 40, 6
_TAIL = 0.003  # the share of all values that an axis may leave out at each end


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
