"""A measure against the factors, with Monte Carlo intervals, its target and its exact values."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import ScaledTranslation, Transform

from simstudy.arrays import Array
from simstudy.measures.sample_size import SampleSize
from simstudy.report.contents import Contents
from simstudy.report.factors import Factor, groups, others
from simstudy.report.plots.canvas import (
    CHARACTER,
    INK,
    TARGET,
    Key,
    Look,
    Plot,
    literal,
    look,
    panels,
    segments,
    styled,
    tapering,
)
from simstudy.report.plots.factor_axis import level_names, positions, set_axis
from simstudy.report.plots.measure_view import MeasureView
from simstudy.report.plots.scales import colour, limits
from simstudy.report.words import series

MOST_ROWS = 24
_EXACT: Look = {"color": INK, "linestyle": "", "markersize": 9, "markeredgewidth": 0.9}
_OFF: Look = {"color": "#b3261e", "linestyle": "", "marker": "o", "markersize": 10, "markerfacecolor": "none"}
_BOUND: Look = {"color": "#c9ced4", "linestyle": "", "markersize": 17, "markeredgewidth": 3.5, "zorder": 1}


def method_keys(contents: Contents, methods: Sequence[int], **style: Any) -> list[Key]:
    return [(contents.methods[method], look(method) | style) for method in methods]


def set_range(panel: Axes, view: MeasureView, span: tuple[float, float]) -> None:
    """Of the upright axis, with a line at any target."""
    panel.set_ylim(span)
    if view.target is not None:
        panel.axhline(view.target, **TARGET)


def _keys(view: MeasureView, *, curved: bool, dash: str) -> list[Key]:
    keys: list[Key] = []
    if curved:
        keys.append(("exact curve", {"color": INK}))
    elif view.any(~np.isnan(view.exact)):
        keys.append(("exact", _EXACT | {"marker": dash}))
    if view.any(~np.isnan(view.bound)):
        keys.append(("Cramér-Rao bound", _BOUND | {"marker": dash, "markersize": 11}))
    if view.any(view.off):
        keys.append(("not as theory says", _OFF))
    return keys


def _hollow(*views: MeasureView) -> str:
    causes = ["uses finite values only"] if any(each.any(each.values.finite_only) for each in views) else []
    if any(each.any(each.values.dominated) for each in views):
        causes.append("is dominated by a few replicates")
    return f" A hollow point {series(causes, word='or')}, and cannot rank methods." if causes else ""


def _caption(view: MeasureView, against: str) -> str:
    text = f"{view.name}{against}, with 95% Monte Carlo intervals.{view.target_text}{_hollow(view)}"
    if view.any(~np.isnan(view.bound)):
        text += (
            " A Cramér-Rao bound is for a method's own model, where that is true, and for unbiased estimates."
        )
    return text + (" An arrow marks a value off the scale." if view.any(view.beyond) else "")


def _points(
    panel: Axes,
    view: MeasureView,
    method: int,
    scenarios: Array,
    at: Array,
    shift: Transform,
    *,
    flat: bool = False,
    curved: bool = False,
    size: float = 4.2,
) -> None:
    """A method's values at the positions `at`, along x, or along y if the plot lies `flat`."""

    def draw(positions: Array, values: Array, **style: Any) -> None:
        if not np.isnan(values).all():
            panel.plot(*((values, positions) if flat else (positions, values)), transform=shift, **style)

    value, noted = view.value[scenarios, method], view.values.noted[scenarios, method]
    low, high = panel.get_xlim() if flat else panel.get_ylim()
    style = look(method) | {"linestyle": "", "markersize": size if len(at) < 16 or flat else size / 2}
    draw(at, view.bound[scenarios, method], **_BOUND, marker="|" if flat else "_")
    if not curved:
        draw(at, view.exact[scenarios, method], **_EXACT, marker="|" if flat else "_")
    ends = (end[scenarios, method] for end in view.ends)
    draw(segments(at, at), segments(*ends), color=colour(method), linewidth=0.9)
    draw(at, np.where(noted, np.nan, value), **style, label=view.contents.methods[method])
    draw(at, np.where(noted, value, np.nan), **style, markerfacecolor="white")
    draw(at, np.where(view.off[scenarios, method], value, np.nan), **_OFF)
    inset = 0.03 * (high - low)
    for beyond, edge, arrows in ((value < low, low + inset, "↓←"), (value > high, high - inset, "↑→")):
        arrow = style | {"marker": f"${arrows[flat]}$", "markersize": 8, "clip_on": False}
        draw(at, np.where(beyond, edge, np.nan), **arrow)


