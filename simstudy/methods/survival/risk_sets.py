"""Who is at risk at each event. One sort puts every risk set in a run of rows."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from simstudy.arrays import Array, Index, pick
from simstudy.numerics.compiled import kernel
from simstudy.numerics.normal_equations import own, packed


@dataclass(frozen=True)
class FollowUp:
    """A row is at risk after its `entry`, if it has one, up to and at its `time` (B, n).

    The others are (B|1, n|1). A row that is left out has weight 0. `strata` are whole numbers below n.
    """

    time: Array
    event: Array
    weights: Array
    strata: Array
    entry: Array | None

    def take(self, index: Index) -> "FollowUp":
        return replace(
            self, **{name: pick(each, index) for name, each in vars(self).items() if each is not None}
        )


class RiskSets(NamedTuple):
    """The `size` (B,) rows in use, in `order` of stratum and then time, with events first among equal times.

    The other arrays are (B, n), by position in that order. Events at one time are a tie, and any other row is
    a tie of its own. A row is at risk from position `first` to the end of its tie, which begins at `start`.
    `deaths` are the events' weights, and `share` has for each event the mean of those in its tie.
    Without `late` entry, `first` is where the stratum begins. `efron` is 1 for Efron's handling of ties.
    A data set is `plain` (B,) if it has no late entry, one stratum and no tied events.
    """

    size: Array
    plain: Array
    order: Array
    first: Array
    start: Array
    weights: Array
    deaths: Array
    share: Array
    late: bool
    efron: float


def risk_sets(rows: FollowUp, *, efron: bool = False) -> RiskSets:
    size, n = shape = rows.time.shape
    late = rows.entry is not None
    order, first, start = np.zeros((3, *shape), np.int32)
    counts, plain = np.empty(size, np.intp), np.full(size, not late)
    ordered, deaths, share = np.zeros((3, *shape))
    sets = RiskSets(counts, plain, order, first, start, ordered, deaths, share, late, float(efron))
    time, event, weights, entry = (
        packed(each, n)
        for each in (rows.time, rows.event, rows.weights, 0 if rows.entry is None else rows.entry)
    )
    _arrange(np.argsort(time, axis=1), time, event, weights, packed(rows.strata, n, np.intp), entry, sets)
    return sets


def in_order(sets: RiskSets, values: Array) -> Array:
    """(B|1, k, n|1) values of the rows as (B, k, n) by position, with 0 past the rows in use."""
    size, rows = sets.order.shape
    ordered = np.zeros((size, values.shape[1], rows))
    _gather(packed(values, rows), sets.order, sets.size, ordered)
    return ordered


def by_row(sets: RiskSets, ordered: Array) -> Array:
    """The reverse of `in_order`."""
    values = np.zeros_like(ordered)
    b, i = np.nonzero(sets.weights)
    values[b, :, sets.order[b, i]] = ordered[b, :, i]
    return values


@kernel
def _gather(values: Array, order: Array, count: Array, ordered: Array) -> None:
    for b in range(len(order)):
        mine = own(values, b)
        for k in range(len(mine)):
            for i in range(count[b]):
                ordered[b, k, i] = mine[k, order[b, i]]


@kernel
def _by_stratum(by_time: Array, weights: Array, strata: Array, order: Array) -> int:
    """Put the rows in use in order of stratum, and keep them in order of time. Gives their number."""
    count = stratified = 0
    for i in range(len(order)):
        stratified |= strata[i]
    if not stratified:
        for row in by_time:
            order[count] = row
            count += weights[row] > 0
        return count
    places = np.zeros(len(order) + 1, np.intp)
    for row in range(len(order)):
        places[strata[row] + 1] += weights[row] > 0
    for stratum in range(len(order)):
        places[stratum + 1] += places[stratum]
    for row in by_time:
        if weights[row] > 0:
            order[places[strata[row]]] = row
            places[strata[row]] += 1
    return int(places[-1])


@kernel
def _arrange(
    by_time: Array,
    times: Array,
    events: Array,
    all_weights: Array,
    all_strata: Array,
    entry: Array,
    sets: RiskSets,
) -> None:
    for b in range(len(times)):
        time, event, weights, strata = times[b], own(events, b), own(all_weights, b), own(all_strata, b)
        order, first, start = sets.order[b], sets.first[b], sets.start[b]
        count = sets.size[b] = _by_stratum(by_time[b], weights, strata, order)
        stratum, now, begun, tie, tie_end = -1, np.nan, 0, 0, 0  # the events so far at this time are the tie
        for i in range(count):
            row = order[i]
            if strata[row] != stratum:
                stratum, now, begun = strata[row], np.nan, i
            first[i], start[i] = begun, i
            if time[row] != now:
                now, tie, tie_end = time[row], i, i + (event[row] > 0)
            elif event[row] > 0:
                order[i], order[tie_end], start[tie_end] = order[tie_end], row, tie
                tie_end += 1
                sets.plain[b] &= tie_end == tie + 1
        sets.plain[b] &= begun == 0
        _weigh(weights, event, order, start, count, sets.weights[b], sets.deaths[b], sets.share[b])
        for i in range(count if sets.late else 0):
            first[i] = _first_after(own(entry, b)[order[i]], time, order, first[i], i)


@kernel
def _weigh(
    weights: Array,
    event: Array,
    order: Array,
    start: Array,
    count: int,
    ordered: Array,
    deaths: Array,
    share: Array,
) -> None:
    total = 0.0
    for i in range(count):
        weight = ordered[i] = weights[order[i]]
        died = deaths[i] = share[i] = weight * event[order[i]]
        if start[i] == i:
            total = died
        else:
            total += died
            if i + 1 == count or start[i + 1] != start[i]:
                for j in range(start[i], i + 1):
                    share[j] = total / (i + 1 - start[i])


@kernel
def _first_after(entry: float, time: Array, order: Array, low: int, high: int) -> int:
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if time[order[middle]] > entry else (middle + 1, high)
    return low
