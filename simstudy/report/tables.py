"""Tables of measures, before they take the form of text, HTML, Markdown or LaTeX."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from simstudy.arrays import Array
from simstudy.measures.evidence import MeasureGrid
from simstudy.measures.own import CHOSE
from simstudy.measures.picks import NOT_COMPARED
from simstudy.measures.registry import PICKS
from simstudy.report.aim import wanted_rate
from simstudy.report.contents import Contents
from simstudy.report.factors import Factor, others
from simstudy.report.markup import Entry, Table
from simstudy.report.sample_sizes import needed_sizes, size_factor
from simstudy.report.words import (
    REJECTIONS,
    STATUS_RATES,
    counted,
    digits,
    heading,
    in_sentence,
    label,
    nominal,
    plain,
)

MAIN = ("bias", "median", "sd", "empirical_se", "rmse", "se_ratio", "coverage", "width", "rejection")
_IN_PARENTHESES = "Monte Carlo SEs are in parentheses."


class Column(NamedTuple):
    head: str
    entry: Callable[[int, int], Entry]


def entries(measure: str, values: MeasureGrid, off: Array | None = None) -> Callable[[int, int], Entry]:
    """What gives the entry of a scenario and a method."""
    marked = {"f": values.finite_only, "d": values.dominated, "x": off}
    marks = {mark: where for mark, where in marked.items() if where is not None and where.any()}

    def entry(scenario: int, method: int) -> Entry:
        value, mcse = digits(measure, values.value.item(scenario, method), values.mcse.item(scenario, method))
        return Entry(value, mcse, "".join(mark for mark, where in marks.items() if where[scenario, method]))

    return entry


def measure_column(contents: Contents, estimand: str, measure: str) -> Column:
    values, off = contents.summary(estimand, measure), contents.disagrees(estimand, measure)
    return Column(heading(measure), entries(measure, values, off))


def _divided(contents: Contents, estimand: str, measures: Iterable[str]) -> list[str]:
    """No column mixes the type I error with power."""
    kinds = [name for name in REJECTIONS if contents.has(estimand, name)] or ["rejection"]
    return [each for name in measures for each in (kinds if name == "rejection" else [name])]


def usual_measures(contents: Contents, estimand: str, wanted: Sequence[str] = MAIN) -> list[str]:
    """Those of the wanted measures that exist, the user's own, and then the statuses that occurred."""
    stand_ins = {"bias": "mean", "se_ratio": "model_se"}
    found = [name if contents.has(estimand, name) else stand_ins.get(name, name) for name in wanted]
    if contents.summary(estimand, "bias").finite_only.any():
        found.insert(1, "median_bias")
    found = [*_divided(contents, estimand, found), *contents.own_measures]
    found += [name for name in contents.measures(estimand) if name.startswith(CHOSE)]
    statuses = [name for name in STATUS_RATES if (contents.summary(estimand, name).value > 0).any()]
    return [name for name in found if contents.has(estimand, name)] + statuses


def cells(present: Array, scenarios: Iterable[int] | None = None) -> list[tuple[int, int]]:
    """The scenario and the method of each row."""
    chosen = range(len(present)) if scenarios is None else scenarios
    return [(scenario, int(method)) for scenario in chosen for method in np.flatnonzero(present[scenario])]


def _levels(factors: Sequence[Factor], scenario: int) -> list[Entry]:
    return [Entry(factor.texts[factor.codes[scenario]]) for factor in factors]


def _assemble(
    contents: Contents, caption: str, rows: Sequence[tuple[int, int]], columns: Sequence[Column]
) -> Table:
    factors = contents.factors
    body = [
        (
            *_levels(factors, at),
            Entry(contents.methods[method]),
            *(each.entry(at, method) for each in columns),
        )
        for at, method in rows
    ]
    head = (*(factor.name for factor in factors), "Method", *(column.head for column in columns))
    return Table(caption, head, body, len(factors) + 1, len(factors))


def of_subject(estimand: str) -> str:
    return f"for {estimand}" if estimand else "of each method as a whole"


