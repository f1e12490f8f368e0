"""Which figures suit a study."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from simstudy.errors import InputError
from simstudy.report.contents import Contents
from simstudy.report.factors import Factor, lines, spaced
from simstudy.report.findings.finding import Finding
from simstudy.report.plots.canvas import Plot
from simstudy.report.plots.estimates import Estimates
from simstudy.report.plots.grids import heat_map, nested_loop
from simstudy.report.plots.measure_view import MeasureView
from simstudy.report.plots.measures import MOST_ROWS, dot_plot, factors_plot, line_plot
from simstudy.report.plots.replicates import (
    MOST_OVERLAID,
    agreement_plot,
    distribution_plot,
    qq_plot,
    se_plot,
    zip_plot,
)
from simstudy.report.sample_sizes import size_factor
from simstudy.report.words import POWER, SIZE, STATUS_RATES, series

KINDS = ("lines", "dots", "factors", "nested_loop", "heat_map")
_FEW_PANELS, _MOST_PANELS = 9, 16
_MOST_DOTS = 54  # more would be taller than a page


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
        view = MeasureView(contents, estimand, measure, contents.methods_with(estimand, measure))
        yield measure, measure_plot(view)


def replicate_figures(
    contents: Contents, found: Sequence[Finding], estimand: str
) -> Iterator[tuple[str, Plot]]:
    scenario = featured(contents, found, estimand)
    stored = Estimates(contents, estimand, contents.methods_with(estimand))

    # Two methods with the same estimates make a point. More only repeat it.
    repeats = [
        method
        for group in contents.same_estimates(estimand)
        for method in group[1:]
        if len(stored.methods) > 2
    ]
    distinct = Estimates(contents, estimand, [each for each in stored.methods if each not in repeats])

    def explained(plot: Plot) -> Plot:
        note = f" Left out, for having an earlier method's estimates: {series(stored.names(repeats))}."
        return replace(plot, caption=plot.caption + note * bool(repeats))

    def count(measure: str) -> int:
        return int(np.count_nonzero(contents.summary(estimand, measure).present[scenario, stored.methods]))

    if stored.rows(scenario, "estimate"):
        scenarios = neighbours(contents, scenario, 5 if len(stored.methods) <= MOST_OVERLAID else 1)
        yield "distribution", distribution_plot(stored, scenarios)
        if stored.histograms(scenario, standard=True).heights:
            yield "standardised", distribution_plot(stored, scenarios, standard=True)
        overlaid = len(distinct.methods) <= MOST_OVERLAID
        yield "qq", explained(qq_plot(distinct, neighbours(contents, scenario, 3 if overlaid else 1)))
    if count("coverage") and stored.rows(scenario, "truth"):
        yield "zip", zip_plot(stored, scenario)
    if stored.rows(scenario, "estimate", "se"):
        yield "se_against_estimate", se_plot(stored, scenario)
    if len(distinct.rows(scenario, "estimate")) > 1:
        yield "agreement", explained(agreement_plot(distinct, scenario))


def measure_plot(view: MeasureView, along: Factor | None = None, kind: str | None = None) -> Plot:
    """The plot of that kind, or of the kind that suits the design."""
    chosen, suited = layout(view, along)
    if chosen is None:
        if kind not in (None, "dots"):
            raise InputError(f"a plot of kind {kind} needs a factor that varies")
        return dot_plot(view)
    match kind or suited:
        case "lines":
            return line_plot(view, chosen)
        case "dots":
            return dot_plot(view)
        case "factors":
            return factors_plot(view, [along] if along else view.contents.factors)
        case "heat_map":
            return heat_map(view, chosen)
    return nested_loop(view)


def layout(view: MeasureView, along: Factor | None = None) -> tuple[Factor | None, str]:
    """The factor for the horizontal axis, and the kind of plot that suits the design."""
    along = along or (size_factor(view.contents) if view.is_planned else None)
    chosen = along or _effect_size(view) or view.contents.along
    if chosen is None:
        return None, "dots"
    count, panel_count = len(chosen.codes), len(view.lines(chosen))
    few = count <= MOST_ROWS and count * len(view.methods) <= _MOST_DOTS
    if few and not along and (count < 1.5 * panel_count or not chosen.numeric):
        return chosen, "dots"
    return chosen, "lines" if panel_count <= (_MOST_PANELS if along else _FEW_PANELS) else "factors"


def _effect_size(view: MeasureView) -> Factor | None:
    """A rejection rate runs along the factor that makes the hypothesis true or false."""
    null = view.contents.summary(view.estimand, SIZE).present.any(axis=1)
    for factor in view.contents.factors if view.kind == "rejection" and null.any() else ():
        if factor.numeric and not set(factor.codes[null]) & set(factor.codes[~null]):
            return factor
    return None
