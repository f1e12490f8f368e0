"""Weighing methods against each other over many scenarios, and naming them in a sentence."""

from collections.abc import Callable, Sequence

import numpy as np

from simstudy.arrays import Array
from simstudy.measures.pooling import difference
from simstudy.report.design import Factor
from simstudy.report.findings.subject import Subject
from simstudy.report.words import series

MOST_NAMED = 6  # methods in one list. The table beside the answer has them all
Score = Callable[[Array], tuple[Array, Array]]  # each value's score, and its derivative


def named(
    methods: Sequence[Subject], detail: Callable[[Subject], str] = lambda _: "", whole: str = "every"
) -> str:
    """Methods with the same detail share it."""
    shared: dict[str, list[str]] = {}
    for each in methods:
        shared.setdefault(detail(each), []).append(each.name)
    every = len(shared) == 1 and len(methods) == len(methods[0].contents.methods) > 2
    parts = [
        (f"{whole} method" if every else series(names, MOST_NAMED)) + f" ({text})" * bool(text)
        for text, names in shared.items()
    ]
    return "; ".join(parts) if 1 < len(parts) < len(methods) else series(parts, MOST_NAMED)


def with_named(methods: Sequence[Subject], detail: Callable[[Subject], str]) -> str:
    """To follow a claim. The only method of a study needs no naming."""
    return f"with {named(methods, detail)}" if methods[0].contents.methods[1:] else f"({detail(methods[0])})"


def reaching(measure: str, *, high: bool) -> Callable[[Subject], str]:
    """What gives a method's highest value, or its lowest."""

    def detail(each: Subject) -> str:
        several = np.count_nonzero(~np.isnan(each.value(measure))) > 1
        return f"{'up' if high else 'down'} to " * bool(several) + each.amount(
            measure, each.ends(measure)[high]
        )

    return detail


def comparable(methods: Sequence[Subject], measure: str) -> Array:
    """The scenarios in which the methods can be compared."""
    return np.asarray(np.all([each.reliable(measure) for each in methods], axis=0))


def leaders(
    methods: Sequence[Subject], measure: str, score: Score, among: Array | bool = True
) -> tuple[list[Subject], list[Subject]]:
    """Those with the lowest mean score, up to Monte Carlo error, and the others. Both are best first."""
    among, tail = among & comparable(methods, measure), methods[0].contents.tail
    if not among.any():
        return list(methods), []
    ranked = sorted(methods, key=lambda each: score(each.value(measure)[among])[0].mean())

    def is_behind(other: Subject) -> bool:
        its, best = (each.series(measure, among).scored(score) for each in (other, ranked[0]))
        return difference(its, best, tail) > 0

    behind = [each for each in ranked[1:] if is_behind(each)]
    return [each for each in ranked if each not in behind], behind


def reversal(methods: Sequence[Subject], measure: str, score: Score) -> str:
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
