"""What a study found, in sentences computed from its numbers.

A departure from a target, or a difference between methods, is claimed only where `measures.evidence` or
`measures.pooling` allows it.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from simstudy.report.contents import Contents
from simstudy.report.findings import cautions, departures, rankings
from simstudy.report.findings.answer import answer, answered_measures
from simstudy.report.findings.remarks import remarks
from simstudy.report.findings.subject import Finding, subjects
from simstudy.report.question import DISTRIBUTION, asked_measure, needed_sizes, planned_measure, size_factor
from simstudy.report.words import POWER

__all__ = ["ALARMING", "Finding", "answer", "findings", "lead"]

_OF_EACH_METHOD = (
    departures.coverage_findings,
    departures.bias_findings,
    departures.rejection_findings,
    rankings.more_power,
    rankings.smaller_mse,
    rankings.other_measures,
    departures.bound_findings,
    cautions.moment_cautions,
    cautions.gap_findings,
)
_OF_THE_STUDY = (
    remarks,
    departures.theory_findings,
    cautions.failure_findings,
    cautions.fallback_findings,
    cautions.choice_findings,
    cautions.error_cautions,
)
ALARMING = 5  # the weight of what puts the whole study in doubt: too few replicates, or theory gainsaid
_NOTABLE = 0.1  # below which are remarks, and powers that were not asked for
_SLIGHT = 0.2  # the weight of a bias under a tenth of an SE, or of 6% misses where 5% are due


@np.errstate(all="ignore")
def findings(contents: Contents) -> list[Finding]:
    """The weightiest first. Methods of which the same is said share a sentence."""
    every = [each for estimand in contents.subjects for each in subjects(contents, estimand)]
    found = [finding for each in every for find in _OF_EACH_METHOD for finding in find(each)]
    found += [finding for find in _OF_THE_STUDY for finding in find(contents)]
    merged: dict[tuple[str, str], Finding] = {}
    for finding in sorted(found, key=lambda each: -each.weight):
        # Two pairs of twins are not four of a kind.
        key = finding.text, finding.methods[0] if len(finding.methods) > 1 else ""
        first = merged.get(key)
        merged[key] = replace(first, methods=first.methods + finding.methods) if first else finding
    return list(merged.values())


def lead(contents: Contents, found: Sequence[Finding]) -> tuple[str, str]:
    """The estimand and the measure that the report opens with: what the study asks for, or else what it
    defines for itself, or else what most is amiss with.
    """
    aim = str(contents.study.get("aim", "")).lower()
    own = [(name, "mean") for name in sorted(contents.outcomes, key=lambda name: name.lower() not in aim)]
    own += [(name, measure) for measure in contents.own_measures for name in contents.subjects]
    asked = asked_measure(contents).replace(DISTRIBUTION, "empirical_se")
    candidates = [(name, asked) for name in contents.subjects]
    candidates += [
        (name, planned_measure(contents, name)) for name in contents.estimands if asked == POWER
    ] + own
    powers = [(each.estimand, POWER) for each in found if each.measure == POWER and size_factor(contents)]
    candidates += [each for each in powers if not contents.has(each[0], "bias")]  # tests alone
    candidates += [(each.estimand, each.measure) for each in found if each.weight > _SLIGHT]
    candidates += [
        each for each in powers if any(not one.found.side for one in needed_sizes(contents, each[0]))
    ]
    candidates += [(each.estimand, each.measure) for each in found if each.weight >= _NOTABLE]
    candidates += [(name, each) for name in contents.estimands for each in answered_measures(contents, name)]
    return next((each for each in candidates if contents.has(*each)), (contents.estimands[0], "failure_rate"))
