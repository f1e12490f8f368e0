"""One row for each method: its typical and its worst performance over the scenarios."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simstudy.report.aim import answered_measures
from simstudy.report.contents import Contents
from simstudy.report.findings.estimator import Estimator, estimators
from simstudy.report.markup import Entry, Table
from simstudy.report.tables import entries
from simstudy.report.words import POWER, SIZE, digits, heading, percent

_LONGEST_LABEL = 24  # of a scenario. A longer one leaves out the factors' names


@dataclass(frozen=True)
class Performance:
    """`typical` is the median over scenarios. Each extreme is a word, a value and a scenario.

    `departs` has an arrow for each direction in which the measure is shown to miss its target.
    """

    typical: Entry
    extremes: Sequence[tuple[str, Entry, int]]
    departs: str


def _extremes(estimator: Estimator, measure: str, sides: set[bool]) -> dict[str, int]:
    """Too little coverage, or too large a type I error, is worse than any error the other way."""
    (low, high), value = estimator[measure].ends, estimator[measure].value
    if (target := estimator.contents.target(measure)) is None:
        worst = low if measure == POWER else high if measure in ("rmse", "width", "empirical_se") else None
        return {"lowest": low, "highest": high} if worst is None else {"worst": worst}
    if measure in ("coverage", SIZE) and (measure == SIZE) in sides:
        return {"worst": high if measure == SIZE else low}
    return {"worst": low if target - value[low] > value[high] - target else high}


def _performance(estimator: Estimator, measure: str) -> Performance:
    values, method = estimator.contents.summary(estimator.estimand, measure), estimator.method
    entry, (present,) = entries(measure, values), np.nonzero(values.present[:, method])
    targeted = estimator.contents.target(measure) is not None
    sides = {each.high for each in estimator.departures(measure)} if targeted else set()
    arrows = "".join("▲" if high else "▼" for high in sorted(sides))
    if len(present) == 1:
        return Performance(entry(present[0], method), [], arrows)
    ranked = present[values.value[present, method].argsort()]
    middle = ranked[[(len(ranked) - 1) // 2, len(ranked) // 2]]
    text, _ = digits(measure, values.value[middle, method].mean(), values.mcse[middle, method].mean())
    marks = "".join(dict.fromkeys("".join(entry(each, method).marks for each in middle).replace("x", "")))
    extremes = [(word, entry(at, method), at) for word, at in _extremes(estimator, measure, sides).items()]
    return Performance(Entry(text, "", marks), extremes, arrows)


@dataclass(frozen=True)
class Overview:
    """`cells` are by estimand and measure, then by method. `failures` says what became of the fits."""

    contents: Contents
    estimand: str
    cells: dict[tuple[str, str], dict[int, Performance]]
    failures: dict[int, list[str]]

    @cached_property
    def places(self) -> tuple[list[str], str]:
        return self.contents.labels(
            range(len(self.contents.scenarios)), self.contents.factors, _LONGEST_LABEL
        )

    @property
    def departs(self) -> bool:
        return any(each.departs for methods in self.cells.values() for each in methods.values())

    @property
    def notes(self) -> dict[str, str]:
        """What the marks mean."""
        every = [each for methods in self.cells.values() for each in methods.values()]
        rows = [[each.typical, *(entry for _, entry, _ in each.extremes)] for each in every]
        return Table("", (), rows, 0).notes

    def heading(self, estimand: str, measure: str) -> str:
        is_outcome = estimand in self.contents.outcomes and measure == "mean"
        return f"Mean of {estimand}" if is_outcome else heading(measure)

    def table(self) -> Table:
        names, records, rows = self.contents.methods, self.contents.scenarios, []
        for key, methods in self.cells.items():
            for method, each in methods.items():
                start = Entry(self.heading(*key)), Entry(names[method]), each.typical
                rows += [(*start, worst, Entry(str(records[at].number))) for _, worst, at in each.extremes]
        caption = (
            f"Each method's median over the scenarios{f' for {self.estimand}' if self.estimand else ''}, and "
            "its worst value, or both extremes where neither is the worse, with its Monte Carlo SE."
        )
        return Table(caption, ("Measure", "Method", "Median", "Extreme", "Scenario"), rows, 2, 1)


def _failures(estimator: Estimator) -> list[str]:
    fits, method = estimator.contents.fits, estimator.method

    def share(rate: str) -> float:
        if (used := estimator[rate].used).any():
            return float(np.nansum(estimator[rate].value * used) / used.sum())
        return float(fits.having(rate)[:, method].sum() / fits.total[:, method].sum())

    fell_back = fits.fell_back[:, method].sum() / fits.total[:, method].sum()
    shares = {"failed": share("failure_rate"), "fell back": fell_back, "infinite": share("infinite_rate")}
    return [f"{percent(each)} {word}" for word, each in shares.items() if each]


@np.errstate(all="ignore")
def overview(contents: Contents, estimand: str, lead: str, *, first: bool = False) -> Overview:
    """The `first` of a report has all the outcomes and the measures of whole methods, if it has one."""
    wanted = [(estimand, measure) for measure in answered_measures(contents, estimand, lead)]
    if lead == "coverage" and len(contents.methods_with(estimand, "width")) > 1:
        wanted.insert(1, (estimand, "width"))
    if first and estimand in ("", *contents.outcomes):
        wanted += [(name, "mean") for name in contents.outcomes]
        wanted += [("", name) for name in contents.own_measures]
    cells = {
        (name, measure): {
            each.method: _performance(each, measure) for each in estimators(contents, name, measure)
        }
        for name, measure in wanted
        if contents.has(name, measure)
    }
    reporting = {method for each in cells.values() for method in each} | set(contents.methods_with(estimand))
    failures = {method: _failures(Estimator(contents, estimand, method)) for method in sorted(reporting)}
    return Overview(contents, estimand, cells, failures)
