"""Tests on ranks. Ties share their average rank, and variances are those of the ranks that there are."""

from collections.abc import Callable
from functools import cache

import numpy as np

from simstudy.arrays import Array
from simstudy.expressions.statistics import ranks
from simstudy.inference.reference import two_sided, upper_tail
from simstudy.methods.classical.samples import ONE_GROUP, Samples
from simstudy.methods.significance import Tested
from simstudy.numerics.linear_algebra import dot

EXACT_BELOW = 50  # rows in each group, as in R's wilcox.test
_ALL_TIED = "all the values are equal"


def _centred_ranks(samples: Samples, y: Array) -> Array:
    middle = (samples.used.sum(axis=1, keepdims=True) + 1) / 2
    return np.asarray((ranks(y, samples.used) - middle) * samples.used)


def rank_sum(samples: Samples, shift: Array) -> Tested:
    """Wilcoxon (1945), and Mann and Whitney (1947). Under h0 the second group lies `shift` higher."""
    centred = _centred_ranks(samples, samples.y - shift[:, None] * samples.groups)
    total, second = samples.used.sum(axis=1), (samples.used * samples.groups).sum(axis=1)
    first, squares = total - second, dot(centred, centred)
    gap = np.abs((centred * samples.groups).sum(axis=1))
    p_values = _corrected(gap, first * second * squares / (total * (total - 1)))
    exact = (np.maximum(first, second) < EXACT_BELOW) & (squares == (total**3 - total) / 12)
    sizes = np.sort([first, second], axis=0)
    p_values[exact] = _exactly(_rank_sum_chances, sizes[:, exact], (first * second / 2 - gap)[exact])
    return p_values, ((second == 0, ONE_GROUP), (squares == 0, _ALL_TIED))


def signed_rank(samples: Samples, centre: Array) -> Tested:
    """Wilcoxon's (1945) test of symmetry about `centre`. Values that equal it are left out."""
    gaps = samples.y - centre[:, None]
    used = samples.used * (gaps != 0)
    signed = ranks(np.abs(gaps), used) * used * np.sign(gaps)
    count, squares, gap = used.sum(axis=1), dot(signed, signed), np.abs(signed.sum(axis=1)) / 2
    p_values = _corrected(gap, squares / 4)
    untied = squares == count * (count + 1) * (2 * count + 1) / 6
    exact = (count < EXACT_BELOW) & untied & (count == samples.used.sum(axis=1))
    p_values[exact] = _exactly(
        _signed_rank_chances, count[None, exact], (count * (count + 1) / 4 - gap)[exact]
    )
    return p_values, ((count == 0, "all the values equal the one that is tested"),)


def kruskal_wallis(samples: Samples) -> Tested:
    """Kruskal and Wallis (1952): n − 1 times the share of the ranks' variance that lies between groups."""
    centred, counts = _centred_ranks(samples, samples.y), samples.counts
    between = (samples.totals(centred) ** 2 / np.maximum(counts, 1)).sum(axis=1)
    squares = dot(centred, centred)
    df = (counts > 0).sum(axis=1) - 1
    p_values = upper_tail((counts.sum(axis=1) - 1) * between / squares, df, None)
    return p_values, ((df == 0, ONE_GROUP), (squares == 0, _ALL_TIED))


def _corrected(gap: Array, variance: Array) -> Array:
    """The normal approximation, with a continuity correction."""
    return two_sided(np.maximum(gap - 0.5, 0) / np.sqrt(variance), None)


def _exactly(chances: Callable[..., Array], sizes: Array, statistic: Array) -> Array:
    """Twice the lower tail, for statistics whose `chances` depend on a column of the (1|2, b) `sizes`."""
    p_values, kinds = np.empty(len(statistic)), sizes[0] * EXACT_BELOW + sizes[-1]
    for kind, example in zip(*np.unique(kinds, return_index=True), strict=True):
        tails = chances(*map(int, sizes[:, example])).cumsum()
        p_values[kinds == kind] = 2 * tails[statistic[kinds == kind].astype(np.intp)]
    return np.minimum(p_values, 1)


@cache
def _rank_sum_chances(m: int, n: int) -> Array:
    """Of U = 0 to mn, for m ≤ n. The largest value beats all of the other group, and is in either."""
    if m == 0:
        return np.ones(1)
    chances = np.zeros(m * n + 1)
    chances[n:] += _rank_sum_chances(m - 1, n) * m / (m + n)
    chances[:-m] += _rank_sum_chances(*sorted((m, n - 1))) * n / (m + n)
    return chances


@cache
def _signed_rank_chances(n: int) -> Array:
    """Of each sum of the positive ranks. The largest rank is in it, or not."""
    if n == 0:
        return np.ones(1)
    fewer = _signed_rank_chances(n - 1)
    chances: Array = (np.pad(fewer, (0, n)) + np.pad(fewer, (n, 0))) / 2
    return chances
