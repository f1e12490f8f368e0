"""Whether a few replicates dominate a mean square, as they do when it does not exist."""

import math

import numpy as np

from simstudy.arrays import Array
from simstudy.measures.order import order_statistics
from simstudy.measures.sample import Part, Population, Sample, Term, once, together
from simstudy.measures.terms import scaled, unit_of


@once
def is_dominated(sample: Sample, term: Term, about_mean: bool) -> Array:
    """For a finite term's mean square, about its mean or about 0.

    Either one value is most of it, or the five largest are much of it and Hill's (1975) estimate α of the
    tail's index is near or below 2. Only moments of order below α exist. The thresholds give the rates of
    false and true alarms in docs/notes-monte-carlo.md.
    """
    if isinstance(sample, Population):
        return np.array(False)
    extent, unit, (mean, mcse, used, *_) = (
        sample.extent(term),
        unit_of(sample, term),
        sample.mean(scaled(term)),
    )
    centre = mean * about_mean
    total = used * (mcse**2 * (used - 1) + (mean - centre) ** 2)
    farthest = np.maximum(extent.high / unit - centre, centre - extent.low / unit)
    suspect: Array = (used >= 20) & (farthest**2 > 0.016 * total)
    if not suspect.any():
        return suspect
    squares = _squares_about_median(scaled(term))
    places = np.arange(max(math.isqrt(sample.size) + 1, 5))
    mean_square, above, largest = together(
        lambda: sample.mean(squares).value,
        lambda: sample.count(_far_from_median(scaled(term))),
        lambda: order_statistics(sample, squares, used - 1 - places, used),
    )
    total = np.maximum(total, used * mean_square)
    # Where most values are tied, as on a boundary, the rest are a smaller sample, not a heavy tail.
    size = 2 * above
    one = largest[..., :1] > (0.5 + 8 / size) * total
    five = (size >= 100) & (largest[..., :5].sum(-1, keepdims=True) >= (0.08 + 7 / np.sqrt(size)) * total)
    length = np.sqrt(size).astype(int)
    logs = np.log(largest / np.take_along_axis(largest, length, -1))
    hill = np.where(places < length, logs, 0).sum(-1, keepdims=True) / length  # 2/α
    return np.asarray(suspect & (one | (five & (hill > 2 / 2.1))))


@once
def _middle_value(sample: Sample, term: Term) -> Array:
    used = sample.mean(term).used
    return order_statistics(sample, term, used // 2, used)


@once
def _middle_square(sample: Sample, term: Term) -> Array:
    used = sample.mean(term).used
    return order_statistics(sample, _squares_about_median(term), (used - 1) // 2, used)


@once
def _squares_about_median(term: Term) -> Term:
    """One huge value drags the mean away from all the others."""

    @once
    def squares(part: Part) -> Array:
        return np.asarray(np.square(term(part) - _middle_value(part.sample, term)))

    return squares


@once
def _far_from_median(term: Term) -> Term:
    return lambda part: _squares_about_median(term)(part) > _middle_square(part.sample, term)
