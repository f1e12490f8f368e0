"""What a study found, in sentences computed from its numbers.

A departure from a target, or a difference between methods, is claimed only where `measures.targets` or
`measures.ranking` allows it.
"""

from dataclasses import replace

import numpy as np

from simstudy.report.contents import Contents
from simstudy.report.findings import cautions, departures, rankings
from simstudy.report.findings.estimator import estimators
from simstudy.report.findings.finding import Finding
from simstudy.report.findings.on_target import on_target_findings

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
    on_target_findings,
    departures.theory_findings,
    cautions.failure_findings,
    cautions.boundary_findings,
    cautions.fallback_findings,
    cautions.choice_findings,
    cautions.error_cautions,
)


@np.errstate(all="ignore")
def findings(contents: Contents) -> list[Finding]:
    """The weightiest first. Methods of which the same is said share a sentence."""
    every = [each for estimand in contents.subjects for each in estimators(contents, estimand)]
    found = [finding for each in every for find in _OF_EACH_METHOD for finding in find(each)]
    found += [finding for find in _OF_THE_STUDY for finding in find(contents)]
    merged: dict[tuple[str, str], Finding] = {}
    for finding in sorted(found, key=lambda each: -each.weight):
        # Two pairs of methods with the same estimates stay two pairs.
        key = finding.text, finding.methods[0] if len(finding.methods) > 1 else ""
        first = merged.get(key)
        merged[key] = replace(first, methods=first.methods + finding.methods) if first else finding
    return list(merged.values())
