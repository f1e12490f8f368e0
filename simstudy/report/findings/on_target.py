"""What is as it should be, or cannot yet be told from it."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from simstudy.arrays import Array
from simstudy.measures.evidence import FEWEST, tail_for
from simstudy.report.contents import Contents
from simstudy.report.findings.departures import against_bound
from simstudy.report.findings.estimator import Estimator, estimators
from simstudy.report.findings.finding import Finding
from simstudy.report.words import SIZE, in_sentence, nominal, percent, series

_TOPICS = {"bias": "Bias", "coverage": "Coverage", SIZE: "Tests"}


def _is_settled(estimator: Estimator, measure: str) -> bool:
    """To be called on target, a method must pass a sharper check than the one that a claim must fail: it
    allows for this method's scenarios alone. Between the two, the question is left open, unless the exact
    values answer it.
    """
    values, among = estimator.values(measure), ~np.isnan(estimator.value(measure))
    gaps = abs(values.exact - estimator.contents.target(measure))[among, estimator.method]
    if (gaps <= 1e-6 * values.mcse[among, estimator.method]).all():
        return True
    if (values.used[among, estimator.method] < FEWEST).any():
        return False
    alone = estimator.side(measure, tail_for(int(among.sum()))).any()
    return not (alone or estimator.pooled_side(measure, among, tail_for(1)))


def _is_clear(estimator: Estimator, measure: str) -> bool:
    """Whether no departure is shown. A bias that is noted, or has no spread, could not show one."""
    values, among = estimator.values(measure), ~np.isnan(estimator.value(measure))
    untold = ~values.reliable | (~(values.mcse > 0) & (values.value != 0))
    return not (
        estimator.departures(measure) or (measure == "bias" and untold[among, estimator.method].any())
    )


def _is_efficient(estimator: Estimator) -> bool:
    ratio, signs = against_bound(estimator)
    return bool((abs(ratio - 1) < 0.1).all() and not signs.any())


def _grouped(found: Iterable[Estimator]) -> Iterator[list[Estimator]]:
    """Those whose methods have the same estimands among them."""
    estimands: dict[int, list[Estimator]] = {}
    for each in found:
        estimands.setdefault(each.method, []).append(each)
    groups: dict[tuple[str, ...], list[Estimator]] = {}
    for method in sorted(estimands):
        groups.setdefault(tuple(each.estimand for each in estimands[method]), []).extend(estimands[method])
    yield from groups.values()


def _span(rates: Array) -> str:
    return " to ".join(dict.fromkeys(map(percent, (np.nanmin(rates), np.nanmax(rates)))))


def _verdict(group: Sequence[Estimator], measure: str, *, settled: bool) -> str:
    if measure == "bias" and settled:
        return "the estimate{} shows no bias beyond Monte Carlo error."
    if measure == "bias":
        return "the estimate{} may have a small bias. More replicates would tell."
    found = np.concatenate([each.value(measure) for each in group])
    name = f"{'the ' if measure == SIZE else ''}{in_sentence(measure)}{{}} is {_span(found)}"
    target = group[0].contents.target(measure) or 0
    if settled:
        return f"{name}, within Monte Carlo error of {nominal(target)}."
    exact = group[0].values(measure).exact[~np.isnan(found), group[0].method]
    if not np.isnan(exact).any():
        return f"{name}, and its exact value is {_span(exact)}."
    word = "above" if np.nanmean(found) > target else "below"
    return f"{name}. More replicates would tell whether it is {word} {nominal(target)}."


def on_target_findings(contents: Contents) -> Iterator[Finding]:
    """Estimands and methods that are on target share a sentence."""

    def remark(text: str, group: Sequence[Estimator], measure: str = "") -> Finding:
        """`text` has {} where the estimands are named."""
        estimands = list(dict.fromkeys(each.estimand for each in group))
        names = f" for {series(estimands, 4)}" if len(contents.estimands) > 1 else ""
        methods = tuple(dict.fromkeys(each.name for each in group))
        return Finding(
            _TOPICS.get(measure, "Precision"), methods, text.format(names), 0, estimands[0], measure
        )

    twins: dict[tuple[int, ...], list[Estimator]] = {}
    for estimand in contents.estimands:
        for alike in contents.twins(estimand):
            if len(alike) > 1:
                twins.setdefault(tuple(alike), []).extend(
                    Estimator(contents, estimand, each) for each in alike
                )
    for group in twins.values():
        yield remark("the estimates{} are the same.", group, "mean")
    for measure in _TOPICS:
        every = (each for name in contents.estimands for each in estimators(contents, name, measure))
        clear = [(each, _is_settled(each, measure)) for each in every if _is_clear(each, measure)]
        for group in _grouped(each for each, settled in clear if settled):
            yield remark(_verdict(group, measure, settled=True), group, measure)
        for each in (each for each, settled in clear if not settled):
            yield remark(_verdict([each], measure, settled=False), [each], measure)
    every = (each for name in contents.estimands for each in estimators(contents, name))
    for group in _grouped(filter(_is_efficient, every)):
        text = "the variance{} equals the Cramér-Rao bound, within Monte Carlo error."
        yield remark(text, group, "empirical_se")
