"""A measure over a grid too large for panels, and the choice of plot that suits a design."""

import numpy as np
from matplotlib.colors import Normalize

from simstudy.errors import InputError
from simstudy.measures.performance import RATES
from simstudy.report.design import Factor, groups, level_labels, others, spaced
from simstudy.report.plots.canvas import (
    CHARACTER,
    GREY,
    INK,
    TARGET,
    Plot,
    Ticks,
    colour,
    literal,
    locator,
    panels,
    styled,
    tapering,
)
from simstudy.report.plots.measures import MOST_PANELS, MOST_ROWS, dot_plot, line_plot, method_keys
from simstudy.report.plots.shown import Shown
from simstudy.report.words import series

KINDS = ("lines", "dots", "nested_loop", "heat_map")
_RUNG = 0.42  # inches for each factor under a nested-loop plot


def measure_plot(shown: Shown, along: Factor | None = None, kind: str | None = None) -> Plot:
    """The plot of that kind, or of the kind that suits the design."""
    chosen = along or _along(shown)
    if chosen is None:
        if kind not in (None, "dots"):
            raise InputError(f"a plot of kind {kind} needs a factor that varies")
        return dot_plot(shown)
    match kind or _kind(shown, chosen, asked=along is not None):
        case "lines":
            return line_plot(shown, chosen)
        case "dots":
            return dot_plot(shown)
        case "heat_map":
            return heat_map(shown, chosen)
    return nested_loop(shown)


def _along(shown: Shown) -> Factor | None:
    """A power curve runs along the factor that makes the hypothesis true or false."""
    contents = shown.contents
    if shown.measure == "rejection":
        null = contents.hypotheses(shown.estimand).null
        for factor in contents.factors:
            if (
                factor.numeric
                and not set(factor.codes[null]) & set(factor.codes[~null])
                and 0 < null.mean() < 1
            ):
                return factor
    return contents.along


def _kind(shown: Shown, along: Factor, *, asked: bool) -> str:
    count = len(along.codes)
    rest = others(shown.contents.factors, along)
    lines = len(groups(rest, count))
    few = count <= MOST_ROWS and count * len(shown.methods) <= 72
    sparse = count < 1.5 * lines
    if few and not asked and (sparse or not along.numeric):
        return "dots"
    if lines <= MOST_PANELS:
        return "lines"
    return "heat_map" if len(rest) == 1 and not sparse else "nested_loop"


def _left_out(shown: Shown) -> str:
    if not shown.any(shown.values.noted):
        return ""
    return " Crosses mark moments that use finite estimates only, or that a few replicates dominate."


def _influence(shown: Shown, factor: Factor) -> float:
    """The sum of squares between a factor's levels. With the largest outermost, the plot zigzags least."""
    value = shown.value[:, shown.methods]
    known = np.isfinite(value)
    parts = [
        (np.where(known, value, 0)[each].sum(0), known[each].sum(0)) for each in groups([factor], len(value))
    ]
    return float(sum(np.nansum(total**2 / count) for total, count in parts))


@styled()
def nested_loop(shown: Shown) -> Plot:
    """Every scenario in a row, sorted by the factors, whose levels are drawn as steps underneath."""
    contents = shown.contents
    factors = sorted(contents.factors, key=lambda each: -_influence(shown, each))
    order = np.concatenate(groups(factors, len(contents.scenarios)))
    x, below = np.arange(len(order) + 1), _RUNG * len(factors)
    keys = method_keys(contents, shown.methods, marker="")
    keys += [("exact", {"color": INK, "linewidth": 0.5})] * shown.any(~np.isnan(shown.exact))
    labels = f"{len(order):,} scenarios", shown.label
    figure, (panel,) = panels([""], labels, shown.estimand, keys, height=2.5, bottom=0.35 + below, wide=True)
    panel.set(xlim=(0, len(order)), ylim=shown.span(), xticks=[])
    steps = np.r_[order, order[-1]]
    if shown.target is not None:
        panel.axhline(shown.target, **TARGET)
    for method, width in zip(shown.methods, tapering(len(shown.methods), 0.7), strict=True):
        own, value = colour(method), shown.value[steps, method]
        low, high = (end[steps, method] for end in shown.ends)
        panel.fill_between(x, low, high, step="post", color=own, alpha=0.2, linewidth=0)
        panel.step(x, value, where="post", color=own, linewidth=width, label=contents.methods[method])
        panel.step(x, shown.exact[steps, method], where="post", color=INK, linewidth=0.5)
        noted = np.flatnonzero(shown.values.noted[order, method])
        panel.plot(noted + 0.5, value[noted], "x", color=own, markersize=3)
    box, tall = panel.get_position(), figure.get_figheight()
    ladder = figure.add_axes((box.x0, 0.3 / tall, box.width, below / tall), xlim=(0, len(order)))
    ladder.set_ylim(len(factors), 0)
    ladder.set_axis_off()
    for row, factor in enumerate(factors):
        heights = row + 0.95 - 0.42 * factor.codes[steps] / (len(factor.levels) - 1)
        ladder.step(x, heights, where="post", color=GREY, linewidth=0.7)
        ladder.text(0, row + 0.38, literal(f"{factor.name}: {', '.join(level_labels(factor))}", 90), size=8)
    caption = (
        f"{shown.name} in every scenario, with 95% Monte Carlo bands. The grey steps give each factor's "
        f"level, from the first listed at the bottom to the last at the top.{shown.target_text}"
    )
    return Plot(figure, caption + _left_out(shown), shown.alt("Nested-loop plot"))


@styled()
def heat_map(shown: Shown, along: Factor) -> Plot:
    """A panel for each method, with `along` across and the other factors down."""
    contents = shown.contents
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
        [contents.methods[method] for method in shown.methods],
        (along.name, rest[0].name if len(rest) == 1 else ""),
        f"{shown.estimand}: {shown.label}",
        height=2.2 if len(shown.methods) < 4 else 1.6,
        left=0.5 + CHARACTER * max(map(len, names)),
        right=1.0,
    )
    low, high = shown.span()
    centred = shown.target is not None and shown.measure != "rejection"
    if centred and shown.target is not None:
        reach = max(shown.target - low, high - shown.target)
        if shown.measure in RATES:  # or one dreadful scenario would leave all the others white
            reach = min(reach, 3 * min(shown.target, 100 - shown.target))
        colours, scale = "PuOr_r", Normalize(shown.target - reach, shown.target + reach)
    else:
        colours, scale = "viridis", Normalize(low, high)
    for panel, method in zip(axes, shown.methods, strict=True):
        cells = np.full((len(members), len(along.levels)), np.nan)
        cells[rows, along.codes] = shown.value[:, method]
        drawn = panel.imshow(cells, colours, scale, aspect="auto", origin="lower", interpolation="nearest")
        noted = shown.values.noted[:, method]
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
    bar.set_ylim(*np.clip([lowest, highest], *((0, 100) if shown.measure in RATES else (-np.inf, np.inf))))
    caption = f"{shown.name} by {series([along.name, *(each.name for each in rest)])}."
    caption += f" White is {shown.target:g}{'%' * ('%' in shown.label)}." if centred else ""
    caption += " Values beyond the scale have the colour of its end." * shown.any(
        (shown.value < lowest) | (shown.value > highest)
    )
    return Plot(figure, caption + _left_out(shown), shown.alt("Heat map"))
