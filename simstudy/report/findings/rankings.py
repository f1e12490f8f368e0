"""Where one method beats another. Moments that carry a note rank nothing."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from simstudy.arrays import Array
from simstudy.measures.evidence import side
from simstudy.report.findings.estimator import Estimator, largest
from simstudy.report.findings.finding import Finding
from simstudy.report.words import POWER, SIZE, percent, series


def _advantage(estimator: Estimator, other: int, measure: str) -> tuple[Array, Array]:
    """The side of this method's measure from another's on the same replicates, and where that is known."""
    contents, (earlier, later) = estimator.contents, sorted((estimator.method, other))
    values = contents.comparisons(estimator.estimand, f"{measure}_difference", contents.methods[earlier])
    signs = np.where(values.noted, 0, side(values, 0, contents.tail))[:, later]
    return signs if estimator.method == later else -signs, values.present[:, later]


def _against(estimator: Estimator, other: int, measure: str, scenario: int) -> str:
    """As in "with wald: 81% against 74% at n = 10"."""
    rival = replace(estimator, method=other)
    ours, theirs = estimator.amount(measure, scenario), rival.amount(measure, scenario)
    return f"with {rival.name}: {ours} against {theirs}{estimator.at(scenario)}"


def smaller_mse(estimator: Estimator) -> Iterator[Finding]:
    contents = estimator.contents
    common, own = contents.common(estimator.estimand, "mse"), contents.summary(estimator.estimand, "mse")
    mse = np.where(own.noted, np.nan, np.where(common.present, common.value, own.value))
    beaten: dict[tuple[float, int, str], list[str]] = {}
    for other, name in enumerate(contents.methods):
        signs, among = _advantage(estimator, other, "mse")
        gain = 1 - mse[:, estimator.method] / mse[:, other]
        if (smaller := (signs < 0) & (gain > 0.01)).any():
            best = largest(smaller, gain)
            share = round(gain[best], 2 if gain[best] < 0.99 else 5)
            extent = estimator.extent("It is smaller", smaller, among)
            beaten.setdefault((share, best, extent), []).append(name)
    for (share, best, extent), names in beaten.items():
        text = f"the MSE{estimator.of()} is {percent(share, 0)} smaller than with {series(names, word='or')}"
        text += estimator.at(best)
        if common.present[best].any():
            text += ", on the replicates where all succeeded"
        yield estimator.finding("Precision", f"{text}.{extent}", 1.2 * share, "rmse", best)


def more_power(estimator: Estimator) -> Iterator[Finding]:
    """More rejections are better only at the same type I error, so the study must show that too."""
    contents, value = estimator.contents, estimator[POWER].value
    sized, wins = contents.methods_with(estimator.estimand, SIZE), []
    for other in sized if estimator.method in sized else ():
        gain = value - replace(estimator, method=other)[POWER].value
        better = (_advantage(estimator, other, "rejection")[0] > 0) & (gain > 0.02)
        if better.any():
            best = largest(better, gain)
            wins.append((gain[best], best, other))
    if wins:
        (most, best, other), *rest = sorted(wins, key=lambda each: -each[0])
        text = f"the test{estimator.of()} has more power than {_against(estimator, other, POWER, best)}."
        if rest:
            beaten = series([contents.methods[each[2]] for each in rest], 4)
            text += f" It also beats {beaten} in some scenario."
        yield estimator.finding("Tests", text + estimator.overstated_power(), 0.15 + most / 2, POWER, best)


def other_measures(estimator: Estimator) -> Iterator[Finding]:
    """Outcomes and the user's own measures have no target, and no side that is known to be the better."""
    contents = estimator.contents
    means = ["mean"] if estimator.estimand in contents.outcomes else []
    for measure in (*means, *contents.own_measures):
        if np.isnan(value := estimator[measure].value).all():
            continue
        name = f"the mean of {estimator.estimand}" if measure == "mean" else measure + estimator.of("for")
        text = f"{name} is {estimator.span(measure)}."
        text += estimator.influences(measure) if len(contents.factors) > 1 else ""
        for other in contents.methods_with(estimator.estimand, measure):
            signs, among = _advantage(estimator, other, measure)
            if (signs > 0).any():
                best = largest(signs > 0, value - replace(estimator, method=other)[measure].value)
                text += f" It is higher than {_against(estimator, other, measure, best)}."
                text += estimator.extent("That holds", signs > 0, among)
        topic = "Outcomes" if measure == "mean" else "Own measures"
        yield estimator.finding(topic, text, 0.19, measure, estimator[measure].ends[1])
