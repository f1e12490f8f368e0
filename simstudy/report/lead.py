"""What the report opens with."""

from collections.abc import Iterator, Sequence

from simstudy.report.aim import DISTRIBUTION, answered_measures, asked_measure, planned_measure
from simstudy.report.contents import Contents
from simstudy.report.findings.finding import Finding
from simstudy.report.sample_sizes import needed_sizes, size_factor
from simstudy.report.words import POWER

_NOTABLE = 0.1  # below which are findings that all is well, and powers that were not asked for
_SLIGHT = 0.2  # the weight of a bias under a tenth of an SE, or of 6% misses where 5% are due


def lead(contents: Contents, found: Sequence[Finding]) -> tuple[str, str]:
    """The estimand and the measure that the report opens with."""
    candidates = (each for each in _candidates(contents, found) if contents.has(*each))
    return next(candidates, (contents.estimands[0], "failure_rate"))


def _candidates(contents: Contents, found: Sequence[Finding]) -> Iterator[tuple[str, str]]:
    """What the study asks for, then what it defines for itself, then what most is amiss with."""
    asked = asked_measure(contents).replace(DISTRIBUTION, "empirical_se")
    yield from ((name, asked) for name in contents.subjects)
    if asked == POWER:
        yield from ((name, planned_measure(contents, name)) for name in contents.estimands)

    aim = str(contents.study.get("aim", "")).lower()
    yield from (
        (name, "mean") for name in sorted(contents.outcomes, key=lambda name: name.lower() not in aim)
    )
    yield from ((name, measure) for measure in contents.own_measures for name in contents.subjects)

    powered = [each.estimand for each in found if each.measure == POWER and size_factor(contents)]
    yield from ((name, POWER) for name in powered if not contents.has(name, "bias"))  # tests alone
    yield from ((each.estimand, each.measure) for each in found if each.weight > _SLIGHT)
    for name in powered:
        if any(not each.found.side for each in needed_sizes(contents, name)):  # a size in the range tried
            yield name, POWER
    yield from ((each.estimand, each.measure) for each in found if each.weight >= _NOTABLE)
    yield from ((name, each) for name in contents.estimands for each in answered_measures(contents, name))
