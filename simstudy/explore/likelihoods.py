"""Its likelihood: every method's curve for one estimand, on one axis."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from contourpy import contour_generator

from simstudy.arrays import Array
from simstudy.draw.batch import Batch
from simstudy.explore.numbers import Json, to_json
from simstudy.keys import key
from simstudy.methods.capabilities import NoCurve
from simstudy.methods.protocol import Method
from simstudy.methods.sample_likelihood import Models, SampleLikelihood
from simstudy.numerics.rounding import round_values

_MOST_ROWS = 20_000  # past which a hundred fits of one sample would keep a class waiting
_RATIOS = (0.01, 0.05, 0.2, 0.5, 0.8)  # of the likelihood to its maximum, at the contours


@dataclass(frozen=True)
class Detail:
    """A curve has up to so many `points`, among them any value `at`. `searches` include the surface."""

    points: int
    searches: bool
    at: float | None = None


def likelihoods(
    methods: Iterable[Method],
    batch: Batch,
    estimand: str,
    level: float,
    marked: Sequence[float],
    truths: Mapping[str, float],
    detail: Detail,
    over_data: Callable[[SampleLikelihood, Models], object],
) -> Json:
    """The axis reaches the `marked` values. `over_data` gives a model's curves in the sample's picture."""
    shared: dict[str, tuple[SampleLikelihood, list[str]]] = {}
    absent, spans = {}, []
    for method in methods:
        try:
            if batch.rows > _MOST_ROWS:
                raise NoCurve(f"the page draws it for at most {_MOST_ROWS:,} rows")
            found = method.procedure.likelihood_of(batch, estimand)
            first, names = shared.get(key(found), (found, []))
            spans.append(first.span)
            shared[key(found)] = first, [*names, method.name]
        except NoCurve as error:
            absent[method.name] = str(error)
    if not shared:
        return {"values": [], "curves": [], "absent": absent}
    values = _axis(spans, [*marked, *(each.estimate for each, _ in shared.values())], detail.points)
    width, curves = np.ptp(values), []
    for each, names in shared.values():
        trace, (lower, upper, cutoff) = each.trace(values), each.interval(level)
        curves.append(
            {
                "methods": names,
                "kind": each.kind,
                "top": int(np.abs(values - each.estimate).argmin()) if np.isfinite(each.estimate) else None,
                "loglik": to_json(trace.loglik, 1, 4),
                "score": [float(f"{score:.3g}") if np.isfinite(score) else None for score in trace.score],
                "quadratic": to_json(trace.quadratic.clip(-99), 1),
                "interval": to_json(np.array([lower, upper]), width, 4),
                "cutoff": cutoff,
                "models": over_data(each, trace.models),
                **(_searches(each, width, truths) if detail.searches else {}),
            }
        )
    return {"values": to_json(values), "curves": curves, "absent": absent}


def _axis(spans: Sequence[tuple[float, float]], marked: Sequence[float], points: int) -> Array:
    """Round values, closer together under a curve that is narrow beside the whole."""
    special = [each for each in (*marked, *np.ravel(spans)) if np.isfinite(each)]
    low, high = min(special), max(special)
    narrow = [span for span in spans if span[1] - span[0] < (high - low) / 2]
    grids = [round_values(*span, points // 2)[0] for span in narrow]
    every = np.concatenate([round_values(low, high, points)[0], *grids, marked, [low, high]])
    return np.unique([float(f"{each:.10g}") + 0.0 for each in every if np.isfinite(each)])


def _searches(likelihood: SampleLikelihood, width: float, truths: Mapping[str, float]) -> Json:
    return {
        "grid": [
            [to_json(values, width, 6), to_json(heights, 1, 3), int(heights.argmax())]
            for values, heights in likelihood.grid_search()
        ],
        "newton": [
            {
                "value": to_json(step.value, width, 5),
                "loglik": to_json(step.loglik, 1),
                "ends": to_json(step.values[[0, -1]], width, 4),
                "parabola": to_json(step.parabola, 1),
            }
            for step in likelihood.newton_steps()
        ],
        "surface": _surface(likelihood, truths),
    }


def _surface(likelihood: SampleLikelihood, truths: Mapping[str, float]) -> Json:
    try:
        surface = likelihood.surface()
    except NoCurve as error:
        return {"absent": str(error)}
    # A low border closes every contour.
    x, y = (np.pad(each, 1, "edge") for each in (surface.x, surface.y))
    heights = np.pad(np.nan_to_num(surface.loglik, nan=-1e3).clip(-1e3, 0), 1, constant_values=-1e3)
    # The root of the deviance is nearly linear along any ray, so a coarse grid gives smooth contours.
    tracer = contour_generator(x, y, np.sqrt(-2 * heights), quad_as_tri=True)
    contours = [
        {
            "ratio": ratio,
            "x": to_json(line[:, 0], np.ptp(line[:, 0])),
            "y": to_json(line[:, 1], np.ptp(line[:, 1])),
        }
        for ratio in _RATIOS
        for line in (np.asarray(each)[::3] for each in tracer.lines(np.sqrt(-2 * np.log(ratio))))
    ]
    return {
        "names": surface.names,
        "contours": contours,
        "peak": to_json(np.array(surface.peak)),
        "truth": to_json(np.array([truths.get(name, np.nan) for name in surface.names])),
        "profiled": surface.profiled,
    }
