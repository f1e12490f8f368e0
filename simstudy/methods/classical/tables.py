"""Tests of independence in a table of counts. A level that a data set lacks is no part of its table."""

import numpy as np
from scipy import special

from simstudy.arrays import Array
from simstudy.inference.reference import upper_tail
from simstudy.methods.classical.samples import ONE_GROUP, Samples
from simstudy.methods.significance import Tested

_AS_LIKELY = 1e-7  # a difference in log-probability that is only rounding error, as in R's fisher.test


def chi_square(samples: Samples) -> Tested:
    """Pearson's (1900) Σ(O − E)²/E, with no continuity correction. The response is numbered from 0."""
    table = np.stack([samples.totals(samples.y == level) for level in range(samples.y.max() + 1)], axis=1)
    rows, columns = table.sum(axis=2, keepdims=True), table.sum(axis=1, keepdims=True)
    expected = rows * columns / rows.sum(axis=1, keepdims=True)
    statistic = np.where(expected > 0, (table - expected) ** 2 / expected, 0).sum(axis=(1, 2))
    levels, groups = ((each > 0).sum(axis=(1, 2)) for each in (rows, columns))
    gaps = ((groups == 1, ONE_GROUP), (levels == 1, "the response has only one value"))
    return upper_tail(statistic, (levels - 1) * (groups - 1), None), gaps


def fisher(samples: Samples) -> Tested:
    """Fisher's (1935) exact test: the chance, given the margins, of a table no more likely than this one."""
    total, events, second, seen = (
        np.vecdot(samples.used, each)[:, None].astype(np.intp)
        for each in (samples.used, samples.y, samples.groups, samples.y * samples.groups)
    )
    log_factorial = special.gammaln(np.arange(total.max() + 2.0))  # from −1, where it is infinite

    def log_chance(corner: Array) -> Array:
        """Up to a constant, of the tables with this count in their corner."""
        cells = corner, events - corner, second - corner, total - events - second + corner
        return np.asarray(-sum(log_factorial.take(each + 1, mode="clip") for each in cells))

    # Hoeffding's (1963) bound puts the chance of any count further from its mean below 1e-300.
    most, mean = np.minimum(events, second), events * second // total
    reach = np.minimum(most.max(), np.sqrt(350 * most.max()) + 2).astype(np.intp)
    every = log_chance(np.maximum(mean - reach, 0) + np.arange(min(2 * reach, most.max()) + 1))
    chances = np.exp(every - every.max(axis=1, keepdims=True))
    p_values = (chances * (every <= log_chance(seen) + _AS_LIKELY)).sum(axis=1) / chances.sum(axis=1)
    return p_values, ((second[:, 0] == 0, ONE_GROUP),)
