"""The sums that survival analysis is made of: over a risk set, a row's time at risk, and a tie.

Under Efron's (1977) rule, each of d tied events counts for 1 − l/d in the risk set of the l-th, from l = 0.
With late entry the sums go through a binary tree. Subtracting the rows that have yet to enter would be
quicker, but loses every digit where their risks are far the larger.
"""

import numpy as np

from simstudy.arrays import Array
from simstudy.methods.survival.risk_sets import RiskSets
from simstudy.numerics.compiled import kernel


@kernel(inline=True, borrows=True)
def sum_at_risk(sets: RiskSets, b: int, values: Array, sums: Array, tree: Array) -> None:
    """At each position of data set b, the sum of the values of the rows at risk. `tree` is room for 2n."""
    if sets.plain[b]:
        _running_sum(values, sums, sets.size[b] - 1, -1, sets.size[b])
    else:
        _sum_at_risk(sets, b, values, sums, tree)


@kernel(inline=True, borrows=True)
def sum_while_at_risk(sets: RiskSets, b: int, values: Array, sums: Array, tree: Array) -> None:
    """For each row of data set b, the sum of the values at the positions where it is at risk."""
    if sets.plain[b]:
        _running_sum(values, sums, 0, 1, sets.size[b])
    else:
        _sum_while_at_risk(sets, b, values, sums, tree)


@kernel(inline=True, borrows=True)
def sum_over_tie(sets: RiskSets, b: int, sums: Array) -> None:
    """In place: the start of each tie of data set b gets the sum of its values, and the rest of it 0."""
    start = sets.start[b]
    for i in range(0 if sets.plain[b] else sets.size[b]):
        if start[i] != i:
            sums[start[i]] += sums[i]
            sums[i] = 0


@kernel(inline=True, borrows=True)
def _running_sum(values: Array, sums: Array, first: int, step: int, count: int) -> None:
    """Two at a time, so that half the additions need not wait. An unsigned index spares a test."""
    total = 0.0
    for pair in range(count // 2):
        i, j = np.uintp(first + 2 * pair * step), np.uintp(first + (2 * pair + 1) * step)
        sums[i], total = total + values[i], total + (values[i] + values[j])
        sums[j] = total
    if count % 2:
        sums[first + (count - 1) * step] = total + values[first + (count - 1) * step]


@kernel(borrows=True)
def _sum_at_risk(sets: RiskSets, b: int, values: Array, sums: Array, tree: Array) -> None:
    count, first, start = sets.size[b], sets.first[b], sets.start[b]
    if sets.late:
        for node in range(2 * count):
            tree[node] = 0
        for i in range(count):
            low, high = count + first[i], count + start[i]
            while low < high:
                tree[low] += values[i] * (low & 1)
                tree[high - 1] += values[i] * (high & 1)
                low, high = (low + 1) >> 1, high >> 1
        for node in range(2, 2 * count):
            tree[node] += tree[node >> 1]
    later, i = 0.0, count - 1
    while i >= 0:
        if sets.late:
            later = tree[count + i]
        if start[i] == i:
            later += values[i]
            sums[i] = later
        else:
            tie, tied = start[i], 0.0
            for j in range(tie, i + 1):
                tied += values[j]
            for j in range(tie, i + 1):
                sums[j] = later + tied * (1 - sets.efron * (j - tie) / (i + 1 - tie))
            later, i = later + tied, tie
        if first[i] == i:
            later = 0.0
        i -= 1


@kernel(borrows=True)
def _sum_while_at_risk(sets: RiskSets, b: int, values: Array, sums: Array, tree: Array) -> None:
    count, first, start = sets.size[b], sets.first[b], sets.start[b]
    earlier, i = 0.0, 0
    while i < count:
        if sets.late or first[i] == i:
            earlier = 0.0
        if i + 1 == count or start[i + 1] != i:
            earlier += values[i]
            sums[i] = earlier
            i += 1
        else:
            end, mine = i + 1, earlier
            while end < count and start[end] == i:
                end += 1
            for j in range(i, end):
                mine += values[j] * (1 - sets.efron * (j - i) / (end - i))
                earlier += values[j]
            for j in range(i, end):
                sums[j] = mine
            i = end
    if sets.late:
        for i in range(count):
            tree[count + i] = values[i]
        for node in range(count - 1, 0, -1):
            tree[node] = tree[2 * node] + tree[2 * node + 1]
        for i in range(count):
            low, high = count + first[i], count + start[i]
            while low < high:
                sums[i] += tree[low] * (low & 1) + tree[high - 1] * (high & 1)
                low, high = (low + 1) >> 1, high >> 1


@kernel
def _sum_each(sets: RiskSets, values: Array, over_rows: bool) -> Array:
    sums, tree = np.zeros(values.shape), np.empty(2 * values.shape[2])
    for b in range(len(values)):
        for k in range(values.shape[1]):
            if over_rows:
                sum_at_risk(sets, b, values[b, k], sums[b, k], tree)
            else:
                sum_while_at_risk(sets, b, values[b, k], sums[b, k], tree)
    return sums


def at_risk(sets: RiskSets, values: Array) -> Array:
    """`sum_at_risk` of (B, k, n) values."""
    return _sum_each(sets, np.ascontiguousarray(values), True)


def while_at_risk(sets: RiskSets, values: Array) -> Array:
    """`sum_while_at_risk` of (B, k, n) values."""
    return _sum_each(sets, np.ascontiguousarray(values), False)


def tie_totals(sets: RiskSets, values: Array) -> Array:
    """At each position, the sum of (B, k, n) values over its tie."""
    size, width, rows = values.shape
    cells = sets.start[:, None] + rows * np.arange(size * width).reshape(size, width, 1)
    totals: Array = np.bincount(cells.ravel(), values.ravel(), values.size)[cells]
    return totals


def ratio(top: Array, bottom: Array) -> Array:
    """0 where nobody is at risk."""
    return np.where(bottom > 0, top / bottom, 0)
