"""Plots of the replicates themselves: their distribution, their intervals and their standard errors."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from matplotlib.axes import Axes
from scipy import special

from simstudy.arrays import Array
from simstudy.measures.terms import succeeded
from simstudy.report.plots.canvas import (
    GREY,
    INK,
    TARGET,
    Key,
    Look,
    Plot,
    look,
    panels,
    segments,
    styled,
    tapering,
)
from simstudy.report.plots.estimates import Estimates
from simstudy.report.plots.measures import method_keys
from simstudy.report.plots.scales import colour, limits
from simstudy.report.plots.shapes import Histograms, body, centre, estimates, zips
from simstudy.report.words import amount, nominal, series

MOST_OVERLAID = 4
_POINTS = 1500
_TRUTH: Look = {"color": INK, "linewidth": 0.9}
_DOTS: Look = {"marker": "o", "linestyle": "", "markersize": 2.2, "markeredgewidth": 0, "alpha": 0.45}


def _axis_label(relative: bool, what: str = "Estimate") -> str:
    return f"{what} − truth" if relative else what


def _layout(
    stored: Estimates, scenarios: Sequence[int]
) -> tuple[list[tuple[int, list[int]]], list[str], str]:
    """Each panel's scenario and methods, the titles, and the heading. One scenario has a panel a method."""
    found = {scenario: list(stored.rows(scenario, "estimate")) for scenario in scenarios}
    if not any(found.values()):
        raise stored.refuse("finite estimates", scenarios)
    if len(scenarios) > 1:
        contents = stored.contents
        varied = [each for each in contents.factors if len(set(each.codes[list(scenarios)])) > 1]
        held = contents.label(scenarios[0], [each for each in contents.factors if each not in varied])
        titles = [contents.label(each, varied) for each in scenarios]
        return list(found.items()), titles, ": ".join(filter(None, [stored.estimand, held]))
    methods = found[scenarios[0]]
    return [(scenarios[0], [each]) for each in methods], stored.names(methods), stored.heading(scenarios[0])


def _histogram(panel: Axes, shape: Histograms, methods: Sequence[int], span: tuple[float, float]) -> None:
    for method, width in zip(methods, tapering(len(methods), 0.8), strict=True):
        if method in shape.heights:
            x = np.repeat(shape.edges[method], 2)
            y = np.r_[0, np.repeat(shape.heights[method], 2), 0]
            panel.fill(x, y, color=colour(method), alpha=0.22 / len(methods), linewidth=0)
            panel.plot(x, y, color=colour(method), linewidth=width, solid_joinstyle="miter")
        if method in shape.normals:
            panel.plot(shape.grid, shape.normals[method], **{**TARGET, "color": colour(method)})
    panel.plot([shape.truth] * 2, [0, shape.top], **_TRUTH)
    panel.set(xlim=span, ylim=(0, shape.top), yticks=[])
    panel.spines["left"].set_visible(False)


@styled()
def distribution_plot(stored: Estimates, scenarios: Sequence[int], *, standard: bool = False) -> Plot:
    """All the panels share their axis, so that a distribution is seen to narrow."""
    estimand, (cells, titles, heading) = stored.estimand, _layout(stored, scenarios)
    shapes = {each: stored.histograms(each, standard=standard) for each in scenarios}
    if not (drawn := sorted({method for shape in shapes.values() for method in shape.heights})):
        raise stored.refuse("estimates with an SE and a true value", scenarios)
    known = any(np.isfinite(shape.truth) for shape in shapes.values())
    keys: list[Key] = method_keys(stored.contents, drawn if len(scenarios) > 1 else [], marker="")
    keys += [("standard normal" if standard else "normal approximation", TARGET)]
    if known and not standard:
        keys.append(("truth", _TRUTH))
    label = _axis_label(any(shape.relative for shape in shapes.values()))
    figure, axes = panels(
        titles,
        ("(Estimate − truth)/SE" if standard else label, "Density"),
        heading,
        keys,
        columns=len(cells) * (len(cells) <= 6),
        left=0.4,
        gap=0.15,
        height=1.4,
    )
    span = limits(*(shape.grid for shape in shapes.values() if shape.heights), margin=0.03)
    for panel, (scenario, methods) in zip(axes, cells, strict=True):
        _histogram(panel, shapes[scenario], methods, span)
    what = "Distributions of (estimate − truth)/SE" if standard else "Sampling distributions"
    caption = f"{what} for {estimand}{stored.at(scenarios)}"
    caption += ", on one axis. Each panel's heights are scaled to fill it. "
    caption += (
        "A Wald interval or test takes them to be the standard normal, which is the dashed curve."
        if standard
        else f"A dashed curve is a method's normal approximation. It is centred on the "
        f"{'truth' if known else 'mean'}, and its spread is the model SE, or else the empirical SE."
    )
    caption += " Far tails and infinite values are not drawn."
    return Plot(figure, caption, f"Histograms. {what} for {estimand} by {series(stored.names(drawn))}.")


