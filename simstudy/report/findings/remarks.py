"""What is as it should be."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from scipy import special

from simstudy.arrays import Array
from simstudy.report.contents import Contents
from simstudy.report.evidence import FALSE_CLAIMS, FEWEST, side
from simstudy.report.findings.departures import against_bound
from simstudy.report.findings.subject import Finding, Subject
from simstudy.report.words import nominal, percent, series

_TOPICS = {"bias": "Bias", "coverage": "Coverage", "rejection": "Tests"}


def _target(contents: Contents, measure: str) -> float:
    level = contents.manifest.level
    return {"bias": 0, "coverage": level, "rejection": 1 - level}[measure]


def _checked(contents: Contents, estimand: str, measure: str) -> Array:
    """(S, M) marks of the values that have a target."""
    null = contents.hypotheses(estimand).null[:, None]
    return np.asarray(contents.summary(estimand, measure).present & (null | (measure != "rejection")))


def _on_target(contents: Contents, estimand: str, measure: str) -> Iterator[tuple[int, bool]]:
    """The methods whose checks found nothing in any scenario, and whether that settles it.

    To be called on target, a method must pass a sharper check than the one that a claim must fail: it allows
    for this method's scenarios alone, and adds up what they show. Between the two, the question is left open,
    unless the exact values answer it.
    """
    values, target = contents.summary(estimand, measure), _target(contents, measure)
    among = _checked(contents, estimand, measure)
    error = contents.truth_error(estimand)[:, None] if measure == "bias" else 0
    doubt = values.noted | (values.used < FEWEST) | (side(contents, measure, values, target, error) != 0)
    doubt |= (measure == "bias") & ~(values.mcse > 0) & (values.value != 0)
    sharper = side(contents, measure, values, target, error, checks=len(contents.scenarios)) != 0
    spread = (
        np.hypot(values.mcse, error) if measure == "bias" else np.sqrt(target * (1 - target) / values.used)
    )
    scores = np.where(among & (spread > 0), (values.value - target) / spread, 0)
    leans = abs(scores.sum(axis=0)) > -special.ndtri(FALSE_CLAIMS / 2) * np.sqrt(among.sum(axis=0))
    known = ((abs(values.exact - target) <= 1e-6 * spread) | ~among).all(axis=0)
    settled = known | ~(leans | (sharper & among).any(axis=0))
    for method in np.flatnonzero(among.any(axis=0) & ~(doubt & among).any(axis=0)):
        yield int(method), bool(settled[method])


def _is_efficient(subject: Subject) -> bool:
    ratio, signs = against_bound(subject)
    return bool((abs(ratio - 1) < 0.1).all() and not signs.any())


def _grouped(pairs: Iterable[tuple[str, int]]) -> Iterator[tuple[Sequence[str], list[int]]]:
    """Pairs of estimand and method, as the estimands that each set of methods has."""
    estimands: dict[int, list[str]] = {}
    for estimand, method in pairs:
        estimands.setdefault(method, []).append(estimand)
    methods: dict[Sequence[str], list[int]] = {}
    for method in sorted(estimands):
        methods.setdefault(tuple(estimands[method]), []).append(method)
    yield from methods.items()


def _verdict(
    contents: Contents, measure: str, estimands: Sequence[str], methods: list[int], *, settled: bool
) -> str:
    if measure == "bias" and settled:
        return "the estimate{} shows no bias beyond Monte Carlo error."
    if measure == "bias":
        return "the estimate{} may have a small bias. More replicates would tell."
    found = np.concatenate(
        [
            contents.summary(each, measure).value[:, methods][_checked(contents, each, measure)[:, methods]]
            for each in estimands
        ]
    )
    span = " to ".join(dict.fromkeys(map(percent, (found.min(), found.max()))))
    name = f"{'coverage' if measure == 'coverage' else 'the type I error'}{{}} is {span}"
    target = nominal(_target(contents, measure))
    if settled:
        return f"{name}, within Monte Carlo error of {target}."
    return f"{name}. More replicates would tell whether it departs from {target}."


def remarks(contents: Contents) -> Iterator[Finding]:
    """Estimands and methods of which the same is said share a sentence."""

    def remark(text: str, estimands: Sequence[str], methods: Sequence[int], measure: str = "") -> Finding:
        """`text` has {} where the estimands are named."""
        names = f" for {series(estimands, 4)}" if len(contents.estimands) > 1 else ""
        chosen = tuple(contents.methods[each] for each in methods)
        return Finding(
            _TOPICS.get(measure, "Precision"), chosen, text.format(names), 0, estimands[0], measure
        )

    twins: dict[tuple[int, ...], list[str]] = {}
    for estimand in contents.estimands:
        for group in contents.twins(estimand):
            if len(group) > 1:
                twins.setdefault(tuple(group), []).append(estimand)
    for alike, shared in twins.items():
        yield remark("the estimates{} are the same.", shared, alike)
    for measure in _TOPICS:
        passed = [
            (name, *each) for name in contents.estimands for each in _on_target(contents, name, measure)
        ]
        for settled in (True, False):
            for estimands, methods in _grouped(each[:2] for each in passed if each[2] == settled):
                text = _verdict(contents, measure, estimands, methods, settled=settled)
                yield remark(text, estimands, methods, measure)
    for estimands, methods in _grouped(
        (estimand, method)
        for estimand in contents.estimands
        for method in contents.methods_with(estimand)
        if _is_efficient(Subject(contents, estimand, method))
    ):
        yield remark(
            "the variance{} equals the Cramér-Rao bound, within Monte Carlo error.", estimands, methods
        )
