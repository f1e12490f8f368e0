"""What the scenario picker shows: small SVG plots and every measure. The page's script only swaps them."""

from collections.abc import Mapping
from html import escape

import numpy as np

from simstudy.arrays import Array
from simstudy.measures.rows import Rows
from simstudy.report.contents import Contents
from simstudy.report.design import spaced
from simstudy.report.plots.canvas import colour, locator, tick_texts
from simstudy.report.plots.shapes import Histograms, Zip, centre, histograms, zips
from simstudy.report.tables import EVERY, measure_column, scenario_table
from simstudy.report.words import series

_MOST_CELLS = 3000  # of scenario, method and estimand; each costs about a millisecond and a kilobyte
_LEFT, _RIGHT, _HEIGHT = 16, 224, 100


def _across(values: Array | float, span: tuple[float, float]) -> Array:
    return np.asarray(np.interp(values, span, (_LEFT, _RIGHT))).round(1)


def _axis(span: tuple[float, float], truth: float) -> str:
    ticks = [tick for tick in locator().tick_values(*span) if span[0] <= tick <= span[1]]
    places = _across(np.array(ticks), span).tolist()
    labels = "".join(
        f'<text x="{x:g}" y="{_HEIGHT + 15}">{text}</text>'
        for x, text in zip(places, tick_texts(ticks), strict=True)
    )
    marks = "".join(f"M{x:g} {_HEIGHT}v4" for x in places)
    line = f'<path class="truth" d="M{_across(truth, span):g} 0V{_HEIGHT}"/>' if np.isfinite(truth) else ""
    return f'<path class="axis" d="M{_LEFT} {_HEIGHT}H{_RIGHT}{marks}"/>{labels}{line}'


def _svg(label: str, shapes: str) -> str:
    return f'<svg viewBox="0 0 240 {_HEIGHT + 20}" role="img" aria-label="{escape(label)}">{shapes}</svg>'


def _histogram(shape: Histograms, method: int) -> str:
    span, top = shape.span, shape.top

    def points(x: Array, density: Array) -> list[tuple[float, float]]:
        return list(
            zip(_across(x, span).tolist(), (_HEIGHT * (1 - density / top)).round(1).tolist(), strict=True)
        )

    bars = "".join(f"V{y:g}H{x:g}" for x, y in points(shape.edges[method][1:], shape.heights[method]))
    start = _across(shape.edges[method][0], span)
    curve = points(shape.grid, shape.normals[method]) if method in shape.normals else []
    normal = f'<polyline class="normal" points="{" ".join(f"{x:g},{y:g}" for x, y in curve)}"/>'
    return f'<path class="bars" d="M{start:g} {_HEIGHT}{bars}V{_HEIGHT}"/>{normal}'


def _zip(shape: Zip, span: tuple[float, float], level: float) -> str:
    y = (_HEIGHT * (1 - shape.centile / 100)).round(1)
    lines = np.column_stack([_across(shape.lower, span), y, _across(shape.upper, span)])
    paths = {
        kind: "".join("M{:g} {:g}H{:g}".format(*line) for line in lines[where].tolist())
        for kind, where in (("covers", ~shape.misses), ("misses", shape.misses))
    }
    paths["normal"] = f"M{_LEFT} {_HEIGHT * (1 - level):.1f}H{_RIGHT}"
    return "".join(f'<path class="{kind}" d="{path}"/>' for kind, path in paths.items())


def _cards(contents: Contents, scenario: int, estimand: str, rows: Mapping[int, Rows]) -> str:
    shape, (zipped, span) = histograms(contents, scenario, estimand, rows), zips(rows, 50)
    axes = _axis(shape.span, shape.truth), _axis(span, centre(rows)[0])
    cards = []
    for method in rows:
        name, plots = contents.methods[method], {}
        if method in shape.heights:
            plots["estimates"] = _svg(
                f"Histogram of the estimates of {name}", _histogram(shape, method) + axes[0]
            )
        if method in zipped:
            drawn = _zip(zipped[method], span, contents.manifest.level)
            plots["intervals"] = _svg(f"Zip plot of the intervals of {name}", drawn + axes[1])
        if plots:
            caption = f"<b>{escape(name)}</b>: {series(list(plots))}{', less the truth' * shape.relative}"
            cards.append(
                f'<figure style="--own:{colour(method)}"><figcaption>{caption}</figcaption>'
                f"{''.join(plots.values())}</figure>"
            )
    return f'<div class="cards">{"".join(cards)}</div>' if cards else ""


class Picker:
    """`listed` are the scenarios that it offers."""

    def __init__(self, contents: Contents) -> None:
        self._contents = contents
        self._columns = {
            estimand: {name: measure_column(contents, estimand, name) for name in EVERY}
            for estimand in contents.estimands
        }
        cells = sum(len(contents.methods_with(estimand)) for estimand in contents.estimands)
        self.listed = set(spaced(range(len(contents.scenarios)), max(_MOST_CELLS // cells, 1)))

    def view(self, scenario: int, rows: Mapping[str, Mapping[int, Rows]]) -> str:
        """The HTML for a scenario, given its successful rows by estimand and method."""
        return "".join(
            f'<h3>{escape(estimand)}</h3><div class="pair">'
            + _cards(self._contents, scenario, estimand, rows[estimand])
            + scenario_table(self._contents, estimand, scenario, columns).html()
            + "</div>"
            for estimand, columns in self._columns.items()
            if estimand in rows
        )
