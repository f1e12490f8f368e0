"""Rows in groups, within which they are correlated: which group and which visit each row is."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simstudy.arrays import Array, Index, cluster_sums, numbered, pick
from simstudy.design.formula import Variable
from simstudy.design.frame import ModelFrame, filled
from simstudy.design.matrix import column_of
from simstudy.draw.batch import Batch
from simstudy.errors import InputError
from simstudy.expressions import Expression
from simstudy.expressions.values import Categories
from simstudy.keys import Identity
from simstudy.numerics.linear_algebra import invert

_MOST_VISITS = 24  # of an unstructured covariance, which then has 300 parameters
_LONGEST_LAG = 10_000  # in steps; times further apart than this were not taken on a grid


@dataclass(frozen=True)
class Correlation:
    """`structure(time | group)`: independent, exchangeable, ar1 or unstructured."""

    structure: str
    group: Expression
    time: Variable | None = None

    @property
    def identity(self) -> Identity:
        return Identity("Correlation", structure=self.structure, group=self.group, time=self.time)

    @property
    def expressions(self) -> list[Expression]:
        return [self.group, *([self.time.expression] if self.time else [])]

    def panel(self, batch: Batch, weights: Array | None) -> "Panel":
        """Of the rows with positive (B|1, n) `weights`."""
        used = np.ones((1, batch.rows), bool) if weights is None else weights > 0
        groups = numbered(filled(column_of(self.group, batch.scope, text=True).array, weights), batch.rows)
        if self.time is None:
            return Panel(used, groups, np.zeros((1, batch.rows), np.intp))
        if self.structure == "ar1":
            return Panel(used, groups, _steps(self.time, batch, weights))
        times = column_of(self.time.expression, batch.scope, text=True).array
        return Panel(used, groups, numbered(filled(times, weights), batch.rows))

    def checked(self, frame: ModelFrame) -> ModelFrame:
        """With a fault for the times that the structure cannot take."""
        if self.time is None:
            return frame
        panel, label = self.panel(frame.batch, frame.used), self.time.label
        repeated = (panel.previous != np.arange(frame.batch.rows)) & (panel.lags == 0)
        frame = frame.refusing((repeated, f"each {self.group.text} must have at most one row at a {label}"))
        if self.structure == "unstructured":
            many = f"an unstructured correlation can have at most {_MOST_VISITS} values of {label}"
            return frame.refusing((panel.visits >= _MOST_VISITS, many))
        time = column_of(self.time.expression, frame.batch.scope, text=True)
        if self.time.categorical or time.is_categorical:
            return frame
        advice = f"{label} must be a whole number. To count visits instead, write C({label})"
        far = f"the values of {label} must be within {_LONGEST_LAG:,} steps of one another"
        return frame.refusing((time.array % 1 != 0, advice), (panel.visits > _LONGEST_LAG, far))


def _steps(time: Variable, batch: Batch, weights: Array | None) -> Array:
    """Each row's time, in steps from the first. Rows that are left out count, if they have a time."""
    value = column_of(time.expression, batch.scope, text=True)
    if isinstance(value.kind, Categories):
        places = (value.array[..., None] == np.array(value.kind.levels)).argmax(axis=2)
        return np.broadcast_to(places, (len(places), batch.rows))
    if value.is_text:
        raise InputError(f"{time.expression.place}: {time.label} is text, which has no order. Use numbers")
    times = value.array * np.ones(batch.rows)
    times = filled(times, np.isfinite(times))
    if time.categorical:
        return numbered(times, batch.rows)
    whole = np.nan_to_num(times - times.min(axis=1, keepdims=True), posinf=0).astype(np.intp)
    return filled(whole // np.maximum(np.gcd.reduce(whole, axis=1, keepdims=True), 1), weights)


def gathered(values: Array, index: Array) -> Array:
    """(B|1, m, n) values at the (B|1, j) positions along their last axis."""
    if len(index) == 1:
        return np.asarray(values.take(index[0], axis=2))
    return np.take_along_axis(values, index[:, None], axis=2)


@dataclass(frozen=True)
class Panel:
    """Three (B|1, n) arrays: which rows are `used`, and their `groups` and `visits`, numbered from 0.

    G counts groups and T visits, in the data set that has the most.
    """

    used: Array
    groups: Array
    visits: Array

    def take(self, index: Index) -> "Panel":
        """With all that has been worked out, unless the data sets differ."""
        parts = self.used, self.groups, self.visits
        return self if max(map(len, parts)) == 1 else Panel(*(pick(each, index) for each in parts))

    @cached_property
    def sizes(self) -> Array:
        """(B|1, G)."""
        return cluster_sums(self.used[:, None], self.groups)[:, 0]

    @cached_property
    def _neighbours(self) -> tuple[Array, Array]:
        place = np.where(self.used, self.groups * self.width + self.visits, -1)
        order = np.argsort(place, axis=1, kind="stable")
        groups = np.take_along_axis(place, order, axis=1) // self.width
        joined = (groups[:, 1:] == groups[:, :-1]) & (groups[:, 1:] >= 0)
        before, after = order.copy(), order.copy()
        before[:, 1:] = np.where(joined, order[:, :-1], order[:, 1:])
        after[:, :-1] = np.where(joined, order[:, 1:], order[:, :-1])
        back = np.argsort(order, axis=1)
        return np.take_along_axis(before, back, axis=1), np.take_along_axis(after, back, axis=1)

    @property
    def previous(self) -> Array:
        """(B|1, n): the row of the visit before in the same group, or else the row itself."""
        return self._neighbours[0]

    @property
    def following(self) -> Array:
        return self._neighbours[1]

    @cached_property
    def lags(self) -> Array:
        """(B|1, n): the steps since the previous row, or 0."""
        return np.asarray(self.visits - gathered(self.visits[:, None], self.previous)[:, 0])

    @cached_property
    def width(self) -> int:
        """T."""
        return int(self.visits.max()) + 1

    @cached_property
    def _rows(self) -> Array:
        """(B|1, G·T): the row in each cell of the grid, or −1."""
        cells = np.where(self.used, self.groups * self.width + self.visits, -1)
        rows = np.full((len(cells), self.sizes.shape[1] * self.width + 1), -1)
        np.put_along_axis(rows, cells, np.arange(cells.shape[1]), axis=1)
        return rows[:, :-1]

    @property
    def seen(self) -> Array:
        """(B|1, G, T): which visits each group has."""
        return (self._rows >= 0).reshape(len(self._rows), -1, self.width)

    def to_grid(self, values: Array) -> Array:
        """(B|1, m, n) values as (B|1, G, T, m), with 0 for the visits that were missed."""
        cells = np.where(self._rows[:, None] >= 0, gathered(values, self._rows), 0)
        return np.ascontiguousarray(cells.mT).reshape(len(cells), -1, self.width, values.shape[1])

    def to_rows(self, grid: Array) -> Array:
        flat = grid.reshape(len(grid), -1, grid.shape[3]).mT
        return np.asarray(gathered(flat, self.groups * self.width + self.visits) * self.used[:, None])

    @cached_property
    def _patterns(self) -> tuple[Array, Array]:
        """The (B|1, G) number of each group's set of visits, and (B|1, patterns, T, T) masks of the sets."""
        seen = self.seen
        numbers = numbered(seen @ 2 ** np.arange(self.width), seen.shape[1])
        sets = np.zeros((len(seen), numbers.max() + 1, self.width), bool)
        sets[np.arange(len(seen))[:, None], numbers] = seen
        return numbers, sets[..., None] & sets[:, :, None]

    def precisions(self, matrices: Array, index: Index = slice(None)) -> tuple[Array, Array]:
        """The (B, G, T, T) inverses of each group's part of (B, T, T) matrices, with 0 for other visits, and
        the (B,) sum of their log-determinants, which is NaN unless all are positive definite.

        The matrices are those of the data sets at `index`.
        """
        numbers, masks = (pick(each, index) for each in self._patterns)
        parts = np.where(masks, matrices[:, None], np.eye(self.width))
        inverses, pivots = invert(parts.reshape(-1, self.width, self.width))
        logs = np.where(pivots.reshape(parts.shape[:2]) > 0, np.linalg.slogdet(parts)[1], np.nan)
        own = np.arange(len(parts))[:, None], numbers
        return (inverses.reshape(parts.shape) * masks)[own], logs[own].sum(axis=1)

    def solve(self, structure: str, parameters: Array, values: Array) -> Array:
        """R⁻¹ times (B|1, m, n) values that are 0 outside the rows in use.

        The `parameters` of R are (B,) correlations, or (B, T, T) matrices if it is unstructured.
        """
        if structure == "independent":
            return values
        if structure == "unstructured":
            return self.to_rows(self.precisions(parameters)[0] @ self.to_grid(values))
        rho = parameters[:, None]
        if structure == "exchangeable":
            pull = cluster_sums(values, self.groups) * (rho / (1 + (self.sizes - 1) * rho))[:, None]
            return np.asarray((values - gathered(pull, self.groups)) * (self.used / (1 - rho))[:, None])
        carried = np.where(self.lags > 0, rho**self.lags, 0)[:, None]
        fresh = (values - carried * gathered(values, self.previous)) / (1 - carried**2)
        is_last = (self.following == np.arange(values.shape[2]))[:, None]
        return np.asarray(fresh - np.where(is_last, 0, gathered(carried * fresh, self.following)))

    def splits(self, clusters: Array) -> Array:
        """(B|1,): whether some group lies in more than one of the (B|1, n) clusters."""
        moved = clusters != gathered(clusters[:, None], self.previous)[:, 0]
        return np.asarray(moved.any(axis=1))