def _shifts(figure: Figure, panel: Axes, count: int, room: float, *, flat: bool = False) -> list[Transform]:
    """Methods stand side by side, within `room` inches, so that equal values do not hide each other."""
    offsets = (np.arange(count) - (count - 1) / 2) * min(0.11 if flat else 0.065, room / count)
    moves = [(0, -offset) if flat else (offset, 0) for offset in offsets]
    return [panel.transData + ScaledTranslation(x, y, figure.dpi_scale_trans) for x, y in moves]


@styled()
def dot_plot(view: MeasureView) -> Plot:
    """A row for each scenario, or for each method where there is one scenario."""
    contents, methods = view.contents, view.methods
    scenarios = np.concatenate(groups(contents.factors, len(contents.scenarios)))
    single = len(scenarios) == 1
    names, legend = contents.labels(scenarios, contents.factors, 70)
    names = [contents.methods[each] for each in methods] if single else names
    names = [literal(name, 40, 2) for name in names]
    pitch = 0.28 if single else max(0.32, 0.12 + 0.11 * len(methods))
    keys = method_keys(contents, [] if single else methods, linestyle="")
    keys += _keys(view, curved=False, dash="|")
    left = 0.35 + CHARACTER * max(len(line) for name in names for line in name.split("\n"))
    height = max(pitch * len(names), 0.6)
    figure, (panel,) = panels(
        [""], (view.label, ""), view.estimand, keys, height=height, left=left, right=0.3
    )
    panel.set(xlim=view.span(), ylim=(len(names) - 0.5, -0.5))
    panel.set_yticks(range(len(names)), names)
    if view.target is not None:
        panel.axvline(view.target, **TARGET)
    shifts = _shifts(figure, panel, len(methods), 0 if single else pitch, flat=True)
    for row, (method, shift) in enumerate(zip(methods, shifts, strict=True)):
        at = np.array([row]) if single else np.arange(len(scenarios))
        _points(panel, view, method, scenarios, at, shift, flat=True)
    return Plot(
        figure, _caption(view, "") + (f" The rows are {legend}." if legend else ""), view.alt("Dot plot")
    )


def _mark_size(panel: Axes, found: SampleSize, power: float, method: int, *, alone: bool) -> None:
    floor = panel.get_ylim()[0]
    panel.plot([found.size] * 2, [floor, power], ":", color=colour(method))
    if alone:
        panel.annotate(f"{found.rounded_up:,}", (found.size, floor), (3, 4), textcoords="offset points")


@styled()
def line_plot(view: MeasureView, along: Factor) -> Plot:
    """`along` runs across, and the other factors tell the panels apart."""
    contents, methods = view.contents, view.methods
    rest = others(contents.factors, along)
    members = view.lines(along)
    curves = [[view.curve(method, along, each[0]) for method in methods] for each in members]
    curved = any(len(x) for each in curves for x, _ in each)
    span = view.span(*(y for lines in curves for _, y in lines))
    (at, kind), names = positions(along, curved), level_names(along)
    crossed = len(rest) > 1 and len(members) == np.prod([len(each.levels) for each in rest])
    titles, legend = contents.labels((each[0] for each in members), rest, 40)
    figure, axes = panels(
        titles,
        (along.name + (" (log scale)" if kind == "log" else ""), view.label),
        view.estimand,
        method_keys(contents, methods) + _keys(view, curved=curved, dash="_"),
        columns=len(rest[-1].levels) if crossed and len(rest[-1].levels) <= 4 else 0,
        bottom=0.5 + (slant := 0 if along.numeric else 0.045 * max(map(len, names))),
        under=slant,
    )
    for panel, scenarios, lines in zip(axes, members, curves, strict=True):
        inches, x = panel.get_position().width * figure.get_figwidth(), at[along.codes[scenarios]]
        set_axis(panel, along, at, kind, inches)
        set_range(panel, view, span)
        # A curve must stay where it is, and its points on it, so there methods differ in size instead.
        shifts = _shifts(figure, panel, len(methods), 0 if curved else 0.45 * inches / len(at))
        sizes = tapering(len(methods), 3) if curved and len(methods) > 1 else [4.2] * len(methods)
        for method, shift, size, curve in zip(methods, shifts, sizes, lines, strict=True):
            if len(curve[0]):
                panel.plot(*curve, color=colour(method), linewidth=0.45 + size / 10)
            elif along.numeric:
                faint: Look = {"alpha": 0.3, "linestyle": "--"} if curved else {"alpha": 0.6}
                panel.plot(x, view.value[scenarios, method], color=colour(method), transform=shift, **faint)
            _points(panel, view, method, scenarios, x, shift, curved=bool(len(curve[0])), size=size)
        for each in view.crossings(along):
            if each.scenario in scenarios:
                _mark_size(panel, each.found, view.target or 0, each.method, alone=len(methods) == 1)
    caption = _caption(view, f", against {along.name}") + (f" The panels are {legend}." if legend else "")
    if view.crossings(along):
        caption += " A dotted line marks the size needed, on a curve that bends between the points."
    if tied := [each.name for each in contents.factors if each not in (along, *rest)]:
        caption += f" Along with {along.name}, {series(tied)} {'change' if tied[1:] else 'changes'} too."
    return Plot(figure, caption, view.alt(f"Line chart against {along.name}"))


