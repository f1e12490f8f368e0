"""The look of every figure: its colours, its fonts and its grid of panels.

Layouts are fixed, in inches, because measuring text is most of what a figure costs to draw.
"""

import io
import math
import re
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.lines import Line2D
from matplotlib.ticker import Formatter, MaxNLocator

from simstudy.arrays import Array
from simstudy.report.plots.scales import colour
from simstudy.report.words import shortened, typeset

_MARKERS = "osD^vPX<>p*hd"  # which tell methods apart in grey
INK, GREY = "#1d2329", "#6b7480"
DPI = 180
CHARACTER = 0.072  # inches, a little above the average
_LINE = 0.17
_FOR_CJK = ("Noto Sans CJK SC", "Microsoft YaHei", "PingFang SC", "Malgun Gothic", "Arial Unicode MS")
_STYLE: dict[Any, Any] = {
    "font.family": ["DejaVu Sans", *sorted({font.name for font in fontManager.ttflist} & set(_FOR_CJK))],
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.titley": 1.0,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "text.color": INK,
    "lines.linewidth": 1.1,
    "lines.markersize": 4.2,
    "pdf.fonttype": 42,  # journals refuse Type 3
    "svg.hashsalt": "simstudy",
    **{f"{axis}tick.{key}": value for axis in "xy" for key, value in [("color", GREY), ("labelcolor", INK)]},
    **{f"{axis}tick.labelsize": 8.5 for axis in "xy"},
}
_DEFAULTS: dict[Any, Any] = {
    key: value for key, value in mpl.rcParamsDefault.items() if not key.startswith("backend")
}
_UNDATED: dict[str, dict[str, Any]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


Look = dict[str, Any]  # keywords for a line
Key = tuple[str, Look]  # an entry of a legend


def look(method: int) -> Look:
    """A method's colour and marker."""
    return {"color": colour(method), "marker": _MARKERS[method % len(_MARKERS)]}


def tapering(count: int, least: float) -> list[float]:
    """Sizes that shrink as methods are drawn, so that those with equal values can all be seen."""
    return [least * 2.4 ** (step / max(count - 1, 1)) for step in reversed(range(count))]


@contextmanager
def styled() -> Iterator[None]:
    """Our own settings, whatever the user's matplotlibrc says."""
    with mpl.rc_context(_DEFAULTS | _STYLE), warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


@styled()
def image(figure: Figure, kind: str = "png") -> bytes:
    sink = io.BytesIO()
    figure.savefig(sink, format=kind, dpi=DPI, metadata=_UNDATED.get(kind))
    return sink.getvalue()


class Sheet(Figure):
    """A figure that a notebook shows without pyplot."""

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return image(self), {"width": round(100 * self.get_figwidth())}


@dataclass(frozen=True)
class Plot:
    """`caption` says how to read the figure, and `alt` what it shows, for those who cannot see it."""

    figure: Figure
    caption: str
    alt: str


def literal(text: str, width: int = 40, lines: int = 1) -> str:
    """A user's text, cut to fit, with no `$` read as mathematics."""
    if lines == 1:
        text = shortened(" ".join(text.split()), width)
    else:
        text = " ".join(shortened(word, width) for word in text.split())
        # A break falls between settings rather than within one.
        whole = [
            each.replace(" ", "\0") if len(each) <= width else each for each in re.split("(?<=,) ", text)
        ]
        rows = textwrap.wrap(" ".join(whole), width, break_on_hyphens=False)
        rows[lines - 1 :] = [shortened(" ".join(rows[lines - 1 :]), width)]
        text = "\n".join(rows).replace("\0", " ").strip()
    return text.replace("$", r"\$")


def tick_texts(values: Sequence[float]) -> list[str]:
    """All plain, or all with one power of ten if they are very large or small."""
    texts = [f"{value + 0.0:.10g}" for value in values]
    exponent = int(f"{max(map(abs, values), default=0):.9e}".partition("e")[2])
    if exponent >= 5 or "e" in "".join(texts):
        texts = [f"{value / 10.0**exponent:.10g}e{exponent}" if value else "0" for value in values]
    return [typeset(text) for text in texts]


class Ticks(Formatter):
    def __call__(self, x: float, pos: int | None = None) -> str:
        return tick_texts([x])[0]

    def format_ticks(self, values: list[float]) -> list[str]:
        low, high = sorted(self.axis.get_view_interval()) if self.axis else (-np.inf, np.inf)
        slack = 1e-9 * (high - low)
        shown = [value for value in values if low - slack <= value <= high + slack]
        texts = dict(zip(shown, tick_texts(shown), strict=True))
        return [texts.get(value, "") for value in values]


def locator(most: int = 4) -> MaxNLocator:
    return MaxNLocator(most, steps=[1, 2, 5, 10], min_n_ticks=3)


def panels(
    titles: Sequence[str],
    labels: tuple[str, str],
    heading: str,
    legend: Sequence[Key] = (),
    *,
    columns: int = 0,
    height: float = 0,
    left: float = 0.85,
    gap: float = 0.2,
    bottom: float = 0.5,
    under: float = 0,
    right: float = 0.15,
    wide: bool = False,
) -> tuple[Figure, list[Axes]]:
    """A figure with a panel for each title. `labels` are those of the x and the y axis, which all share.

    `under` is further room below each row of panels, for slanted labels.
    """
    count = len(titles)
    columns = columns or (count if count < 4 else 2 if count == 4 else 3 if count in (5, 6, 9) else 4)
    rows, width = math.ceil(count / columns), 7.2 if wide or count > 1 or left > 1.6 else 5.4
    each = (width - left - right - gap * (columns - 1)) / columns
    height = height or (2.2 if count == 1 else 1.85 if rows == 1 else 1.35)
    titles = [literal(title, int(each / CHARACTER), 3) for title in titles]
    above = max(title.count("\n") + bool(title) for title in titles) * _LINE + 0.08
    names = [literal(text, 28) for text, _ in legend]
    lengths = sorted((len(name) * CHARACTER + 0.5 for name in names), reverse=True)
    across = max(int((np.cumsum(lengths) < width - 0.1).sum()), 1)
    top = 0.32 + math.ceil(len(names) / across) * (_LINE + 0.03)
    step = above + height + 0.25 + under
    tall = top + rows * step - 0.25 - under + bottom
    figure = Sheet((width, tall))
    FigureCanvasAgg(figure)
    axes = []
    for index, title in enumerate(titles):
        row, column = divmod(index, columns)
        x, y = left + column * (each + gap), bottom + (rows - 1 - row) * step
        panel = figure.add_axes((x / width, y / tall, each / width, height / tall))
        panel.set_title(title, pad=5)
        for axis in (panel.xaxis, panel.yaxis):
            axis.set_major_locator(locator(4 if each > 1.7 or axis is panel.yaxis else 3))
            axis.set_major_formatter(Ticks())
            axis.set_label_coords(0, 0)
        if column:
            panel.tick_params(labelleft=False)
        axes.append(panel)
    figure.text(0.08 / width, 1 - 0.08 / tall, literal(heading, int(width / 0.085)), va="top", weight="bold")
    figure.supxlabel(literal(labels[0], 70), x=(left + width - right) / 2 / width, y=0.06 / tall, size=9)
    middle = (bottom + tall - top - above) / 2 / tall
    figure.supylabel(literal(labels[1]), x=0.08 / width, y=middle, size=9)
    if legend:
        handles = [Line2D([], [], **style) for _, style in legend]
        box = figure.legend(
            handles,
            ["-"] * len(handles),  # a label that starts with _ would be left out
            loc="upper left",
            bbox_to_anchor=(0.04 / width, 1 - 0.25 / tall),
            ncols=across,
            frameon=False,
            borderaxespad=0,
            columnspacing=1.2,
            handlelength=1.6,
            handletextpad=0.5,
        )
        for text, name in zip(box.get_texts(), names, strict=True):
            text.set_text(name)
    return figure, axes


def segments(start: Array, end: Array) -> Array:
    """One coordinate of many separate strokes, as one line with gaps, which draws much faster."""
    return np.column_stack([start, end, np.full(len(start), np.nan)]).ravel()


TARGET: Look = {"color": GREY, "linestyle": (0, (4, 3)), "linewidth": 0.9}
