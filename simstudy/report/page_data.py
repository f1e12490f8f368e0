"""What the page's script draws, as plain data. The script lays it out, and computes nothing but means."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from simstudy.arrays import Array
from simstudy.measures.digits import with_mcse
from simstudy.measures.terms import diverged, succeeded
from simstudy.report.contents import Contents
from simstudy.report.diagnostics import LISTED, Diagnostics
from simstudy.report.factors import Factor, spaced
from simstudy.report.markup import MARKS
from simstudy.report.plots.estimates import Estimates
from simstudy.report.plots.factor_axis import positions
from simstudy.report.plots.measure_view import MeasureView
from simstudy.report.plots.scales import colour
from simstudy.report.plots.selection import layout
from simstudy.report.plots.shapes import Histograms, centre, zips
from simstudy.report.tables import measure_column, usual_measures
from simstudy.report.words import counted, percent, scale, series

Plain = dict[str, Any]

# These keep the page quick, and under 10 MB. It says what they leave out.
_MOST_PICTURED = 3000  # of scenario, method and estimand; each costs about a millisecond and a kilobyte
_MOST_VALUES = 300_000
_INTERVALS = 50


def _numbers(values: Array, figures: int = 6) -> list[float | None]:
    """To so many figures of their range. JSON has nothing for a value that is not finite."""
    known = values[np.isfinite(values)]
    if not len(known):
        return [None] * len(values)
    level = np.abs(known).max() / (np.ptp(known) or np.inf)
    figures += int(np.log10(level)) if level > 1 else 0
    return [float(f"{each:.{figures}g}") if np.isfinite(each) else None for each in values.tolist()]


def _factor(factor: Factor, curved: bool) -> Plain:
    at, kind = positions(factor, curved)
    return {
        "name": factor.name,
        "levels": factor.texts,
        "codes": factor.codes.tolist(),
        "at": at.tolist(),
        "scale": kind,
        "numeric": factor.numeric,
    }


def _method_values(view: MeasureView, method: int) -> Plain:
    contents, scenarios = view.contents, range(len(view.contents.scenarios))
    entry = measure_column(contents, view.estimand, view.measure).entry
    arrays = {"value": view.value, "mcse": view.values.mcse * scale(view.measure)}
    arrays |= {"exact": view.exact, "bound": view.bound}
    found: Plain = {name: _numbers(each[:, method]) for name, each in arrays.items()}
    found["entry"] = [entry(scenario, method) for scenario in scenarios]
    if along := contents.along:
        curves = {int(line[0]): view.curve(method, along, line[0]) for line in view.lines(along)}
        found["curves"] = {first: list(map(_numbers, each)) for first, each in curves.items() if len(each[0])}
    return found


def _measure(contents: Contents, estimand: str, measure: str) -> Plain:
    view = MeasureView(contents, estimand, measure, contents.methods_with(estimand, measure))
    along, kind = layout(view)
    return {
        "key": measure,
        "label": view.label,
        "caption": f"{view.name}.{view.target_text}",
        "target": view.target,
        "span": view.span(),
        "x": along.name if along and kind != "factors" else "",
        "sizes": [(each.method, each.scenario, each.found.size) for each in view.crossings(along)]
        if along
        else [],
        "methods": {method: _method_values(view, method) for method in view.methods},
    }


def _bars(shape: Histograms) -> Plain:
    def thousandths(heights: Array) -> list[int]:
        return [round(each) for each in (1000 * heights / shape.top).tolist()]

    methods = {
        method: {
            "edges": _numbers(shape.edges[method], 4),
            "bars": thousandths(heights),
            "normal": thousandths(shape.normals.get(method, np.empty(0))),
        }
        for method, heights in shape.heights.items()
    }
    truth = _numbers(np.array([shape.truth]), 12)[0]
    return {"span": shape.span, "truth": truth, "relative": shape.relative, "methods": methods}


def _intervals(stored: Estimates, scenario: int) -> Plain:
    rows = stored.rows(scenario, "truth")
    (shapes, span), (truth, relative) = zips(rows, _INTERVALS), centre(rows)
    methods = {
        method: {
            "lower": _numbers(each.lower, 3),
            "upper": _numbers(each.upper, 3),
            "misses": int(each.misses.sum()),
        }
        for method, each in shapes.items()
    }
    return {"span": span, "truth": truth if shapes else None, "relative": relative, "methods": methods}


def _pictures(contents: Contents, scenario: int, estimand: str) -> Plain:
    stored = Estimates(contents, estimand, contents.methods_with(estimand))
    left_out, count = {}, 0
    for method, rows in stored.all_rows(scenario).items():
        shares = {"infinite": diverged(rows).mean(), "failed": 1 - succeeded(rows).mean()}
        left_out[method] = series([f"{percent(share)} {word}" for word, share in shares.items() if share])
        count = len(rows)
    return {
        "replicates": count,
        "left_out": left_out,
        "estimates": _bars(stored.histograms(scenario)),
        "standardised": _bars(stored.histograms(scenario, standard=True)),
        "intervals": _intervals(stored, scenario),
    }


def _scenario(contents: Contents, index: int, diagnostics: Diagnostics, pictured: bool) -> Plain:
    record = contents.scenarios[index]
    notes = [f"{counted(record.replicates, 'replicate')}."]
    for words, numbers in (
        ("The truth of {} is simulated", record.truths),
        ("{} is solved for", record.constants),
    ):
        for name, found in numbers.items():
            notes.append("{}: {} ({}).".format(words.format(name), *with_mcse(found["value"], found["mcse"])))
    if record.unmet:
        notes.append(f"The precision asked for was not reached for {series(record.unmet)}.")
    estimated = [
        name
        for name in contents.estimands
        if pictured and contents.summary(name, "mean").present[index].any()
    ]
    return {
        "number": record.number,
        "label": contents.label(index),
        "replicates": record.replicates,
        "note": " ".join(notes),
        "pictures": {name: _pictures(contents, index, name) for name in estimated} if pictured else None,
        "failures": [
            {
                "method": method,
                "word": word,
                "count": int(contents.fits.having(rate)[index, method]),
                "replicates": diagnostics.listed[index, method, rate],
            }
            for method in range(len(contents.methods))
            for rate, word in LISTED.items()
            if (index, method, rate) in diagnostics.listed
        ],
    }


def page_data(contents: Contents, diagnostics: Diagnostics, opening: Mapping[str, Any]) -> Plain:
    """`opening` is what the chart and the scenario show before the reader chooses."""
    count = len(contents.scenarios)
    cells = sum(len(contents.methods_with(estimand)) for estimand in contents.estimands)
    pictured = {*spaced(range(count), max(_MOST_PICTURED // cells, 1)), opening["scenario"]}
    measures = {name: contents.measures(name) for name in contents.subjects}
    if abridged := count * cells * max(map(len, measures.values())) > _MOST_VALUES:
        measures = {name: usual_measures(contents, name) or measures[name][-1:] for name in contents.subjects}
    estimands: list[Plain] = [
        {"name": name, "measures": [_measure(contents, name, each) for each in measures[name]]}
        for name in contents.subjects
    ]
    curved = any(own.get("curves") for e in estimands for m in e["measures"] for own in m["methods"].values())
    return {
        "opening": opening,
        "abridged": abridged,
        "marks": MARKS,
        "level": contents.manifest.level,
        "simulated": contents.manifest.is_simulated,
        "methods": [{"name": name, "colour": colour(method)} for method, name in enumerate(contents.methods)],
        "factors": [_factor(each, curved and each is contents.along) for each in contents.factors],
        "curved": contents.along.name if contents.along and curved else None,
        "estimands": estimands,
        "scenarios": [_scenario(contents, index, diagnostics, index in pictured) for index in range(count)],
    }
