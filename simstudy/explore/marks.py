"""What goes into a picture: one sample's data, the truth, and a model at each value of its parameter.

A curve is a list of heights at the picture's points. A band is two curves: a mean and a standard deviation.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from simstudy.arrays import Array
from simstudy.draw.batch import Batch
from simstudy.draw.datasets import draw
from simstudy.draw.seeds import Block
from simstudy.errors import InputError
from simstudy.explore.numbers import Json, to_json
from simstudy.explore.picture import Picture
from simstudy.explore.subject import Columns
from simstudy.expressions import Value, names
from simstudy.methods.sample_likelihood import Models
from simstudy.study.plan import Scenario

_MOST_DOTS = 300
_ENOUGH_ROWS = 5000  # for a curve that can pass for the truth


def data_marks(picture: Picture, batch: Batch) -> Json:
    found, subject = picture.subject.columns(batch), picture.subject
    marks: Json = {
        "kind": picture.kind,
        "response": subject.response.text,
        "x": subject.x,
        "points": to_json(picture.points, np.ptp(picture.points), 4),
        "labels": list(picture.labels),
        "rows": len(found.y),
        "notes": [],
    }
    if picture.kind == "survival":
        marks["steps"] = [_thinned(_kaplan_meier(found, rows)) for rows in _groups(picture, found)]
    elif picture.kind in ("scatter", "groups"):
        assert found.x is not None
        x = found.x if picture.groups is None else np.argmax(_groups(picture, found), axis=0)
        dots = np.linspace(0, len(x) - 1, min(len(x), _MOST_DOTS)).astype(int)
        marks["dots"] = [
            to_json(x[dots], np.ptp(picture.points)),
            to_json(found.y[dots], np.ptp(picture.y_span)),
        ]
        marks["alone"] = len(subject.covariates) == 1
        marks["span"] = list(picture.y_span)
        marks["notes"] += [f"{len(dots)} of {len(x):,} rows"] * (len(x) > len(dots))
        marks["notes"] += ["others held fixed"] * (len(subject.covariates) > 1)
    else:
        heights = _heights(picture, found.y, picture.edges)
        marks |= {"heights": to_json(heights, heights.max()), "edges": to_json(_edges(picture))}
        if beyond := round(len(found.y) * (1 - heights @ np.diff(_edges(picture)))):
            marks["notes"].append(f"{beyond} beyond the axis")
    return marks


def _edges(picture: Picture) -> Array:
    return (
        np.append(picture.points - 0.5, picture.points[-1] + 0.5) if picture.edges is None else picture.edges
    )


def _heights(picture: Picture, y: Array, edges: Array | None) -> Array:
    """Shares, or densities."""
    if y.ndim > 1:
        return np.asarray(y.sum(axis=0) / max(y.sum(), 1))
    if edges is None:
        assert picture.groups is not None
        return np.array([np.count_nonzero(y == level) for level in picture.groups]) / max(len(y), 1)
    return np.asarray(np.histogram(y, edges)[0] / max(len(y), 1) / np.diff(edges))


def _groups(picture: Picture, found: Columns) -> list[Array]:
    if picture.groups is None:
        return [np.ones(len(found.y), bool)]
    return [found.x == level for level in picture.groups]


def _kaplan_meier(found: Columns, rows: Array) -> tuple[Array, Array, Array]:
    """The times in order, the share that outlives each, and whether each is an event."""
    assert found.event is not None
    order = np.lexsort((-found.event[rows], found.y[rows]))
    events = found.event[rows][order]
    return found.y[rows][order], np.cumprod(1 - events / np.arange(len(events), 0, -1)), events


def _thinned(steps: tuple[Array, Array, Array]) -> list[list[float]]:
    times, shares, events = steps
    some = np.linspace(0, len(times) - 1, min(len(times), _MOST_DOTS)).astype(int)
    return [to_json(times[some], times.max(initial=0), 4), to_json(shares[some], 0.5), to_json(events[some])]


def _new_rows(picture: Picture, batch: Batch, reference: Batch) -> dict[str, Value]:
    """A row for each point, with the other covariates at a typical value in the `reference` data sets."""
    size, columns = len(picture.points), {}
    for name, value in batch.columns.items():
        if name == picture.subject.x:
            array = (picture.points if picture.groups is None else picture.groups)[None]
        else:
            known = reference.columns[name].array
            known = known.reshape(-1, *known.shape[2:])[:20_000]
            counted = not value.rank and (value.is_text or name in reference.whole)
            # A category or a count must be one that occurs.
            middle = np.sort(known)[len(known) // 2] if counted else np.nanmean(known, axis=0)
            array = np.broadcast_to(middle, (1, size, *known.shape[1:]))
        columns[name] = Value(array, True, None, value.kind)
    return columns


def model_curves(picture: Picture, models: Models, batch: Batch, reference: Batch) -> Array | None:
    """(G, C, X): under each of G sets of parameters, C curves."""
    if picture.kind == "survival":
        found = picture.subject.columns(batch)
        masks = np.zeros((len(groups := _groups(picture, found)), batch.rows), bool)
        masks[:, found.kept] = groups
        curves = [models.survival(picture.points, mask) for mask in masks]
    elif picture.kind in ("scatter", "groups"):
        curves = [None]
        with suppress(InputError):  # this sample lacks a level
            curves = [*(models.moments(_new_rows(picture, batch, reference)) or [None])]
    else:
        curves = [models.density(picture.points)]
    known = [each for each in curves if each is not None]
    if len(known) < len(curves):
        return None
    return np.stack(np.broadcast_arrays(*known, picture.points[None])[:-1], axis=1)


def true_curves(picture: Picture, scenario: Scenario, population: Batch) -> Json | None:
    """Read off a great many rows, so that any process has them, whether or not some family describes it."""
    found, points = picture.subject.columns(population), picture.points
    if len(found.y) < _ENOUGH_ROWS:
        return None
    if picture.kind == "survival":
        steps = (_kaplan_meier(found, rows) for rows in _groups(picture, found))
        curves = [np.append(1, shares)[np.searchsorted(times, points, "right")] for times, shares, _ in steps]
    elif picture.kind == "bars":
        curves = [_heights(picture, found.y, None)]
    elif picture.kind == "histogram":
        edges = _edges(picture)
        if (found.y != np.rint(found.y)).any():
            edges = np.linspace(edges[0], edges[-1], 41)
        points, curves = (edges[1:] + edges[:-1]) / 2, [_heights(picture, found.y, edges)]
    elif (band := _true_band(picture, scenario, population)) is None:
        return None
    else:
        curves = [*band]
    return {
        "points": to_json(points, np.ptp(points), 4),
        "curves": to_json(np.array(curves), np.nanmax(np.abs(curves)), 4),
    }


def _true_band(picture: Picture, scenario: Scenario, population: Batch) -> Array | None:
    """Where the response is made from x, it is drawn again with the covariates set to each point's."""
    subject, process, count = picture.subject, scenario.process, len(picture.points)
    settable = population.lengths is None and {*subject.covariates} <= {*process.fixed, *process.data}
    if settable and subject.x in process.ancestors(names(subject.response)):
        each, rows = max(population.size // count, 1), _new_rows(picture, population, population)
        shared = {}
        for name in subject.covariates:
            array = np.repeat(rows[name].array[0], each, axis=0)[:, None]
            shared[name] = replace(rows[name], array=np.repeat(array, population.rows, axis=1))
        with suppress(InputError):
            found = subject.columns(draw(scenario, Block(0, each * count), shared=shared))
            return _band(found.y, np.flatnonzero(found.kept) // (each * population.rows), count)
    if len(subject.covariates) > 1:
        return None
    found = subject.columns(population)
    assert found.x is not None
    if picture.groups is not None:
        return _band(found.y, np.argmax(_groups(picture, found), axis=0), count)
    nearest = np.rint((found.x - picture.points[0]) / np.diff(picture.points)[0])
    return _band(found.y, np.where((nearest >= 0) & (nearest < count), nearest, count).astype(int), count)


def _band(y: Array, point: Array, count: int) -> Array:
    """The mean and the standard deviation of the values at each of so many points."""
    centred = y - y.mean()
    rows, total, squares = (np.bincount(point, each, count)[:count] for each in (None, centred, centred**2))
    return np.array([y.mean() + total / rows, np.sqrt(squares / rows - (total / rows) ** 2)])