@styled()
def factors_plot(view: MeasureView, factors: Sequence[Factor]) -> Plot:
    """A panel for each factor, with the mean over the other factors. It suits a grid of any size."""
    contents, methods = view.contents, view.methods
    slanted = [name for each in factors if not each.numeric for name in level_names(each)]
    longest = max(map(len, slanted), default=0)
    figure, axes = panels(
        [factor.name for factor in factors],
        ("", view.label),
        view.estimand,
        method_keys(contents, methods),
        columns=3 if len(factors) > 4 else 0,
        height=2.2 if len(factors) < 4 else 1.6,
        bottom=0.35 + 0.045 * longest,
        under=0.045 * longest,
    )
    for panel, factor in zip(axes, factors, strict=True):
        inches, (at, kind) = panel.get_position().width * figure.get_figwidth(), positions(factor)
        set_axis(panel, factor, at, kind, inches)
        set_range(panel, view, view.span())
        shifts = _shifts(figure, panel, len(methods), 0.6 * inches / len(at))
        for method, shift in zip(methods, shifts, strict=True):
            style: Look = look(method) | {"transform": shift}
            value = view.value[:, method]
            known = np.isfinite(value)
            sums, counts = (np.bincount(factor.codes[known], each, len(at)) for each in (value[known], None))
            panel.plot(
                at[factor.codes], value, **style, linestyle="", markersize=2, markeredgewidth=0, alpha=0.4
            )
            panel.plot(at, sums / counts, **style, label=contents.methods[method])
    caption = f"{view.name} against each factor. A line joins the means over the other factors, and a small "
    caption += f"point is one scenario.{view.target_text}"
    if view.any(view.values.noted):
        caption += " Some of the values use finite estimates only, or are dominated by a few."
    if view.any(view.beyond):
        caption += " Some are infinite or off the scale."
    return Plot(figure, caption, view.alt("Line charts by factor"))


@styled()
def standard_error_plot(contents: Contents, estimand: str, methods: Sequence[int]) -> Plot:
    """The model SE against the empirical SE, with a point for each scenario."""
    empirical, model = (
        MeasureView(contents, estimand, name, methods) for name in ("empirical_se", "model_se")
    )
    keys = method_keys(contents, methods, linestyle="")
    figure, (panel,) = panels([""], (empirical.label, model.label), estimand, keys, height=3.1, right=1.0)
    span = limits(np.array([*empirical.span(bound=False), *model.span()]), margin=0)
    panel.set(xlim=span, ylim=span)
    panel.plot(span, span, **TARGET)
    few = len(contents.scenarios) <= MOST_ROWS
    for method, size in zip(methods, tapering(len(methods), 3 if few else 1.6), strict=True):
        x, y, own = empirical.value[:, method], model.value[:, method], colour(method)
        across, upward = (segments(*(end[:, method] for end in each.ends)) for each in (empirical, model))
        if few:
            panel.plot(np.r_[across, segments(x, x)], np.r_[segments(y, y), upward], color=own, linewidth=0.8)
        noted = (empirical.values.noted | model.values.noted)[:, method]
        for where, face in ((~noted, own), (noted, "white")):
            panel.plot(
                x[where], y[where], **look(method), linestyle="", markerfacecolor=face, markersize=size
            )
    caption = (
        f"{model.name} against the empirical SE, with a point for each scenario. Above the dashed line a "
        "method overstates its uncertainty, and below the line it understates it."
    )
    caption += _hollow(empirical, model)
    return Plot(figure, caption, f"{model.alt('Scatter plot')} {empirical.alt('Across')}")
