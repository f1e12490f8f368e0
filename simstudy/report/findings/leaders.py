"""Which methods do best over many scenarios, and whether that depends on a factor."""

from collections.abc import Callable, Sequence

import numpy as np

from simstudy.arrays import Array
from simstudy.measures.pooling import difference
from simstudy.report.factors import Factor
from simstudy.report.findings.estimator import Estimator
from simstudy.report.findings.naming import named
from simstudy.report.words import series

Score = Callable[[Array], tuple[Array, Array]]  # each value's score, and its derivative


def comparable(methods: Sequence[Estimator], measure: str) -> Array:
    """The scenarios in which the methods can be compared."""
    return np.asarray(np.all([each.reliable(measure) for each in methods], axis=0))


def leaders(
    methods: Sequence[Estimator], measure: str, score: Score, among: Array | bool = True
) -> tuple[list[Estimator], list[Estimator]]:
    """Those with the lowest mean score, up to Monte Carlo error, and the others. Both are best first."""
    among, tail = among & comparable(methods, measure), methods[0].contents.tail
    if not among.any():
        return list(methods), []
    ranked = sorted(methods, key=lambda each: score(each.value(measure)[among])[0].mean())

    def is_behind(other: Estimator) -> bool:
        its, best = (each.series(measure, among).scored(score) for each in (other, ranked[0]))
        return difference(its, best, tail) > 0

    behind = [each for each in ranked[1:] if is_behind(each)]
    return [each for each in ranked if each not in behind], behind


def reversal(methods: Sequence[Estimator], measure: str, score: Score) -> str:
    """Who leads at each level of a factor, if no method leads at all of them."""
    shared = comparable(methods, measure)
    scores = np.array([score(each.value(measure)[shared])[0] for each in methods])

    def best_by_level(factor: Factor) -> float:
        codes = factor.codes[shared]
        return float(sum(scores[:, codes == level].sum(axis=1).min() for level in np.unique(codes)))

    for factor in sorted(methods[0].contents.factors, key=best_by_level):
        levels: dict[tuple[int, ...], list[str]] = {}
        for level in np.unique(factor.codes[shared]):
            best, _ = leaders(methods, measure, score, factor.codes == level)
            levels.setdefault(tuple(sorted(map(methods.index, best))), []).append(factor.texts[level])
        if levels and not set.intersection(*map(set, levels)):
            return "; ".join(
                f"with {named([methods[each] for each in best])} at {factor.name} = {series(texts, 5)}"
                for best, texts in levels.items()
            )
    return ""