@styled()
def qq_plot(stored: Estimates, scenarios: Sequence[int]) -> Plot:
    cells, titles, heading = _layout(stored, scenarios)
    drawn = sorted({method for _, methods in cells for method in methods})
    keys = method_keys(stored.contents, drawn if len(scenarios) > 1 else [], linestyle="")
    figure, axes = panels(titles, ("Normal quantile", "Standardised estimate"), heading, keys, left=0.6)
    heights = [np.array([-3.0, 3.0])]
    for panel, (scenario, methods) in zip(axes, cells, strict=True):
        found = estimates(stored.rows(scenario, "estimate"))
        panel.plot([-4, 4], [-4, 4], **TARGET)
        for index, method in enumerate(methods):
            errors = np.sort(found[method][np.isfinite(found[method])])
            if len(errors) < 2:
                continue
            wanted = special.ndtr(np.linspace(-3, 3, 31) + 0.2 * index / len(methods))
            ranks = np.unique((wanted * len(errors)).astype(int))
            heights.append((errors[ranks] - errors.mean()) / errors.std())
            quantiles = special.ndtri((ranks + 0.5) / len(errors))
            panel.plot(quantiles, heights[-1], **look(method), linestyle="", markersize=2.2)
    for panel in axes:
        panel.set(xlim=(-3.5, 3.5), ylim=limits(*heights))
    where = stored.at(scenarios)
    caption = (
        f"Q-Q plots for {stored.estimand}{where}. The finite estimates are standardised by their own mean "
        "and spread. Normal estimates lie on the dashed line. A curve shows skew, and steps show that the "
        "estimate is discrete."
    )
    return Plot(figure, caption, f"Normal Q-Q plots of the estimates by {series(stored.names(drawn))}.")


@styled()
def zip_plot(stored: Estimates, scenario: int) -> Plot:
    contents, rows = stored.contents, stored.rows(scenario, "truth")
    shapes, span = zips(rows, 200)
    if not shapes:
        raise stored.refuse("intervals with a true value", [scenario])
    coverage, level = contents.summary(stored.estimand, "coverage"), contents.manifest.level
    rates = [
        amount("coverage", coverage.value[scenario, each], coverage.mcse[scenario, each]) for each in shapes
    ]
    titles = [f"{name} covers {rate}" for name, rate in zip(stored.names(list(shapes)), rates, strict=True)]
    truth, relative = centre(rows)
    keys = [
        ("covers (in colour)", {"color": GREY, "alpha": 0.5, "linewidth": 3}),
        ("misses", {"color": INK, "linewidth": 3}),
    ]
    labels = _axis_label(relative, "Interval"), "Centile"
    figure, axes = panels(
        titles, labels, stored.heading(scenario), keys, left=0.65, height=2.2 * (len(shapes) < 4)
    )
    for panel, (method, shape) in zip(axes, shapes.items(), strict=True):
        for where, style in (
            (~shape.misses, {"color": colour(method), "alpha": 0.55}),
            (shape.misses, {"color": INK}),
        ):
            x, y = segments(shape.lower[where], shape.upper[where]), shape.centile[where]
            panel.plot(x, segments(y, y), linewidth=0.8, solid_capstyle="butt", snap=False, **style)
        point = shape.misses & (shape.lower == shape.upper)
        panel.plot(shape.lower[point], shape.centile[point], ".", color=INK, markersize=2)
        panel.axvline(truth, **_TRUTH)
        panel.axhline(100 * level, **TARGET)
        panel.set(xlim=span, ylim=(0, 101), yticks=[0, 50, 100 * level] if level > 0.6 else [0, 50, 100])
    caption = (
        f"Zip plots for {stored.estimand}{stored.contents.at(scenario)}. The intervals are sorted by how "
        f"nearly they miss the truth, which is the vertical line. With {nominal(level)} coverage, the misses "
        "would begin at the dashed line."
    )
    return Plot(figure, caption, f"Zip plots of the intervals: {series(titles)}.")


