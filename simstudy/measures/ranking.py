"""Which methods do best over many scenarios, and whether that depends on a factor."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

import numpy as np

from simstudy.arrays import Array
from simstudy.measures.pooling import difference
from simstudy.measures.targets import Evidence

M = TypeVar("M")  # a method
Score = Callable[[Array], tuple[Array, Array]]  # each value's score, and its derivative. Low is good


def logarithm(values: Array) -> tuple[Array, Array]:
    return np.log(values), 1 / values


def negative(values: Array) -> tuple[Array, Array]:
    return -values, -np.ones(len(values))


def squared_gap(target: float) -> Score:
    return lambda values: ((values - target) ** 2, 2 * (values - target))


def comparable(methods: Iterable[Evidence]) -> Array:
    """The scenarios in which the methods can be compared."""
    return np.asarray(np.all([each.reliable for each in methods], axis=0))


def geometric_ratio(first: Evidence, second: Evidence, among: Array) -> float:
    return float(np.exp(np.log(first.value[among] / second.value[among]).mean()))


def leaders(
    methods: Mapping[M, Evidence], score: Score, among: Array | bool = True
) -> tuple[list[M], list[M]]:
    """Those with the lowest mean score, up to Monte Carlo error, and the others. Both are best first."""
    among = among & comparable(methods.values())
    if not among.any():
        return list(methods), []
    scored = {method: each.series(among).scored(score) for method, each in methods.items()}
    first, *rest = sorted(scored, key=lambda method: scored[method].value.mean())
    behind = [each for each in rest if difference(scored[each], scored[first], methods[first].tail) > 0]
    return [first, *(each for each in rest if each not in behind)], behind


def reversal(
    methods: Mapping[M, Evidence], score: Score, factors: Sequence[Array]
) -> tuple[int, dict[tuple[M, ...], list[int]]] | None:
    """A factor such that no method leads at all its levels: its position, and the levels of each set of
    leaders. Each of the `factors` is the scenarios' levels.
    """
    shared = comparable(methods.values())
    scores = np.array([score(each.value[shared])[0] for each in methods.values()])

    def best_by_level(position: int) -> float:
        codes = factors[position][shared]
        return float(sum(scores[:, codes == level].sum(axis=1).min() for level in np.unique(codes)))

    for position in sorted(range(len(factors)), key=best_by_level):
        levels: dict[tuple[M, ...], list[int]] = {}
        for level in np.unique(factors[position][shared]):
            best, _ = leaders(methods, score, factors[position] == level)
            levels.setdefault(tuple(each for each in methods if each in best), []).append(level)
        if levels and not set.intersection(*map(set, levels)):
            return position, levels
    return None
