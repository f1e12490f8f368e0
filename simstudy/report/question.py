"""What a study asks, which decides what its report says first. No claim depends on it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from simstudy.measures.sample_size import SampleSize, sample_size
from simstudy.report.contents import Contents
from simstudy.report.design import Factor, lines, others
from simstudy.report.words import POWER, SIZE, UNKNOWN_NULL, nominal, plain, shortened

DISTRIBUTION = "sampling distribution"
# Words of an aim or a title, and the measure that they ask for. The first that the study has is taken.
_ASKING = {
    SIZE: r"type i error|true null|false positive",
    POWER: r"\bpower|sample size|how many",
    "coverage": r"\bcover|interval",
    "bias": r"\bbias",
    "rmse": r"\br?mse\b|squared error|precis|efficien|accura",
    DISTRIBUTION: DISTRIBUTION,
}


def _words(contents: Contents) -> list[str]:
    return [str(contents.study.get(key, "")).lower() for key in ("aim", "title")]


def asked_measure(contents: Contents) -> str:
    """The measure that the study names, if it names one that it has."""
    known = {name for estimand in contents.subjects for name in contents.measures(estimand)}
    known |= {POWER} if UNKNOWN_NULL in known else set()
    known |= {DISTRIBUTION} if "empirical_se" in known else set()
    asking = {name: rf"\b{re.escape(name.lower())}\b" for name in contents.own_measures} | _ASKING
    named = [name for text in _words(contents) for name, words in asking.items() if re.search(words, text)]
    if (solved := contents.study.get("solve")) is not None:
        named.append(solved.get("measure", "rejection").replace("rejection", POWER))
    return next((name for name in named if name in known), "")


def planned_measure(contents: Contents, estimand: str) -> str:
    """The rate for which a sample size is found. If the study asks for power, a test whose hypothesis the
    report cannot know has its sample size too.
    """
    unknown = contents.has(estimand, UNKNOWN_NULL) and not contents.has(estimand, POWER)
    return UNKNOWN_NULL if unknown and asked_measure(contents) == POWER else POWER


def wanted_rate(contents: Contents, estimand: str) -> str:
    """As in "80% power"."""
    share = nominal(wanted_power(contents))
    return (
        f"{share} power" if planned_measure(contents, estimand) == POWER else f"a rejection rate of {share}"
    )


def wanted_power(contents: Contents) -> float:
    """That of the study's `solve` or of its aim, or else the customary 80%."""
    solved = contents.study.get("solve", {})
    if "target" in solved and solved.get("measure", "rejection") == "rejection":
        return float(solved["target"])
    stated = re.search(r"\b([1-9]\d) ?% power|power of ([1-9]\d) ?%", " ".join(_words(contents)))
    return int(stated[1] or stated[2]) / 100 if stated else 0.8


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
class Needed:
    """The sample size that a method needs in the scenarios that differ from `scenario` in size alone."""

    method: int
    scenario: int
    where: str
    found: SampleSize


def needed_sizes(contents: Contents, estimand: str) -> Iterator[Needed]:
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
                yield Needed(method, int(own[0]), contents.label(own[0], rest), found)


def changes(contents: Contents) -> Sequence[str]:
    """What `--set` changed from the study file, as in "N = 30"."""
    study, names = contents.study, re.findall(r"""--set ["']?(\w+)=""", contents.manifest.command)
    values = {**contents.scenarios[0].values, **study.get("constants", {}), **study.get("factors", {})}
    return [f"{name} = {shortened(plain(values[name]), 60)}" for name in names if name in values]
