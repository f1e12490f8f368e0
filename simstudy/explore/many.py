"""Many samples: one estimand's estimates and intervals in order, their bins, and the running measures."""

from collections.abc import Mapping, Sequence

import numpy as np

from simstudy.arrays import Array
from simstudy.explore.numbers import Json, to_json
from simstudy.explore.setting import Setting
from simstudy.measures.averages import Measured
from simstudy.measures.digits import with_mcse
from simstudy.measures.questions import Questions
from simstudy.measures.registry import BUILT_IN
from simstudy.measures.rows import ABSENT, Replicates, Rows
from simstudy.measures.summary import measure_cells
from simstudy.measures.terms import missed, succeeded
from simstudy.report.plots import shapes
from simstudy.report.words import typeset

_SPREADS = ("empirical_se", "model_se", "rmse")
_ALWAYS = ("bias", *_SPREADS, "coverage", "rejection", "mean", "sd")
_IF_ANY = ("infinite_rate", "failure_rate")
_SHOWN = (*_ALWAYS, *_IF_ANY)


def many_samples(setting: Setting, cells: Mapping[str, Rows], estimand: str, counts: Sequence[int]) -> Json:
    """`cells` are by method, and may run past the `counts`, at which the measures are taken."""
    tests_only = bool(cells) and all(np.isnan(rows["estimate"]).all() for rows in cells.values())
    tests_only = tests_only and any(np.isfinite(rows["p_value"]).any() for rows in cells.values())
    shown = [_as_drawn(rows, tests_only) for rows in cells.values()]
    sound = dict(enumerate(map(shapes.sound_rows, shown)))
    no_curves = np.full(len(shown), np.nan)
    plain = shapes.histograms(sound, no_curves)
    standardised = shapes.histograms(shapes.standardised(sound), no_curves, reach=4)
    width = plain.span[1] - plain.span[0]
    methods, ends = {}, [np.array(plain.span)]
    for position, (name, rows) in enumerate(zip(cells, shown, strict=True)):
        shift = rows["truth"] if plain.relative else 0
        estimate, lower, upper = (
            np.where(succeeded(rows), rows[each] - shift, np.nan) for each in ("estimate", "lower", "upper")
        )
        with np.errstate(all="ignore"):
            z = (rows["estimate"] - rows["truth"]) / rows["se"]
        ends += [np.quantile(each, [0.02, 0.98]) for limit in (lower, upper) if len(each := _finite(limit))]
        kept = slice(max(counts))
        methods[name] = {
            "estimates": to_json(estimate[kept], width, 4),
            "lower": to_json(lower[kept], width, 4),
            "upper": to_json(upper[kept], width, 4),
            "missed": np.flatnonzero(missed(rows)[kept]).tolist(),
            "edges": to_json(np.linspace(0, 1, 21) if tests_only else plain.edges.get(position, np.empty(0))),
            "z": to_json(z[kept], 1),
            "z_edges": to_json(standardised.edges.get(position, np.empty(0))),
        }
    low, high = np.concatenate(ends).min(), np.concatenate(ends).max()
    return {
        "label": f"p-value of {estimand}" if tests_only else estimand + " − truth" * plain.relative,
        "truth": to_json(plain.truth),
        # A few wild intervals must not squeeze the histogram out of sight.
        "span": [0, 1]
        if tests_only
        else [max(low, plain.span[0] - width / 3), min(high, plain.span[1] + width / 3)],
        "methods": methods,
        "measures": _measures(setting, cells, estimand, counts),
    }


def _finite(values: Array) -> Array:
    return np.asarray(values[np.isfinite(values)])


def _as_drawn(rows: Rows, tests_only: bool) -> Rows:
    if not tests_only:
        return rows
    return Rows({**rows.columns, "estimate": rows["p_value"], "truth": rows["truth"] * np.nan})


def _measures(
    setting: Setting, cells: Mapping[str, Rows], estimand: str, counts: Sequence[int]
) -> list[Json]:
    """For each measure and method: the value with its Monte Carlo SE at each count."""
    if not (size := max(counts)):
        cells = {}
    # The first so many replicates are a cell of their own, so that one pass measures them all.
    first = {
        (f"{count} {name}", estimand): Rows(
            {
                **rows.take(slice(size)).columns,
                "status": np.where(np.arange(size) < count, rows["status"][:size], ABSENT),
            }
        )
        for name, rows in cells.items()
        for count in counts
    }
    scenario = setting.scenario
    asked = Questions(scenario.level, scenario.outcomes, only=_SHOWN)
    found = measure_cells(Replicates.of(first), asked) if first else {}
    table: list[Json] = []
    for measure in _SHOWN:
        about = BUILT_IN[measure]
        by_method = {
            name: [found[f"{count} {name}", estimand].get(measure) for count in counts] for name in cells
        }
        given = [each for values in by_method.values() for each in values if each and each.used]
        wanted = any(each.value for each in given) if measure in _IF_ANY else given
        if wanted and not (measure == "mean" and any(row["name"] == "bias" for row in table)):
            table.append(
                {
                    "name": measure,
                    "label": about.label,
                    "definition": about.definition,
                    "values": {name: [_text(v, measure) for v in each] for name, each in by_method.items()},
                }
            )
    return table


def _text(measured: Measured | None, measure: str) -> str:
    """The value, and after a space its Monte Carlo SE."""
    if not (measured and measured.used):
        return ""
    is_rate = BUILT_IN[measure].is_rate
    value, mcse = with_mcse(*(each * (100 if is_rate else 1) for each in measured[:2]))
    if measure in _SPREADS:  # three digits are plenty from the back row
        value, _ = with_mcse(measured.value, max(measured.mcse, measured.value / 49))
    return typeset(f"{value}{'%' * (is_rate and bool(value))} {mcse}")


def exact_values(setting: Setting, estimand: str) -> Json:
    """By measure and method. They can take as long as the replicates, so the page asks for them later."""
    values: dict[str, dict[str, str]] = {}
    for (method, name, measure), value in setting.exact.items():
        if name == estimand and measure in _SHOWN:
            values.setdefault(measure, {})[method] = _exact_text(value, BUILT_IN[measure].is_rate)
    bounds = {
        method: _exact_text(each) for (method, name), each in setting.bounds.items() if name == estimand
    }
    return {"values": values, "bounds": bounds}


def _exact_text(value: float, is_rate: bool = False) -> str:
    return f"{100 * value:.1f}%" if is_rate else typeset(f"{value + 0.0:.3g}")
