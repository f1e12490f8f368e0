"""What is as it should be, or cannot yet be told from it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from simstudy.arrays import Array
from simstudy.report.contents import Contents
from simstudy.report.findings.departures import efficiency
from simstudy.report.findings.estimator import Estimator, estimators
from simstudy.report.findings.finding import Finding
from simstudy.report.words import SIZE, between, in_sentence, nominal, percent, series

_TOPICS = {"bias": "Bias", "coverage": "Coverage", SIZE: "Tests"}


def _is_clear(estimator: Estimator, measure: str) -> bool:
    """Whether no departure is shown, where one could have been."""
    return not estimator.departures(measure) and (measure != "bias" or estimator[measure].could_depart)


def _is_efficient(estimator: Estimator) -> bool:
    ratio, signs = efficiency(estimator)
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
    return between(map(percent, (np.nanmin(rates), np.nanmax(rates))))


def _verdict(group: Sequence[Estimator], measure: str, *, settled: bool) -> str:
    if measure == "bias" and settled:
        return "the estimate{} shows no bias beyond Monte Carlo error."
    if measure == "bias":
        return "the estimate{} may have a small bias. More replicates would tell."
    found = np.concatenate([each[measure].value for each in group])
    name = f"{'the ' if measure == SIZE else ''}{in_sentence(measure)}{{}} is {_span(found)}"
    target = group[0].contents.target(measure) or 0
    if settled:
        return f"{name}, within Monte Carlo error of {nominal(target)}."
    exact = group[0][measure].exact[group[0][measure].present]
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

    same: dict[tuple[int, ...], list[Estimator]] = defaultdict(list)
    for estimand in contents.estimands:
        for alike in contents.same_estimates(estimand):
            if len(alike) > 1:
                same[*alike] += [Estimator(contents, estimand, each) for each in alike]
    for group in same.values():
        yield remark("the estimates{} are the same.", group, "mean")
    for measure in _TOPICS:
        every = (each for name in contents.estimands for each in estimators(contents, name, measure))
        clear = [(each, each[measure].is_on_target) for each in every if _is_clear(each, measure)]
        for group in _grouped(each for each, settled in clear if settled):
            yield remark(_verdict(group, measure, settled=True), group, measure)
        for each in (each for each, settled in clear if not settled):
            yield remark(_verdict([each], measure, settled=False), [each], measure)
    every = (each for name in contents.estimands for each in estimators(contents, name))
    for group in _grouped(filter(_is_efficient, every)):
        text = "the variance{} equals the Cramér-Rao bound, within Monte Carlo error."
        yield remark(text, group, "empirical_se")