def _range(arrays: Sequence[Array]) -> tuple[float, float]:
    return limits(np.array([body(each[np.isfinite(each)]) for each in arrays if np.isfinite(each).any()]))


@styled()
def se_plot(stored: Estimates, scenario: int) -> Plot:
    rows = {
        method: each.take(slice(_POINTS)) for method, each in stored.rows(scenario, "estimate", "se").items()
    }
    if not rows:
        raise stored.refuse("standard errors", [scenario])
    truth, relative = centre(rows)
    keys: list[Key] = [("empirical SE", TARGET), *([("truth", _TRUTH)] if np.isfinite(truth) else [])]
    figure, axes = panels(stored.names(rows), (_axis_label(relative), "SE"), stored.heading(scenario), keys)
    found = list(estimates(rows).values())
    empirical = stored.contents.summary(stored.estimand, "empirical_se")
    spread = np.where(empirical.dominated, np.nan, empirical.value)[scenario]
    across = _range([*found, np.array([truth])])
    upward = _range([*(each["se"] for each in rows.values()), *spread[list(rows), None]])
    for panel, (method, each), estimate in zip(axes, rows.items(), found, strict=True):
        panel.plot(estimate, each["se"], color=colour(method), **_DOTS)
        panel.plot(across, [spread[method]] * 2, **TARGET)
        panel.plot([truth] * 2, upward, **_TRUTH)
        panel.set(xlim=across, ylim=upward)
    caption = (
        f"Each replicate's SE against its estimate, for {stored.estimand}{stored.contents.at(scenario)}, in "
        f"up to {_POINTS:,} replicates. Where the SE moves with the estimate, a symmetric interval misses "
        "more often on one side."
    )
    return Plot(
        figure, caption, f"Scatter plots of the SE against the estimate for {series(stored.names(rows))}."
    )


@styled()
def agreement_plot(stored: Estimates, scenario: int) -> Plot:
    """Every pair of up to three methods, and otherwise each against the first."""
    methods = list(stored.rows(scenario, "estimate"))
    if len(methods) < 2:
        raise stored.refuse("two methods with estimates", [scenario])
    rows = {method: stored.all_rows(scenario)[method].take(slice(_POINTS)) for method in methods}
    pairs = (
        list(combinations(methods, 2)) if len(methods) <= 3 else [(methods[0], each) for each in methods[1:]]
    )
    found = {method: np.where(succeeded(each), each["estimate"], np.nan) for method, each in rows.items()}
    names = stored.contents.methods
    titles = [f"{names[up]} against {names[across]}" for across, up in pairs]
    labels = ("Estimate of the second method", "Estimate of the first")
    if len(pairs) == 1:
        titles, labels = [""], (names[pairs[0][0]], names[pairs[0][1]])
    figure, axes = panels(
        titles,
        labels,
        stored.heading(scenario),
        right=1.8 if len(pairs) == 1 else 0.15,
        height=2.6 * (len(pairs) == 1),
    )
    span = _range(list(found.values()))
    for panel, (across, up) in zip(axes, pairs, strict=True):
        _, left, right = np.intersect1d(rows[across]["replicate"], rows[up]["replicate"], return_indices=True)
        panel.plot(span, span, **TARGET)
        panel.plot(found[across][left], found[up][right], color=colour(up), **_DOTS)
        panel.set(xlim=span, ylim=span)
    caption = (
        f"Method against method for {stored.estimand}{stored.contents.at(scenario)}, on up to {_POINTS:,} "
        "of the same data sets. On the dashed line the two methods agree."
    )
    return Plot(
        figure,
        caption,
        f"Scatter plots of the estimates of {series(stored.names(methods))} against each other.",
    )