def replicates_text(contents: Contents) -> str:
    counts = [scenario.replicates for scenario in contents.scenarios]
    fewest = f"{min(counts):,} to " if min(counts) < max(counts) else ""
    return fewest + counted(max(counts), "replicate")


def performance_table(
    contents: Contents,
    estimand: str,
    measures: Sequence[str] | None = None,
    scenarios: Iterable[int] | None = None,
) -> Table:
    measures = (
        usual_measures(contents, estimand) if measures is None else _divided(contents, estimand, measures)
    )
    caption = f"Performance {of_subject(estimand)}, from {replicates_text(contents)}"
    caption += f"{' in each scenario' if len(contents.scenarios) > 1 else ''}. {_IN_PARENTHESES}"
    if "se_ratio" in measures:
        caption += " The SE ratio is the model SE over the empirical SE."
    if "coverage" in measures:
        caption += f" Nominal coverage is {nominal(contents.manifest.level)}."
    columns = [measure_column(contents, estimand, measure) for measure in measures]
    return _assemble(contents, caption, cells(contents.present(estimand), scenarios), columns)


def _count_column(head: str, counts: Array) -> Column:
    return Column(head, lambda scenario, method: Entry(f"{counts[scenario, method]:,}"))


def common_table(contents: Contents, estimand: str) -> Table:
    measures = [name for name in usual_measures(contents, estimand) if name not in STATUS_RATES]
    used = contents.common(estimand, "failure_rate").used
    columns = [_count_column("Replicates", used)] + [
        Column(heading(name), entries(name, contents.common(estimand, name))) for name in measures
    ]
    caption = f"Performance for {estimand} on the replicates where every method succeeded. {_IN_PARENTHESES}"
    return _assemble(contents, caption, cells(used > 0), columns)


def comparison_table(contents: Contents, estimand: str) -> Table:
    stored, factors, methods = contents.comparisons, contents.factors, contents.methods
    keys = [key for key in stored.rows if key[0] == estimand and stored(*key).present.any()]
    measures = list(dict.fromkeys(key[1] for key in keys))
    body: list[list[Sequence[Entry]]] = [[] for _ in contents.scenarios]
    for reference in dict.fromkeys(key[2] for key in keys):
        found = [stored(estimand, name, reference) for name in measures]
        columns = list(map(entries, measures, found))
        for at, method in cells(np.any([values.present for values in found], axis=0)):
            names = *_levels(factors, at), Entry(methods[method]), Entry(reference)
            body[at].append((*names, *(entry(at, method) for entry in columns)))
    caption = f"Each method minus the reference, {of_subject(estimand)}, on the same replicates. "
    caption += "Paired Monte Carlo SEs are in parentheses."
    if "relative_precision" in measures:
        caption += " Relative precision is the reference's variance over the method's."
    head = (*(each.name for each in factors), "Method", "Reference", *map(heading, measures))
    return Table(caption, head, [row for rows in body for row in rows], len(factors) + 2, len(factors))


def exact_table(contents: Contents, estimand: str) -> Table:
    """The main measures beside their exact values, and any other that theory states or that disagrees."""
    columns = []
    known = np.zeros_like(contents.fits.total, bool)
    for name in contents.measures(estimand):
        values = contents.summary(estimand, name)
        stated = not np.isnan(contents.exact(estimand, name, "theory").exact).all()
        main = name in ("bias", "empirical_se", "coverage", *REJECTIONS)
        if not np.isnan(values.exact).all() and (main or stated or contents.disagrees(estimand, name).any()):
            known |= ~np.isnan(values.exact)
            columns += [
                measure_column(contents, estimand, name),
                _exact_column(f"Exact {in_sentence(name)}", name, values.exact, values),
            ]
        bound = contents.exact(estimand, name, "cramer_rao").exact
        if name == "empirical_se" and not np.isnan(bound).all():
            known |= ~np.isnan(bound)
            if np.isnan(values.exact).all():
                columns.append(measure_column(contents, estimand, name))
            columns.append(_exact_column("Cramér-Rao bound", name, bound, values))
    caption = f"Simulated and exact values for {estimand}."
    return _assemble(contents, f"{caption} {_IN_PARENTHESES}", cells(known), columns)


