"""The geometry of histograms and zip plots, which the figures and the scenario picker both draw."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from simstudy.arrays import Array
from simstudy.measures.rows import Rows
from simstudy.measures.terms import missed, succeeded
from simstudy.report.plots.scales import limits

_BINS = 36


def sound_rows(rows: Rows) -> Rows:
    good = succeeded(rows)
    return rows if good.all() else rows.take(good)


def centre(rows: Mapping[int, Rows]) -> tuple[float, bool]:
    """Where the truth is drawn, and whether it varies, so that it is taken from every estimate."""
    truth = np.concatenate([each["truth"] for each in rows.values()] or [np.empty(0)])
    truth = truth[np.isfinite(truth)]
    if not len(truth):
        return np.nan, False
    return (0.0, True) if np.ptp(truth) > 0 else (float(truth[0]), False)


def estimates(rows: Mapping[int, Rows]) -> dict[int, Array]:
    """Each method's estimates, less the truth if that varies."""
    _, relative = centre(rows)
    return {method: each["estimate"] - (each["truth"] if relative else 0) for method, each in rows.items()}


@dataclass(frozen=True)
class Histograms:
    """The estimates of several methods over a common range. Heights are densities, by method.

    Each normal curve, at `grid`, is what the method's own SEs claim: it has the truth as its mean and the
    model SE as its spread. Without those it has the estimates' own.
    """

    edges: Mapping[int, Array]
    heights: Mapping[int, Array]
    grid: Array
    normals: Mapping[int, Array]
    truth: float
    relative: bool

    @property
    def span(self) -> tuple[float, float]:
        return self.grid[0], self.grid[-1]

    @property
    def top(self) -> float:
        """A narrow normal curve is cut off rather than flatten the bars."""
        bars, curves = (
            max((float(each.max()) for each in part.values()), default=0)
            for part in (self.heights, self.normals)
        )
        return 1.08 * max(bars, min(curves, 2 * bars)) or 1.0


def body(values: Array) -> tuple[float, float]:
    """The range of all but the far tails."""
    low, first, third, high = np.sort(values)[
        (np.array([0.001, 0.25, 0.75, 0.999]) * len(values)).astype(int)
    ]
    reach = 4 * (third - first) or np.inf
    return max(low, first - reach), min(high, third + reach)


def _edges(values: Array, low: float, high: float) -> Array:
    """Estimates from counts lie on a lattice. Bins that ignored it would show a false comb."""
    bins = int(np.clip(1.5 * np.sqrt(len(values)), 5, _BINS))
    values = np.sort(values[(values >= low) & (values <= high)])
    first = np.flatnonzero(np.diff(values, prepend=-np.inf) > 1e-7 * (high - low))
    counts = np.diff(first, append=len(values))
    # A model that often reduces to a simpler one has some estimates on the lattice, and the rest near it.
    common = first[counts > max(counts.max(initial=0) / 5, 2)]
    for points, fewest in ((values[first], 2), (values[common], 5)):
        if fewest <= len(points) < len(values) / 3:
            step = (gaps := np.diff(points)).min()
            if np.allclose(gaps / step, (gaps / step).round(), atol=0.01):
                width = step * max(round((high - low) / bins / step), 1)
                start = points[0] - step * (round((points[0] - values.min()) / step) + 0.5)
                return np.arange(start, values.max() + width, width)
    edges = np.linspace(low, high, bins + 1)
    if 5 <= len(first) < len(values) / 3:  # few values, unevenly spaced: each edge moves to a gap's middle
        middles = (values[first[1:]] + values[first[:-1]]) / 2
        inner = middles[np.searchsorted(middles, edges[1:-1]).clip(max=len(middles) - 1)]
        return np.unique([2 * values[0] - middles[0], *inner, 2 * values[-1] - middles[-1]])
    return edges


def standardised(rows: Mapping[int, Rows]) -> dict[int, Rows]:
    """(estimate − truth)/SE in place of the estimate, for the methods that give it."""
    with np.errstate(all="ignore"):
        found = {method: (each["estimate"] - each["truth"]) / each["se"] for method, each in rows.items()}
    return {
        method: Rows({"estimate": z, "truth": np.zeros(len(z)), "status": rows[method]["status"]})
        for method, z in found.items()
        if np.isfinite(z).any()
    }


def histograms(rows: Mapping[int, Rows], model_ses: Array, reach: float = 0) -> Histograms:
    """`model_ses` has one for each of the study's methods. The range goes at least `reach` from the truth."""
    truth, relative = centre(rows)
    samples = estimates(rows)
    finite = {method: each[np.isfinite(each)] for method, each in samples.items() if np.isfinite(each).any()}
    span = limits(np.array([body(each) for each in finite.values()]), truth, margin=0)
    edges = {method: _edges(values, *span) for method, values in finite.items()}
    grid = np.linspace(
        *limits(np.array([*span, truth - reach, truth + reach]), *edges.values(), margin=0), 60
    )
    heights, normals = {}, {}
    for method, values in finite.items():
        counts, _ = np.histogram(values, edges[method])
        heights[method] = counts / len(samples[method]) / np.diff(edges[method])
        model_se = model_ses[method]
        mean, sd = truth if np.isfinite(truth) else values.mean(), model_se if model_se > 0 else values.std()
        if 0 < sd < np.inf:
            normals[method] = np.exp(-(((grid - mean) / sd) ** 2) / 2) / (sd * np.sqrt(2 * np.pi))
    return Histograms(edges, heights, grid, normals, truth, relative)


@dataclass(frozen=True)
class Zip:
    """Intervals at evenly spaced centiles of how nearly they miss, so that the misses are on top."""

    centile: Array
    lower: Array
    upper: Array
    misses: Array


@np.errstate(all="ignore")
def zips(rows: Mapping[int, Rows], lines: int) -> tuple[dict[int, Zip], tuple[float, float]]:
    """Each method's intervals, and a range that holds most of them. Limits beyond it are cut to it."""
    truth, _ = centre(rows)
    found = {}
    for method, each in rows.items():
        stated = ~np.isnan(each["lower"]) & ~np.isnan(each["upper"]) & np.isfinite(each["truth"])
        if not stated.any():
            continue
        lower, upper, estimate = (
            (each[name] - each["truth"])[stated] for name in ("lower", "upper", "estimate")
        )
        estimate = np.where(np.isfinite(estimate), estimate, (lower + upper) / 2)
        # The error as a share of the interval's arm on that side: |z| over its critical value, for Wald.
        reach = np.nan_to_num(abs(estimate / (estimate - np.where(estimate > 0, lower, upper))), posinf=1e300)
        miss = missed(each.take(stated))
        centile = (np.arange(min(lines, len(lower))) + 0.5) / min(lines, len(lower))
        chosen = np.lexsort((reach.astype(np.float32), miss))[(centile * len(lower)).astype(int)]
        found[method] = Zip(100 * centile, lower[chosen] + truth, upper[chosen] + truth, miss[chosen])
    ends = (np.r_[each.lower, each.upper] for each in found.values())
    span = limits(
        np.array([body(each[np.isfinite(each)]) for each in ends if np.isfinite(each).any()]), truth
    )
    return {
        method: Zip(each.centile, each.lower.clip(*span), each.upper.clip(*span), each.misses)
        for method, each in found.items()
    }, span
