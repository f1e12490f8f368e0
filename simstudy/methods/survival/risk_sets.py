"""Who is at risk at each event. One sort puts every risk set in a run of rows."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from simstudy.arrays import Array, Index, pick
from simstudy.numerics.compiled import kernel
from simstudy.numerics.normal_equations import own, packed

# Times that differ by a smaller share of their size are one time. That is the square root of the machine's
# precision, as in R's survival, and covers a difference of two dates in years. R also ties any that differ by
# less than this in their own units, which would merge the many tiny times of a falling hazard.
_ROUNDING = 2.0**-26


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
    `deaths` are the events' weights, and `share` has for each event the mean of those in its tie. Those that
    differ only by rounding have one `time`. Past the rows in use, these three and the `weights` are 0.
    Without `late` entry, `first` is where the stratum begins. `efron` is 1 for Efron's handling of ties.
    A data set is `plain` (B,) if it has no late entry, one stratum and no tied events.
    """

    size: Array
    plain: Array
    order: Array
    first: Array
    start: Array
    time: Array
    weights: Array
    deaths: Array
    share: Array
    late: bool
    efron: float


def risk_sets(rows: FollowUp, *, efron: bool = False) -> RiskSets:
    size, n = shape = rows.time.shape
    late = rows.entry is not None
    order, first, start = np.empty((3, *shape), np.int32)
    counts, plain = np.empty(size, np.intp), np.full(size, not late)
    times, ordered, deaths, share = np.empty((4, *shape))
    sets = RiskSets(counts, plain, order, first, start, times, ordered, deaths, share, late, float(efron))
    time, event, weights, entry = (
        packed(each, n)
        for each in (rows.time, rows.event, rows.weights, 0 if rows.entry is None else rows.entry)
    )
    _sort(time, sets)
    _arrange(time, event, weights, packed(rows.strata, n, np.intp), entry, sets)
    return sets


def latest_tied(time: Array) -> Array:
    """The latest time that counts as this one."""
    return np.asarray(time + _ROUNDING * np.abs(time))


def _sort(time: Array, sets: RiskSets) -> None:
    """Fill in the `order` of time, three times as quickly as argsort does.

    A row's number goes in the last bits of its time. Even in ten million rows, it replaces only rounding.
    """
    rows, keys = time.shape[1], sets.time.view(np.int64)
    last_bits = (1 << rows.bit_length()) - 1
    np.bitwise_and(time.view(np.int64), ~last_bits, out=keys)
    keys |= np.arange(rows)
    sets.time.sort(axis=1)
    np.bitwise_and(keys, last_bits, out=sets.order, casting="unsafe")


def in_order(sets: RiskSets, values: Array) -> Array:
    """(B|1, k, n|1) values of the rows as (B, k, n) by position, with 0 past the rows in use."""
    size, rows = sets.order.shape
    ordered = np.empty((size, values.shape[1], rows))
    _gather(packed(values, rows), sets.order, sets.size, ordered)
    return ordered


def by_row(sets: RiskSets, ordered: Array) -> Array:
    """The reverse of `in_order`."""
    values = np.zeros_like(ordered)
    b, i = np.nonzero(sets.weights)
    values[b, :, sets.order[b, i]] = ordered[b, :, i]
    return values


@kernel(inline=True, borrows=True)
def gather(values: Array, order: Array, count: int, ordered: Array) -> None:
    for i in range(count):
        ordered[i] = values[np.uint32(order[i])]  # which spares a test for a negative index
    for i in range(count, len(ordered)):
        ordered[i] = 0


@kernel
def _gather(values: Array, order: Array, count: Array, ordered: Array) -> None:
    for b in range(len(order)):
        for k in range(values.shape[1]):
            gather(own(values, b)[k], order[b], count[b], ordered[b, k])


@kernel
def _arrange(
    times: Array, events: Array, weights: Array, strata: Array, entry: Array, sets: RiskSets
) -> None:
    for b in range(len(times)):
        order, first, start, time = sets.order[b], sets.first[b], sets.start[b], sets.time[b]
        count = sets.size[b] = _by_stratum(own(weights, b), own(strata, b), order, first)
        gather(times[b], order, count, time)
        gather(own(events, b), order, count, sets.deaths[b])
        tied = _find_ties(time, sets.deaths[b], order, first, start, count)
        gather(own(weights, b), order, count, sets.weights[b])
        _weigh(sets.weights[b], sets.deaths[b], sets.share[b], start, count if tied else 0)
        sets.plain[b] &= not tied and first[count - 1] == 0
        for i in range(count if sets.late else 0):
            first[i] = _first_after(own(entry, b)[order[i]], time, first[i], start[i])


@kernel
def _by_stratum(weights: Array, strata: Array, order: Array, first: Array) -> int:
    """Put the rows in use in order of stratum, and keep them in order of time. Gives their number."""
    rows, last, count = len(order), 0, 0
    for i in range(rows):
        last, count, first[i] = max(last, strata[i]), count + (weights[i] > 0), 0
    if last == 0 and count == rows:
        return count
    begins = np.zeros(last + 2, np.intp)
    for row in range(rows):
        begins[strata[row] + 1] += weights[row] > 0
    for stratum in range(last + 1):
        begins[stratum + 1] += begins[stratum]
        for i in range(begins[stratum], begins[stratum + 1]):
            first[i] = begins[stratum]
    for row in order.copy():
        if weights[row] > 0:
            order[begins[strata[row]]] = row
            begins[strata[row]] += 1
    return count


@kernel(borrows=True)
def _find_ties(time: Array, event: Array, order: Array, first: Array, start: Array, count: int) -> bool:
    """Give each run of equal times its first, and move its events to the front. Whether any are tied."""
    for i in range(len(start)):
        start[i] = i
    tied, i = False, 1
    while i < count:
        if not _is_after(time[i], time[i - 1]) and first[i] != i:
            tie, before = i - 1, time[i - 1]
            end = tie + (event[tie] > 0)
            while i < count and first[i] != i and not _is_after(time[i], before):
                before, time[i] = time[i], time[tie]
                if event[i] > 0:
                    order[i], order[end], event[i], event[end] = order[end], order[i], event[end], 1
                    start[end] = tie
                    end += 1
                i += 1
            tied |= end > tie + 1
        i += 1
    return tied


@kernel(inline=True)
def _is_after(time: float, other: float) -> bool:
    return time > other + _ROUNDING * abs(other)


@kernel(borrows=True)
def _weigh(weights: Array, deaths: Array, share: Array, start: Array, count: int) -> None:
    """`deaths` comes in as 1 or 0. Only the first `count` positions may have ties."""
    for i in range(len(weights)):
        deaths[i] = share[i] = weights[i] * deaths[i]
    total = 0.0
    for i in range(count):
        if start[i] == i:
            total = deaths[i]
        else:
            total += deaths[i]
            if i + 1 == count or start[i + 1] != start[i]:
                for j in range(start[i], i + 1):
                    share[j] = total / (i + 1 - start[i])


@kernel(borrows=True)
def _first_after(entry: float, time: Array, low: int, high: int) -> int:
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if _is_after(time[middle], entry) else (middle + 1, high)
    return low
