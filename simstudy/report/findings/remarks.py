"""What is as it should be."""

from collections.abc import Iterator

import numpy as np

from simstudy.report.contents import Contents
from simstudy.report.evidence import FEWEST, side
from simstudy.report.findings.departures import against_bound
from simstudy.report.findings.subject import Finding, Subject
from simstudy.report.words import nominal, percent, series

Remark = tuple[str, str, tuple[int, ...]]  # a topic, a text with {} for the estimands, and methods


def _twins(contents: Contents, estimand: str) -> Iterator[Remark]:
    """Methods whose estimates differ by 0 in every replicate: the paired difference has no error."""
    taken: set[int] = set()
    for first in contents.methods_with(estimand, "bias"):
        values = contents.comparisons(estimand, "bias_difference", contents.methods[first])
        same = np.flatnonzero(((values.value == 0) & (values.mcse == 0)).all(axis=0)).tolist()
        if same and first not in taken:
            taken.update(same)
            yield "Precision", "the estimates{} are the same.", (first, *same)


def _efficient(contents: Contents, estimand: str) -> Iterator[Remark]:
    found = {
        each: against_bound(Subject(contents, estimand, each)) for each in contents.methods_with(estimand)
    }
    near = [
        each for each, (ratio, signs) in found.items() if (abs(ratio - 1) < 0.1).all() and not signs.any()
    ]
    if near:
        yield (
            "Precision",
            "the variance{} equals the Cramér-Rao bound, within Monte Carlo error.",
            tuple(near),
        )


def _on_target(contents: Contents, estimand: str) -> Iterator[Remark]:
    """The methods for which a check was made in every scenario, and found nothing.

    To be called on target, a method must pass a sharper check than the one that a claim must fail: it allows
    for this method's scenarios alone. Between the two, the question is left open.
    """
    level = contents.manifest.level
    for measure, topic, target in (
        ("bias", "Bias", 0),
        ("coverage", "Coverage", level),
        ("rejection", "Tests", 1 - level),
    ):
        values = contents.summary(estimand, measure)
        among = values.present & (contents.hypotheses(estimand).null[:, None] | (measure != "rejection"))
        error = contents.truth_error(estimand)[:, None] if measure == "bias" else 0
        doubt = values.noted | (values.used < FEWEST) | (side(contents, measure, values, target, error) != 0)
        doubt |= (measure == "bias") & ~(values.mcse > 0) & (values.value != 0)
        unclaimed = among.any(axis=0) & ~(doubt & among).any(axis=0)
        sharper = side(contents, measure, values, target, error, checks=len(contents.scenarios)) != 0
        open_ = (sharper & among).any(axis=0)
        for where, settled in ((unclaimed & ~open_, True), (unclaimed & open_, False)):
            if not where.any():
                continue
            found = values.value[among & where]
            span = " to ".join(dict.fromkeys(map(percent, (found.min(), found.max()))))
            name = f"{'coverage' if measure == 'coverage' else 'the type I error'}{{}} is {span}"
            if measure == "bias":
                text = (
                    "the estimate{} shows no bias beyond Monte Carlo error."
                    if settled
                    else "the estimate{} may have a small bias. More replicates would tell."
                )
            elif settled:
                text = f"{name}, within Monte Carlo error of {nominal(target)}."
            else:
                text = f"{name}. More replicates would tell whether it departs from {nominal(target)}."
            yield topic, text, tuple(np.flatnonzero(where).tolist())


def remarks(contents: Contents) -> Iterator[Finding]:
    """Estimands of which the same is said share a sentence."""
    found: dict[Remark, list[str]] = {}
    for make in (_twins, _on_target, _efficient):
        for estimand in contents.estimands:
            for remark in make(contents, estimand):
                found.setdefault(remark, []).append(estimand)
    for (topic, text, methods), estimands in found.items():
        names = f" for {series(estimands, 4)}" if len(contents.estimands) > 1 else ""
        measure = {"Bias": "bias", "Coverage": "coverage", "Tests": "rejection"}.get(topic, "")
        yield Finding(
            topic,
            tuple(contents.methods[each] for each in methods),
            text.format(names),
            0,
            estimands[0],
            measure,
        )
