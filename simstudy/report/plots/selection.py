"""Which figures suit a study."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from simstudy.report.contents import Contents
from simstudy.report.factors import lines, spaced
from simstudy.report.findings.finding import Finding
from simstudy.report.plots.canvas import Plot
from simstudy.report.plots.grids import measure_plot
from simstudy.report.plots.measure_view import MeasureView
from simstudy.report.plots.replicates import (
    MOST_OVERLAID,
    agreement_plot,
    distribution_plot,
    qq_plot,
    se_plot,
    zip_plot,
)
from simstudy.report.plots.sample import Sample
from simstudy.report.sample_sizes import size_factor
from simstudy.report.words import POWER, SIZE, STATUS_RATES, series


def featured(contents: Contents, found: Sequence[Finding], estimand: str) -> int:
    """The scenario of the weightiest finding, among those with estimates. Failures leave least to draw."""
    usable = contents.summary(estimand, "mean").present.sum(axis=1) > 0
    own = (each for each in found if each.estimand == estimand and each.topic != "Failures")
    named = (each.scenario for each in own if each.scenario is not None and usable[each.scenario])
    return next(named, int(usable.argmax()))


def neighbours(contents: Contents, scenario: int, most: int) -> list[int]:
    """Scenarios that differ from this one only along the main factor, with this one among them."""
    if (along := size_factor(contents) or contents.along) is None:
        return [scenario]
    chosen = spaced(next(each for each in lines(contents.factors, along) if scenario in each), most)
    nearest = min(chosen, key=lambda each: abs(along.codes[each] - along.codes[scenario]))
    return [scenario if each == nearest else each for each in chosen]


def _measures(contents: Contents, found: Sequence[Finding], estimand: str) -> list[str]:
    """The main measures, and any that a finding or a stated theory is about."""
    wanted = {"bias" if contents.has(estimand, "bias") else "mean", "empirical_se", "se_ratio", "coverage"}
    if len(contents.scenarios) == len(contents.methods) == 1:  # a lone spread has nothing to be set against
        wanted.remove("empirical_se")
    wanted |= {each.measure for each in found if each.estimand == estimand and each.weight >= 0.005}
    wanted |= {key[1] for key in contents.exact.rows if key[0] == estimand and key[2] == "theory"}
    wanted |= {"width"} if len(contents.methods_with(estimand, "width")) > 1 else set()
    wanted |= {SIZE, POWER} if contents.has(estimand, SIZE) else set()
    wanted -= {name for name in STATUS_RATES if not (contents.summary(estimand, name).value > 0.01).any()}
    return [name for name in contents.measures(estimand) if name in wanted]


def measure_figures(
    contents: Contents, found: Sequence[Finding], estimand: str
) -> Iterator[tuple[str, Plot]]:
    for measure in _measures(contents, found, estimand):
        yield (
            measure,
            measure_plot(MeasureView(contents, estimand, measure, contents.methods_with(estimand, measure))),
        )


def replicate_figures(
    contents: Contents, found: Sequence[Finding], estimand: str
) -> Iterator[tuple[str, Plot]]:
    scenario = featured(contents, found, estimand)
    sample = Sample(contents, estimand, contents.methods_with(estimand))

    # Two methods with the same estimates make a point. More only repeat it.
    twins = [
        method
        for group in contents.same_estimates(estimand)
        for method in group[1:]
        if len(sample.methods) > 2
    ]
    distinct = Sample(contents, estimand, [each for each in sample.methods if each not in twins])

    def explained(plot: Plot) -> Plot:
        note = f" Left out, for having an earlier method's estimates: {series(sample.names(twins))}."
        return replace(plot, caption=plot.caption + note * bool(twins))

    def count(measure: str) -> int:
        return int(np.count_nonzero(contents.summary(estimand, measure).present[scenario, sample.methods]))

    if sample.rows(scenario, "estimate"):
        scenarios = neighbours(contents, scenario, 5 if len(sample.methods) <= MOST_OVERLAID else 1)
        yield "distribution", distribution_plot(sample, scenarios)
        if sample.histograms(scenario, standard=True).heights:
            yield "standardised", distribution_plot(sample, scenarios, standard=True)
        overlaid = len(distinct.methods) <= MOST_OVERLAID
        yield "qq", explained(qq_plot(distinct, neighbours(contents, scenario, 3 if overlaid else 1)))
    if count("coverage") and sample.rows(scenario, "truth"):
        yield "zip", zip_plot(sample, scenario)
    if sample.rows(scenario, "estimate", "se"):
        yield "se_against_estimate", se_plot(sample, scenario)
    if len(distinct.rows(scenario, "estimate")) > 1:
        yield "agreement", explained(agreement_plot(distinct, scenario))
