"""A measure over a grid too large for panels, and the choice of plot that suits a design."""

import numpy as np
from matplotlib.colors import Normalize

from simstudy.errors import InputError
from simstudy.report.factors import Factor, groups, level_labels, others, spaced
from simstudy.report.plots.canvas import (
    CHARACTER,
    GREY,
    INK,
    TARGET,
    Plot,
    Ticks,
    literal,
    locator,
    panels,
    styled,
    tapering,
)
from simstudy.report.plots.measure_view import MeasureView
from simstudy.report.plots.measures import MOST_ROWS, dot_plot, factors_plot, line_plot, method_keys
from simstudy.report.plots.scales import colour
from simstudy.report.sample_sizes import size_factor
from simstudy.report.words import SIZE, is_rate, scale, series

KINDS = ("lines", "dots", "factors", "nested_loop", "heat_map")
_RUNG = 0.42  # inches for each factor under a nested-loop plot
_FEW_PANELS, _MOST_PANELS = 9, 16
_MOST_DOTS = 54  # more would be taller than a page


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
    chosen = along or _effect(view) or view.contents.along
    if chosen is None:
        return None, "dots"
    count, panel_count = len(chosen.codes), len(view.lines(chosen))
    few = count <= MOST_ROWS and count * len(view.methods) <= _MOST_DOTS
    if few and not along and (count < 1.5 * panel_count or not chosen.numeric):
        return chosen, "dots"
    return chosen, "lines" if panel_count <= (_MOST_PANELS if along else _FEW_PANELS) else "factors"


def _effect(view: MeasureView) -> Factor | None:
    """A rejection rate runs along the factor that makes the hypothesis true or false."""
    null = view.contents.summary(view.estimand, SIZE).present.any(axis=1)
    for factor in view.contents.factors if view.kind == "rejection" and null.any() else ():
        if factor.numeric and not set(factor.codes[null]) & set(factor.codes[~null]):
            return factor
    return None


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
    panel.set(xlim=(0, len(order)), ylim=view.span(), xticks=[])
    steps = np.r_[order, order[-1]]
    if view.target is not None:
        panel.axhline(view.target, **TARGET)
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
    names, across = (
        [literal(names[row], 30) for row in down],
        [literal(each, 10) for each in level_labels(along)],
    )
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
