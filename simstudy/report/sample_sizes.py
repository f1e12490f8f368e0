"""The factor that sets the sample size, and the size at which each method reaches the power wanted."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from simstudy.measures.sample_size import SampleSize, sample_size
from simstudy.report.aim import planned_measure, wanted_power
from simstudy.report.contents import Contents
from simstudy.report.factors import Factor, lines, others


def size_factor(contents: Contents) -> Factor | None:
    """The varied factor that sets the sample size: that of `solve`, or n, or one that n grows with."""
    numeric = {each.name: each for each in contents.factors if each.numeric and each.levels[0] > 0}
    rows = np.array([each.values.get("n") or 0 for each in contents.scenarios])
    for name in (contents.study.get("solve", {}).get("factor"), "n"):
        if name in numeric and all(level == int(level) for level in numeric[name].levels):
            return numeric[name]
    for factor in sorted(numeric.values(), key=lambda each: -len(each.levels)):
        found = lines(contents.factors, factor)
        if len(found) < len(rows) and all((np.diff(rows[line]) > 0).all() for line in found):
            return factor
    return None


@dataclass(frozen=True)
class NeededSize:
    """The sample size that a method needs in the scenarios that differ from `scenario` in size alone."""

    method: int
    scenario: int
    where: str
    found: SampleSize


def needed_sizes(contents: Contents, estimand: str) -> Iterator[NeededSize]:
    """A trial that cannot be analysed does not reject, so here power is a share of all the replicates."""
    if (factor := size_factor(contents)) is None:
        return
    measure = planned_measure(contents, estimand)
    power, fits = contents.summary(estimand, measure), contents.summary(estimand, "failure_rate").used
    rest, sizes = others(contents.factors, factor), np.array(factor.levels, float)[factor.codes]
    for line in lines(contents.factors, factor):
        for method in contents.methods_with(estimand, measure):
            if len(own := line[power.present[line, method]]) > 1:
                count = fits[own, method]
                rates = power.value[own, method] * power.used[own, method] / count
                found = sample_size(sizes[own], rates, count, wanted_power(contents))
                yield NeededSize(method, int(own[0]), contents.label(own[0], rest), found)
