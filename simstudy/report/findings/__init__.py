"""What a study found, in sentences computed from its numbers.

A departure from a target, or a difference between methods, is claimed only where `evidence` allows it.
"""

from dataclasses import replace

import numpy as np

from simstudy.report.contents import Contents
from simstudy.report.findings.cautions import (
    failure_findings,
    fallback_findings,
    gap_findings,
    moment_cautions,
)
from simstudy.report.findings.departures import (
    bias_findings,
    bound_findings,
    coverage_findings,
    rejection_findings,
    theory_findings,
)
from simstudy.report.findings.rankings import model_choice, more_power, smaller_mse
from simstudy.report.findings.remarks import remarks
from simstudy.report.findings.subject import Finding, Subject

__all__ = ["Finding", "findings"]


@np.errstate(all="ignore")
def findings(contents: Contents) -> list[Finding]:
    """The weightiest first. Methods of which the same is said share a sentence."""
    found = [
        finding
        for estimand in contents.estimands
        for method in contents.methods_with(estimand)
        for find in (
            coverage_findings,
            bias_findings,
            rejection_findings,
            more_power,
            smaller_mse,
            bound_findings,
            moment_cautions,
            gap_findings,
        )
        for finding in find(Subject(contents, estimand, method))
    ]
    found += [
        *remarks(contents),
        *model_choice(contents),
        *theory_findings(contents),
        *failure_findings(contents),
    ]
    found += fallback_findings(contents)
    merged: dict[tuple[str, str], Finding] = {}
    for finding in sorted(found, key=lambda each: -each.weight):
        # Two pairs of twins are not four of a kind.
        key = finding.text, finding.methods[0] if len(finding.methods) > 1 else ""
        first = merged.get(key)
        merged[key] = replace(first, methods=first.methods + finding.methods) if first else finding
    return list(merged.values())
