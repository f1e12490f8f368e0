"""The order in which random effects are eliminated.

The rows fall into independent blocks: the outermost groups if all others nest in them, or else one block.
The factor with the most effects leads, and is eliminated a group at a time. The effects of the other factors
are dense within each block.
"""

from dataclasses import dataclass

import numpy as np

from simstudy.arrays import Array, numbered
from simstudy.methods.mixed.data import MixedData


@dataclass(frozen=True)
class Arrangement:
    """`block` and `group` (B|1, n) place each row, and there are at most `groups` in each of the `blocks`.

    `leads` marks the leading factor's effects. Each of the others has one of the `spans` of the dense
    columns, in which `places` (B|1, r, n) has each row's own.
    """

    block: Array
    group: Array
    blocks: int
    groups: int
    leads: Array
    spans: dict[int, slice]
    places: Array

    @property
    def dense(self) -> int:
        return max((span.stop for span in self.spans.values()), default=0)


def arrange(data: MixedData) -> Arrangement:
    factors = {each.factor: each.groups for each in data.effects}
    owners = [each.factor for each in data.effects for _ in each.z.parts]
    levels = {factor: int(groups.max()) + 1 for factor, groups in factors.items()}
    block = nothing = np.zeros((1, data.rows), np.intp)
    if len(factors) > 1:
        outer = factors[min(levels, key=levels.__getitem__)]
        if all(_nests(each, outer) for each in factors.values()):
            block, factors = outer, {factor: _within(each, outer) for factor, each in factors.items()}
            levels = {factor: int(groups.max()) + 1 for factor, groups in factors.items()}
    leading = max(levels, key=lambda factor: levels[factor] * owners.count(factor), default=frozenset[str]())
    spans, places, start = {}, [], 0
    for effect, factor in enumerate(owners):
        if factor != leading:
            spans[effect] = slice(start, start + levels[factor])
            places.append(factors[factor] + start)
            start += levels[factor]
    return Arrangement(
        block,
        factors.get(leading, nothing),
        int(block.max()) + 1,
        levels.get(leading, 1),
        np.array([factor == leading for factor in owners], bool),
        spans,
        np.stack(np.broadcast_arrays(*places), axis=1) if places else nothing[:, None][:, :0],
    )


def _nests(inner: Array, outer: Array) -> bool:
    inner, outer = np.broadcast_arrays(inner, outer)
    parents = np.zeros(inner.shape, np.intp)
    np.put_along_axis(parents, inner, outer, axis=1)
    return bool((np.take_along_axis(parents, inner, axis=1) == outer).all())


def _within(inner: Array, outer: Array) -> Array:
    """The inner groups, numbered from 0 in each outer one."""
    rows = inner.shape[1]
    ranks = numbered(outer * rows + inner, rows)
    index = np.arange(len(ranks))[:, None], outer
    firsts = np.full(ranks.shape, rows)
    np.minimum.at(firsts, index, ranks)
    return np.asarray(ranks - firsts[index])
