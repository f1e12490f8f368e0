"""The figure of `fit --plot`: each estimand's likelihoods, on one axis, beside their logarithms."""

import math
import os
from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simstudy.arrays import Array
from simstudy.inference.curve import LikelihoodCurve
from simstudy.numerics.rounding import from_log, rounded
from simstudy.report.plots.canvas import GREY, Sheet, image, styled
from simstudy.report.plots.scales import colour
from simstudy.report.words import nominal
from simstudy.report.write import check_format

_SEARCH_MARKS = ("s", "+", "x")


def draw_curves(curves: Sequence[LikelihoodCurve], path: str | os.PathLike[str] | None = None) -> Figure:
    methods = list(dict.fromkeys(curve.method for curve in curves))
    estimands: dict[str, list[LikelihoodCurve]] = {}
    for curve in curves:
        estimands.setdefault(curve.estimand, []).append(curve)
    heights = [max(3.3, 1.2 * len(group)) for group in estimands.values()]
    with styled(), matplotlib.rc_context({"text.parse_math": False}):
        figure = Sheet(figsize=(11.5, sum(heights)), layout="constrained")
        rows = figure.subplots(len(estimands), 2, squeeze=False, height_ratios=heights)
        for (estimand, group), (left, right) in zip(estimands.items(), rows, strict=True):
            depth = max(map(_depth, group))
            for curve in group:
                own = colour(methods.index(curve.method))
                inks = (own,) * 4 if group[1:] else (colour(0), colour(1), colour(2), GREY)
                for axes in (left, right):
                    _panel(axes, curve, inks, depth, group, logarithm=axes is right)
            title = estimand if group[1:] else f"{group[0].method}: {estimand}"
            left.set_title(title, loc="left", fontweight="bold")
            right.legend(loc="upper left", bbox_to_anchor=(1.02, 1), frameon=False)
    if path is not None:
        check_format(file := Path(path))
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(image(figure, file.suffix[1:].lower()))
    return figure


def _depth(curve: LikelihoodCurve) -> float:
    """How far below its maximum the log-likelihood is shown."""
    tested = curve.peak - curve.at[1] if curve.at and math.isfinite(curve.at[1]) else 0
    return max(5.5, 1.5 * (curve.peak - curve.cutoff), 1.1 * tested)


def _panel(
    axes: Axes,
    curve: LikelihoodCurve,
    inks: Sequence[str],
    depth: float,
    group: Sequence[LikelihoodCurve],
    *,
    logarithm: bool,
) -> None:
    """`group` are the curves that share the axes."""
    own, approximate, tested, grey = inks
    # Likelihoods of two models have no common scale, and one of many rows is too small to put on an axis.
    base = curve.peak if group[1:] or (abs(curve.peak) >= 9 and not logarithm) else 0

    def height(loglik: Array | float) -> Array:
        return np.asarray(loglik - base if logarithm else np.exp(loglik - base))

    values, top = curve.values, float(height(curve.peak))
    floor = top - depth if logarithm else 0.0
    label = f"{curve.kind} of {curve.method}" if group[1:] else curve.kind
    axes.plot(values, height(curve.loglik), color=own, linewidth=2, label=label)
    if 0 < curve.se < math.inf:
        # It runs on past the parameter's limits, as a Wald interval does.
        steps = np.linspace(-3.2, 3.2, 101)
        quadratic = curve.peak - 0.5 * steps**2
        label = f"quadratic approximation, SE {curve.se:.3g}"
        axes.plot(
            curve.estimate + curve.se * steps,
            height(quadratic),
            "--",
            color=approximate,
            linewidth=1.3,
            label=label,
        )
    if math.isfinite(curve.estimate):
        axes.vlines(curve.estimate, floor, top, color=own, linewidth=0.8)
    label = f"maximum at {rounded(curve.estimate, curve.se)}: L = {from_log(curve.peak)}"
    axes.plot(curve.estimate, top, "o", color=own, label=label)
    percent = nominal(curve.level)
    low, high = curve.interval
    label = f"{percent} likelihood interval: {curve.between(low, high)}"
    axes.axvspan(max(low, values[0]), min(high, values[-1]), color=own, alpha=0.1, linewidth=0, label=label)
    axes.axhline(float(height(curve.cutoff)), color=grey, linewidth=0.7, linestyle=":")
    kind, low, high = curve.reported
    if kind != "profile" and math.isfinite(high - low):
        bar = [floor + 0.04 * (top - floor) * (1 + [each is curve for each in group].index(True))] * 2
        label = f"{percent} {kind} interval: {curve.between(low, high)}"
        axes.plot([low, high], bar, "|-", color=grey, label=label)
    if curve.at:
        value, loglik = curve.at
        axes.vlines(value, floor, max(float(height(loglik)), floor), color=tested, linewidth=0.8)
        label = f"at {value:g}: L = {from_log(loglik)}, ratio {from_log(loglik - curve.peak, 2)}"
        axes.plot(value, height(loglik), "D", color=tested, label=label)
    for search, mark in zip(curve.searches, _SEARCH_MARKS, strict=False):
        label = f"{search.name}: {rounded(search.value, curve.se / 1000)}"
        axes.plot(
            search.value, top, mark, color="black", fillstyle="none", markersize=11, mew=0.8, label=label
        )
    axes.set_ylim(floor, top + 0.07 * (top - floor))
    axes.set_xlabel(curve.estimand)
    name = "likelihood" if group[1:] else curve.kind
    if logarithm:
        axes.set_ylabel(name.replace("likelihood", "log-likelihood") + (" − maximum" if base else ""))
    else:
        axes.set_ylabel(name + (" / maximum" if base else ""))
    axes.ticklabel_format(useOffset=False)
    axes.locator_params(axis="x", nbins=6)
