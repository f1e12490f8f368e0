"""Order statistics, selected exactly in memory that does not grow with the replicates, and the median."""

import math
from functools import lru_cache, partial
from itertools import count as rounds

import numpy as np
from scipy import special

from simstudy.arrays import Array
from simstudy.measures.averages import Extent, Values, only, rounding
from simstudy.measures.sample import Part, Population, Sample, Term, once, together
from simstudy.measures.terms import TOLERANCE_SAMPLE, present, typical

# Values kept beyond twice those wanted: those of some chunks, and at least so many. One pass is then enough
# for a few million replicates, and each further one cuts the rest to a thirtieth or less.
_SPARE_CHUNKS, _SPARE = 4, 16_384


def order_statistics(sample: Sample, term: Term, ranks: Array, used: Array) -> Array:
    """Of each cell's `used` values, those at (G, K) close ranks from 0. One too far is the last."""
    ranks = np.clip(ranks, 0, np.maximum(used - 1, 0))
    if sample.is_one_chunk:
        return np.take_along_axis(_sorted(sample.first, term), ranks, -1)
    found = np.full(ranks.shape, np.nan)
    cells = [cell for cell in np.ndindex(ranks.shape[:-1]) if used[cell]]
    selected = together(
        *(partial(_select, sample, term, cell, ranks[cell], used[cell].item()) for cell in cells)
    )
    for cell, values in zip(cells, selected, strict=True):
        found[cell] = values
    return found


@once
def _sorted(part: Part, term: Term) -> Array:
    return np.sort(term(part))


class _Bracket:
    """One cell's values from `low` to `high`. Of those between, at most `room` are kept, at random."""

    def __init__(self, cell: tuple[int, ...], low: float, high: float, room: int, seed: int) -> None:
        self.cell, self.low, self.high, self.room = cell, low, high, room
        self.below = self.at_low = self.inside = self.at_high = 0
        self.kept, self.share, self.rng = np.empty(0), 1.0, np.random.default_rng(seed)

    def add(self, values: Array) -> None:
        values = values[self.cell]
        inside = values[(self.low < values) & (values < self.high)]
        self.below += int(np.count_nonzero(values < self.low))
        self.at_low += int(np.count_nonzero(values == self.low))
        self.at_high += int(np.count_nonzero(values == self.high))
        self.inside += len(inside)
        self.kept = np.concatenate([self.kept, self._thinned(inside, self.share)])
        while len(self.kept) > self.room:
            self.kept, self.share = self._thinned(self.kept, 0.5), self.share / 2

    def _thinned(self, values: Array, share: float) -> Array:
        return values if share == 1 else values[self.rng.random(len(values)) < share]


def _select(sample: Sample, term: Term, cell: tuple[int, ...], ranks: Array, used: int) -> Array:
    """Each pass narrows a bracket round the ranks by a random sample from it (Floyd and Rivest, 1975).

    The first chunk serves as the first sample. Chance decides only how many passes are needed.
    """
    first = _sorted(sample.first, term)[cell]
    room = 2 * int(np.ptp(ranks)) + max(_SPARE_CHUNKS * len(first), _SPARE)
    low, high = _narrowed(np.concatenate([[-math.inf], first[~np.isnan(first)], [math.inf]]), ranks / used)
    for seed in rounds():
        seen = sample.tally(term, _Bracket, cell, low, high, room, seed)
        places = ranks - seen.below - seen.at_low  # among the values strictly inside
        ordered = np.concatenate([[low], np.sort(seen.kept), [high]])
        if places.min() < -seen.at_low or places.max() >= seen.inside + seen.at_high:
            low, high = -math.inf, math.inf
        elif seen.share == 1:
            break
        else:
            low, high = _narrowed(ordered, places / seen.inside)
    return np.asarray(ordered.take(places + 1, mode="clip"))


def _narrowed(ordered: Array, shares: Array) -> tuple[float, float]:
    """A bracket round some quantiles, from a sorted sample with the old bracket's ends on either side."""
    size = len(ordered) - 2
    margin = 2.5 * math.sqrt(size)  # five standard deviations of a rank in the sample
    low = ordered[int(np.clip(shares.min() * size - margin, 0, size))]
    high = ordered[int(np.clip(shares.max() * size + margin + 2, 0, size + 1))]
    return low, max(high, np.nextafter(low, np.inf))


def _reach(count: int) -> int:
    """Four standard deviations of the median's rank."""
    return math.ceil(2 * math.sqrt(count))


@lru_cache(maxsize=256)
def _middle(count: int, width: int) -> Array:
    """The middle ranks, padded to `width`, and the chance that each is the median of a resample."""
    first, half = max(count // 2 - _reach(count), 0), (count + 1) / 2
    edges = np.minimum(first + np.arange(width + 1), count - first)
    chances = np.diff(special.betainc(half, half, edges / max(count, 1)))
    return np.array([np.minimum(edges[:-1], max(count - first - 1, 0)), chances / chances.sum()])


def median(sample: Sample, term: Term) -> Values:
    """The SE is the median's spread under resampling (Maritz and Jarrett, 1978)."""
    if isinstance(sample, Population):
        return sample.median(term)
    used = sample.count(present(term))
    width = min(2 * _reach(sample.size) + 1, sample.size)
    places, chances = np.stack([_middle(each, width) for each in used.ravel().tolist()], axis=1)
    middle = order_statistics(sample, term, ranks := places.astype(int), used)
    low, high = (np.take_along_axis(middle, k // 2 - ranks[:, :1], -1) for k in (used - 1, used))
    value = np.where(low == high, low, low / 2 + high / 2)
    (extent := Extent()).add(gaps := middle - value)
    gaps /= (unit := extent.unit)
    gaps -= (chances * gaps).sum(axis=1, keepdims=True)
    mcse = np.sqrt((chances * gaps * gaps).sum(axis=1, keepdims=True)) * unit
    mcse = np.where(np.isfinite(middle).all(axis=1, keepdims=True), mcse, np.inf)
    return Values(value, np.where((used > 1) & np.isfinite(value), mcse, np.nan), used).beyond(
        _noise(sample.first, term)
    )


def _noise(part: Part, term: Term) -> Array:
    values = term(part)[:, :TOLERANCE_SAMPLE]
    # From the shorter tail, since the other may hold estimates that have all but diverged.
    spread = np.minimum(abs(typical(values, 0.1)), abs(typical(values, 0.9)))
    spread = np.where(spread < np.inf, spread, typical(only(np.isfinite(values), abs(values))))
    size = typical(only(~np.isnan(values), abs(part["truth"][:, :TOLERANCE_SAMPLE])))
    return np.nan_to_num(rounding(size, spread), posinf=0)
