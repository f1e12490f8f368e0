"""A measure over a grid too large for panels: the nested-loop plot, and the heat map."""

import numpy as np
from matplotlib.colors import Normalize

from simstudy.report.factors import Factor, groups, level_labels, others, spaced
from simstudy.report.plots.canvas import (
    CHARACTER,
    GREY,
    INK,
    Plot,
    Ticks,
    literal,
    locator,
    panels,
    styled,
    tapering,
)
from simstudy.report.plots.measure_view import MeasureView
from simstudy.report.plots.measures import (
    method_keys,
    set_range,
)
from simstudy.report.plots.scales import colour
from simstudy.report.words import is_rate, scale, series

_RUNG = 0.42  # inches for each factor under a nested-loop plot


def _left_out(view: MeasureView) -> str:
    if not view.any(view.values.noted):
        return ""
    return " Crosses mark moments that use finite estimates only, or that a few replicates dominate."


def _influence(view: MeasureView, factor: Factor) -> float:
    """The sum of squares between a factor's levels. With the largest outermost, the plot zigzags least."""
    value = view.value[:, view.methods]
    known = np.isfinite(value)
    parts = [
        (np.where(known, value, 0)[each].sum(0), known[each].sum(0)) for each in groups([factor], len(value))
    ]
    return float(sum(np.nansum(total**2 / count) for total, count in parts))


@styled()
def nested_loop(view: MeasureView) -> Plot:
    """Every scenario in a row, sorted by the factors, whose levels are drawn as steps underneath."""
    contents = view.contents
    factors = sorted(contents.factors, key=lambda each: -_influence(view, each))
    order = np.concatenate(groups(factors, len(contents.scenarios)))
    x, below = np.arange(len(order) + 1), _RUNG * len(factors)
    keys = method_keys(contents, view.methods, marker="")
    if view.any(~np.isnan(view.exact)):
        keys.append(("exact", {"color": INK, "linewidth": 0.5}))
    labels = f"{len(order):,} scenarios", view.label
    figure, (panel,) = panels([""], labels, view.estimand, keys, height=2.5, bottom=0.35 + below, wide=True)
    panel.set(xlim=(0, len(order)), xticks=[])
    set_range(panel, view, view.span())
    steps = np.r_[order, order[-1]]
    for method, width in zip(view.methods, tapering(len(view.methods), 0.7), strict=True):
        own, value = colour(method), view.value[steps, method]
        panel.step(x, value, where="post", color=own, linewidth=width, label=contents.methods[method])
        panel.step(x, view.exact[steps, method], where="post", color=INK, linewidth=0.5)
        noted = np.flatnonzero(view.values.noted[order, method])
        panel.plot(noted + 0.5, value[noted], "x", color=own, markersize=3)
    box, tall = panel.get_position(), figure.get_figheight()
    ladder = figure.add_axes((box.x0, 0.3 / tall, box.width, below / tall), xlim=(0, len(order)))
    ladder.set_ylim(len(factors), 0)
    ladder.set_axis_off()
    for row, factor in enumerate(factors):
        heights = row + 0.95 - 0.42 * factor.codes[steps] / (len(factor.levels) - 1)
        ladder.step(x, heights, where="post", color=GREY, linewidth=0.7)
        ladder.text(0, row + 0.38, literal(f"{factor.name}: {', '.join(level_labels(factor))}", 90), size=8)
    error = np.nanmedian(view.values.mcse[:, view.methods]) * scale(view.measure)
    caption = (
        f"{view.name} in every scenario. A typical Monte Carlo SE is {error:.2g}. The grey steps give each "
        f"factor's level, from the first listed at the bottom to the last at the top.{view.target_text}"
    )
    return Plot(figure, caption + _left_out(view), view.alt("Nested-loop plot"))


@styled()
def heat_map(view: MeasureView, along: Factor) -> Plot:
    """A panel for each method, with `along` across and the other factors down."""
    contents = view.contents
    rest = others(contents.factors, along)
    members = groups(rest, len(contents.scenarios))
    rows = np.empty(len(along.codes), int)
    for row, scenarios in enumerate(members):
        rows[scenarios] = row
    names = level_labels(rest[0]) if len(rest) == 1 else [contents.label(each[0], rest) for each in members]
    down = spaced(range(len(members)), 9)
    names = [literal(names[row], 30) for row in down]
    across = [literal(each, 10) for each in level_labels(along)]
    figure, axes = panels(
        [contents.methods[method] for method in view.methods],
        (along.name, rest[0].name if len(rest) == 1 else ""),
        f"{view.estimand}: {view.label}",
        height=2.2 if len(view.methods) < 4 else 1.6,
        left=0.5 + CHARACTER * max(map(len, names)),
        right=1.0,
    )
    low, high = view.span()
    centred = view.target is not None and view.kind != "rejection" and not view.is_planned
    if centred and view.target is not None:
        reach = max(view.target - low, high - view.target)
        if is_rate(view.measure):  # or one dreadful scenario would leave all the others white
            reach = min(reach, 3 * min(view.target, 100 - view.target))
        colours, norm = "PuOr_r", Normalize(view.target - reach, view.target + reach)
    else:
        colours, norm = "viridis", Normalize(low, high)
    for panel, method in zip(axes, view.methods, strict=True):
        cells = np.full((len(members), len(along.levels)), np.nan)
        cells[rows, along.codes] = view.value[:, method]
        drawn = panel.imshow(cells, colours, norm, aspect="auto", origin="lower", interpolation="nearest")
        noted = view.values.noted[:, method]
        panel.plot(along.codes[noted], rows[noted], "x", color=INK, markersize=3)
        room = panel.get_position().width * figure.get_figwidth() / CHARACTER / (max(map(len, across)) + 2)
        kept = list(range(0, len(across), -(-len(across) // max(int(room), 2))))
        panel.set_xticks(kept, [across[each] for each in kept])
        panel.set_yticks(down, names)
        panel.set_facecolor("#c9ced4")
    box, width = axes[0].get_position(), figure.get_figwidth()
    bar = figure.add_axes((1 - 0.85 / width, box.y0, 0.12 / width, box.height))
    figure.colorbar(drawn, bar, ticks=locator(5), format=Ticks())
    lowest, highest = drawn.get_clim()
    bar.set_ylim(*np.clip([lowest, highest], *((0, 100) if is_rate(view.measure) else (-np.inf, np.inf))))
    caption = f"{view.name} by {series([along.name, *(each.name for each in rest)])}."
    caption += f" White is {view.target:g}{'%' if '%' in view.label else ''}." if centred else ""
    if view.any((view.value < lowest) | (view.value > highest)):
        caption += " Values beyond the scale have the colour of its end."
    return Plot(figure, caption + _left_out(view), view.alt("Heat map"))