def _exact_column(head: str, measure: str, exact: Array, values: MeasureGrid) -> Column:
    """To the digits of the simulated value."""
    return Column(head, lambda *cell: Entry(digits(measure, exact.item(cell), values.mcse.item(cell))[0]))


def picks_table(contents: Contents) -> Table:
    caption = (
        "How often each method's model has the smallest AIC or BIC. That says which fits the data best, and "
        "not which estimates best what is wanted. Methods that fit the same model have the same share."
    )
    frame = contents.summary.frame
    refused = frame[(frame["measure"] == "aic_pick") & frame["note"].str.startswith(NOT_COMPARED)]
    for note, methods in refused.groupby("note", sort=False)["method"]:
        caption += f" Left out are {', '.join(dict.fromkeys(methods))}: {note.removeprefix(NOT_COMPARED)}."
    columns = [Column(heading(name), entries(name, contents.picks(name))) for name in PICKS]
    return _assemble(
        contents, f"{caption} {_IN_PARENTHESES}", cells(contents.picks("aic_pick").present), columns
    )


def constants_table(contents: Contents) -> Table:
    names, factors = list(contents.scenarios[0].constants), contents.factors
    body = [
        (
            *(_levels(factors, at) or [Entry("1")]),
            *(Entry(*digits("mean", **each.constants[name])) for name in names),
        )
        for at, each in enumerate(contents.scenarios if names else ())
    ]
    keys = [each.name for each in factors] or ["Scenario"]
    caption = f"The constants that were solved for. {_IN_PARENTHESES}"
    return Table(caption, (*keys, *names), body, len(keys), len(factors))


def status_table(contents: Contents) -> Table:
    rates = STATUS_RATES if contents.fits.knows_boundaries else STATUS_RATES[1:]
    counts = {"Fits": contents.fits.total} | {label(rate): contents.fits.having(rate) for rate in rates}
    counts |= {"Failed and fell back": contents.fits.fell_back} if contents.fits.fallbacks else {}
    totals = [each.sum(axis=0) for each in counts.values()]
    body = [
        (Entry(name), *(Entry(f"{total[method]:,}") for total in totals))
        for method, name in enumerate(contents.methods)
    ]
    caption = "Numbers of fits by their status, over all scenarios."
    if len(contents.estimands) > 1:
        caption += " A fit counts under each status that any of its estimands has."
    return Table(caption, ("Method", *counts), body, 1)


def measure_table(contents: Contents, estimand: str, measure: str) -> Table:
    """One measure, turned so that each method has a column."""
    factors, methods = contents.factors, contents.methods_with(estimand, measure)
    column, present = measure_column(contents, estimand, measure), contents.summary(estimand, measure).present
    body = [
        (*_levels(factors, scenario), *(column.entry(scenario, method) for method in methods))
        for scenario in np.flatnonzero(present.any(axis=1)).tolist()
    ]
    head = (*(factor.name for factor in factors), *(contents.methods[method] for method in methods))
    caption = f"{column.head} {of_subject(estimand)} in each scenario. {_IN_PARENTHESES}"
    return Table(caption, head, body, len(factors), len(factors))


def sample_size_table(contents: Contents, estimand: str) -> Table:
    factor, body = size_factor(contents), []
    rest = others(contents.factors, factor) if factor else []
    for each in needed_sizes(contents, estimand):
        size, mcse, side = each.found
        entry = Entry(str(each.found.rounded_up), f"{mcse:.1f}")
        if side:
            entry = Entry((">" if side > 0 else "≤") + plain(size))
        body.append((*_levels(rest, each.scenario), Entry(contents.methods[each.method]), entry))
    name = factor.name if factor else ""
    caption = f"The {name} that gives {wanted_rate(contents, estimand)} for {estimand}, interpolated "
    caption += f"between those simulated. A replicate without a p-value does not reject. {_IN_PARENTHESES}"
    return Table(caption, (*(each.name for each in rest), "Method", name), body, len(rest) + 1, len(rest))
