"""Naming methods in a sentence."""

from collections.abc import Callable, Sequence

from simstudy.report.findings.estimator import Estimator
from simstudy.report.words import series

MOST_NAMED = 6  # methods in one list. The table beside the answer has them all


def named(
    methods: Sequence[Estimator], detail: Callable[[Estimator], str] = lambda _: "", whole: str = "every"
) -> str:
    """Methods with the same detail share it."""
    shared: dict[str, list[str]] = {}
    for each in methods:
        shared.setdefault(detail(each), []).append(each.name)
    every = len(shared) == 1 and len(methods) == len(methods[0].contents.methods) > 2
    parts = [
        (f"{whole} method" if every else series(names, MOST_NAMED)) + (f" ({text})" if text else "")
        for text, names in shared.items()
    ]
    return "; ".join(parts) if 1 < len(parts) < len(methods) else series(parts, MOST_NAMED)


def with_named(methods: Sequence[Estimator], detail: Callable[[Estimator], str]) -> str:
    """To follow a claim. The only method of a study needs no naming."""
    return f"with {named(methods, detail)}" if methods[0].contents.methods[1:] else f"({detail(methods[0])})"


def reaching(measure: str, *, high: bool) -> Callable[[Estimator], str]:
    """What gives a method's highest value, or its lowest."""

    def detail(each: Estimator) -> str:
        extreme = each.amount(measure, each[measure].ends[high])
        several = each[measure].present.sum() > 1
        return f"{'up' if high else 'down'} to {extreme}" if several else extreme

    return detail
