"""A factor as a horizontal axis: where its levels go, and which are labelled."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from simstudy.arrays import Array
from simstudy.report.factors import Factor, level_labels, spaced
from simstudy.report.plots.canvas import CHARACTER, literal
from simstudy.report.plots.scales import limits
from simstudy.report.words import typeset


def positions(factor: Factor, curved: bool = False) -> tuple[Array, str]:
    """Where the levels go, and on what scale: the one that spaces them most evenly, or their ranks."""
    ranks = np.arange(len(factor.levels), dtype=float)
    if not factor.numeric:
        return ranks, "rank"
    levels = np.array(factor.levels, float)
    closest = {"linear": np.diff(levels).min() / np.ptp(levels)}
    if levels[0] > 0 and levels[-1] >= 5 * levels[0]:
        closest["log"] = np.diff(np.log(levels)).min() / np.ptp(np.log(levels)) / 1.6
    best = max(closest, key=closest.__getitem__)
    return (ranks, "rank") if closest[best] < 0.05 and len(levels) < 8 and not curved else (levels, best)


def set_axis(panel: Axes, factor: Factor, at: Array, kind: str, inches: float) -> None:
    """Ticks go at the levels, leaving out any whose label would touch the last."""
    even, names = np.log(at) if kind == "log" else at, level_names(factor)
    low, high = limits(even, margin=0.3 if len(at) == 2 else 0.12 if len(at) < 8 else 0.04)
    if kind == "log":
        panel.set_xscale("log")
        panel.xaxis.set_minor_locator(NullLocator())
    panel.set_xlim(*(np.exp([low, high]) if kind == "log" else (low, high)))
    if kind == "linear" and len(at) > 8:
        return
    if _is_slanted(factor, names, inches):
        kept = spaced(range(len(at)), int(inches / 0.17))
        panel.set_xticks(
            at[kept], [names[each] for each in kept], rotation=40, ha="right", rotation_mode="anchor"
        )
        return
    centres, kept, edge = (even - low) / (high - low) * inches, [], -np.inf
    for index, (centre, name) in enumerate(zip(centres, names, strict=True)):
        if centre - len(name) * CHARACTER / 2 > edge:
            kept.append(index)
            edge = centre + len(name) * CHARACTER / 2 + 0.02
    panel.set_xticks(at[kept], [names[each] for each in kept])


def _is_slanted(factor: Factor, names: Sequence[str], inches: float) -> bool:
    return not factor.numeric and (max(map(len, names)) + 1) * CHARACTER * len(names) > 0.9 * inches


def level_names(factor: Factor) -> list[str]:
    return [literal(typeset(name) if factor.numeric else name, 16) for name in level_labels(factor)]
