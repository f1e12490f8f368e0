"""Where one method beats another. Moments that carry a note rank nothing."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from simstudy.arrays import Array
from simstudy.measures.evidence import side
from simstudy.report.findings.subject import Finding, Subject, largest
from simstudy.report.words import POWER, SIZE, percent, series


def _advantage(subject: Subject, other: int, measure: str) -> tuple[Array, Array]:
    """The side of this method's measure from another's on the same replicates, and where that is known."""
    contents, (earlier, later) = subject.contents, sorted((subject.method, other))
    values = contents.comparisons(subject.estimand, f"{measure}_difference", contents.methods[earlier])
    signs = np.where(values.noted, 0, side(values, 0, contents.tail))[:, later]
    return signs if subject.method == later else -signs, values.present[:, later]


def smaller_mse(subject: Subject) -> Iterator[Finding]:
    contents = subject.contents
    common, own = contents.common(subject.estimand, "mse"), subject.values("mse")
    mse = np.where(own.noted, np.nan, np.where(common.present, common.value, own.value))
    beaten: dict[tuple[float, int, str], list[str]] = {}
    for other, name in enumerate(contents.methods):
        (signs, among), gain = _advantage(subject, other, "mse"), 1 - mse[:, subject.method] / mse[:, other]
        if (smaller := (signs < 0) & (gain > 0.01)).any():
            best = largest(smaller, gain)
            beaten.setdefault(
                (
                    round(gain[best], 2 if gain[best] < 0.99 else 5),
                    best,
                    subject.extent("It is smaller", smaller, among),
                ),
                [],
            ).append(name)
    for (share, best, extent), names in beaten.items():
        text = f"the MSE{subject.of()} is {percent(share, 0)} smaller than with {series(names, word='or')}"
        text += subject.at(best) + ", on the replicates where all succeeded" * bool(
            common.present[best].any()
        )
        yield subject.finding("Precision", f"{text}.{extent}", 1.2 * share, "rmse", best)


def more_power(subject: Subject) -> Iterator[Finding]:
    """More rejections are better only at the same type I error, so the study must show that too."""
    contents, value = subject.contents, subject.value(POWER)
    sized, wins = contents.methods_with(subject.estimand, SIZE), []
    for other in sized if subject.method in sized else ():
        gain = value - subject.values(POWER).value[:, other]
        better = (_advantage(subject, other, "rejection")[0] > 0) & (gain > 0.02)
        if better.any():
            best = largest(better, gain)
            wins.append((gain[best], best, other))
    if wins:
        (most, best, other), *rest = sorted(wins, key=lambda each: -each[0])
        rates = (each.amount(POWER, best) for each in (subject, replace(subject, method=other)))
        text = f"the test{subject.of()} has more power than with {contents.methods[other]}: "
        text += f"{' against '.join(rates)}{subject.at(best)}."
        if rest:
            text += (
                f" It also beats {series([contents.methods[each[2]] for each in rest], 4)} in some scenario."
            )
        yield subject.finding("Tests", text + subject.overstated_power(), 0.15 + most / 2, POWER, best)


def other_measures(subject: Subject) -> Iterator[Finding]:
    """Outcomes and the user's own measures have no target, and no side that is known to be the better."""
    contents = subject.contents
    for measure in (*["mean"] * (subject.estimand in contents.outcomes), *contents.own_measures):
        if np.isnan(value := subject.value(measure)).all():
            continue
        name = f"the mean of {subject.estimand}" if measure == "mean" else measure + subject.of("for")
        text = f"{name} is {subject.span(measure)}."
        text += subject.influences(measure) if len(contents.factors) > 1 else ""
        for other in contents.methods_with(subject.estimand, measure):
            signs, among = _advantage(subject, other, measure)
            if (signs > 0).any():
                best = largest(signs > 0, value - subject.values(measure).value[:, other])
                pair = (each.amount(measure, best) for each in (subject, replace(subject, method=other)))
                text += f" It is higher than with {contents.methods[other]}: {' against '.join(pair)}"
                text += f"{subject.at(best)}.{subject.extent('That holds', signs > 0, among)}"
        topic = "Outcomes" if measure == "mean" else "Own measures"
        yield subject.finding(topic, text, 0.19, measure, subject.ends(measure)[1])
