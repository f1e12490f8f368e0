"""Where one method beats another. Moments that carry a note rank nothing."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from simstudy.arrays import Array
from simstudy.measures.picks import NOT_COMPARED, PICKS
from simstudy.report.contents import Contents
from simstudy.report.evidence import side
from simstudy.report.findings.subject import Finding, Subject, largest
from simstudy.report.words import percent, series


def _advantage(subject: Subject, other: int, measure: str) -> tuple[Array, Array]:
    """The side of this method's measure from another's on the same replicates, and where that is known."""
    contents, (earlier, later) = subject.contents, sorted((subject.method, other))
    values = contents.comparisons(subject.estimand, f"{measure}_difference", contents.methods[earlier])
    signs = np.where(values.noted, 0, side(contents, "difference", values, 0))[:, later]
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
    contents, value = subject.contents, subject.value("rejection")
    hypotheses, wins = contents.hypotheses(subject.estimand), []
    for other in range(len(contents.methods)) if hypotheses.null.any() else ():
        gain = value - subject.values("rejection").value[:, other]
        better = (_advantage(subject, other, "rejection")[0] > 0) & hypotheses.false & (gain > 0.02)
        if better.any():
            best = largest(better, gain)
            wins.append((gain[best], best, other))
    if wins:
        (most, best, other), *rest = sorted(wins, key=lambda each: -each[0])
        rates = (each.amount("rejection", best) for each in (subject, replace(subject, method=other)))
        text = f"the test{subject.of()} has more power than with {contents.methods[other]}: "
        text += f"{' against '.join(rates)}{subject.at(best)}."
        if rest:
            text += (
                f" It also beats {series([contents.methods[each[2]] for each in rest], 4)} in some scenario."
            )
        yield subject.finding("Tests", text + subject.overstated_power(), 0.15 + most / 2, "rejection", best)


def model_choice(contents: Contents) -> Iterator[Finding]:
    """For each model that AIC prefers somewhere, how often it does."""
    shares = contents.picks(PICKS[0]).value
    favourites = (shares == np.fmax.reduce(shares, axis=1)[:, None]).any(axis=0)
    for method in np.flatnonzero(favourites):
        subject, own = Subject(contents, "", int(method)), shares[:, method]
        ends = {
            percent(own[each], 0): subject.at(each)
            for each in (int(np.nanargmax(own)), int(np.nanargmin(own)))
        }
        first, *rest = ends
        text = f"AIC picks this model in {first} of replicates"
        text += f"{ends[first]}, and in {rest[0]}{ends[rest[0]]}." if rest else "."
        yield subject.finding("Model choice", text, 0, "", 0)
    frame = contents.summary.frame
    refused = frame[(frame["measure"] == PICKS[0]) & frame["note"].str.startswith(NOT_COMPARED)]
    for note, methods in refused.groupby("note", sort=False)["method"]:
        text = f"AIC and BIC are not compared: {note.removeprefix(NOT_COMPARED)}."
        yield Finding("Model choice", tuple(dict.fromkeys(methods)), text)
