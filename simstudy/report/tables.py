"""Tables of measures, before they take the form of text, HTML, Markdown or LaTeX."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from simstudy.arrays import Array
from simstudy.measures.comparisons import COMPARED
from simstudy.measures.names import MEASURES
from simstudy.measures.picks import PICKS
from simstudy.report.contents import Contents, Values
from simstudy.report.evidence import disagrees
from simstudy.report.markup import Entry, Table
from simstudy.report.words import LABELS, counted, digits, heading, in_sentence, nominal, series

MAIN = ("bias", "empirical_se", "rmse", "se_ratio", "coverage", "width", "rejection")
STATUS_RATES = ("boundary_rate", "infinite_rate", "failure_rate")
EVERY = (*MEASURES, *PICKS)
_IN_PARENTHESES = "Monte Carlo SEs are in parentheses."


class Column(NamedTuple):
    head: str
    entry: Callable[[int, int], Entry]


def entries(measure: str, values: Values, off: Array | None = None) -> Callable[[int, int], Entry]:
    """What gives the entry of a scenario and a method."""
    marked = {"f": values.finite_only, "d": values.dominated, "x": off}
    marks = {mark: where for mark, where in marked.items() if where is not None and where.any()}

    def entry(scenario: int, method: int) -> Entry:
        value, mcse = digits(measure, values.value.item(scenario, method), values.mcse.item(scenario, method))
        return Entry(value, mcse, "".join(mark for mark, where in marks.items() if where[scenario, method]))

    return entry


def rejection_label(contents: Contents, estimand: str) -> str:
    tested, hypotheses = contents.summary(estimand, "rejection").present.any(1), contents.hypotheses(estimand)
    if tested.any() and hypotheses.null[tested].all():
        return "Type I error"
    return "Power" if tested.any() and hypotheses.false[tested].all() else LABELS["rejection"]


def measure_heading(contents: Contents, estimand: str, measure: str) -> str:
    return heading(measure, rejection_label(contents, estimand) if measure == "rejection" else "")


def measure_column(contents: Contents, estimand: str, measure: str) -> Column:
    values, off = contents.summary(estimand, measure), disagrees(contents, estimand, measure)
    return Column(measure_heading(contents, estimand, measure), entries(measure, values, off))


def usual_measures(contents: Contents, estimand: str, wanted: Sequence[str] = MAIN) -> list[str]:
    """Those of the wanted measures that exist, then the statuses that occurred."""
    stand_ins = {"bias": "mean", "se_ratio": "model_se"}
    found = [name if contents.has(estimand, name) else stand_ins.get(name, name) for name in wanted]
    if contents.summary(estimand, "bias").finite_only.any():
        found.insert(1, "median_bias")
    statuses = [name for name in STATUS_RATES if (contents.summary(estimand, name).value > 0).any()]
    return [name for name in found if contents.has(estimand, name)] + statuses


def cells(present: Array, scenarios: Iterable[int] | None = None) -> list[tuple[int, int]]:
    """The scenario and the method of each row."""
    chosen = range(len(present)) if scenarios is None else scenarios
    return [(scenario, int(method)) for scenario in chosen for method in np.flatnonzero(present[scenario])]


def _assemble(
    contents: Contents, caption: str, rows: Sequence[tuple[int, int]], columns: Sequence[Column]
) -> Table:
    factors = contents.factors
    levels = [list(map(Entry, factor.texts)) for factor in factors]
    body = [
        (
            *(shown[factor.codes[scenario]] for factor, shown in zip(factors, levels, strict=True)),
            Entry(contents.methods[method]),
            *(column.entry(scenario, method) for column in columns),
        )
        for scenario, method in rows
    ]
    head = (*(factor.name for factor in factors), "Method", *(column.head for column in columns))
    return Table(caption, head, body, len(factors) + 1)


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
    measures = usual_measures(contents, estimand) if measures is None else measures
    caption = f"Performance for {estimand}, from {replicates_text(contents)}"
    caption += f"{' in each scenario' * (len(contents.scenarios) > 1)}. {_IN_PARENTHESES}"
    if "se_ratio" in measures:
        caption += " The SE ratio is the model SE over the empirical SE."
    if "coverage" in measures:
        caption += f" Nominal coverage is {nominal(contents.manifest.level)}."
    columns = [measure_column(contents, estimand, measure) for measure in measures]
    return _assemble(
        contents, caption, cells(contents.summary(estimand, "failure_rate").present, scenarios), columns
    )


def _count_column(head: str, counts: Array) -> Column:
    return Column(head, lambda scenario, method: Entry(f"{counts[scenario, method]:,}"))


def _same_column(text: str) -> Column:
    return Column("", lambda *_: Entry(text))


def common_table(contents: Contents, estimand: str) -> Table:
    measures = [name for name in usual_measures(contents, estimand) if name not in STATUS_RATES]
    used = contents.common(estimand, "failure_rate").used
    columns = [_count_column("Replicates", used)] + [
        Column(measure_heading(contents, estimand, name), entries(name, contents.common(estimand, name)))
        for name in measures
    ]
    caption = f"Performance for {estimand} on the replicates where every method succeeded. {_IN_PARENTHESES}"
    return _assemble(contents, caption, cells(used > 0), columns)


def comparison_table(contents: Contents, estimand: str) -> Table:
    stored = contents.comparisons
    body: list[tuple[tuple[int, int], Sequence[Entry]]] = []
    keys = [key for key in stored.rows if key[0] == estimand and stored(*key).present.any()]
    measures = [name for name in COMPARED if any(key[1] == name for key in keys)]
    table = _assemble(contents, "", [], [])
    for reference in dict.fromkeys(key[2] for key in keys):
        found = {name: stored(estimand, name, reference) for name in measures}
        rows = cells(np.any([values.present for values in found.values()], axis=0))
        columns = [_same_column(reference)]
        columns += [Column("", entries(name, values)) for name, values in found.items()]
        body += zip(rows, _assemble(contents, "", rows, columns).rows, strict=True)
    caption = f"Each method minus the reference for {estimand}, on the same replicates. "
    caption += "Paired Monte Carlo SEs are in parentheses."
    if "relative_precision" in measures:
        caption += " Relative precision is the reference's variance over the method's."
    rows_in_order = [row for _, row in sorted(body, key=lambda each: each[0][0])]
    return Table(caption, (*table.head, "Reference", *map(heading, measures)), rows_in_order, table.keys + 1)


def exact_table(contents: Contents, estimand: str) -> Table:
    """The main measures beside their exact values, and any other that theory states or that disagrees."""
    columns = []
    known = np.zeros_like(contents.fits, bool)
    for name in EVERY:
        values = contents.summary(estimand, name)
        stated = (estimand, name, "theory") in contents.exact.rows
        main = name in ("bias", "empirical_se", "coverage", "rejection")
        if not np.isnan(values.exact).all() and (main or stated or disagrees(contents, estimand, name).any()):
            known |= ~np.isnan(values.exact)
            columns += [
                measure_column(contents, estimand, name),
                _exact_column(f"Exact {in_sentence(LABELS[name])}", name, values.exact, values),
            ]
        bound = contents.exact(estimand, name, "cramer_rao").exact
        if name == "empirical_se" and not np.isnan(bound).all():
            known |= ~np.isnan(bound)
            columns += [measure_column(contents, estimand, name)] * bool(np.isnan(values.exact).all())
            columns.append(_exact_column("Cramér-Rao bound", name, bound, values))
    caption = f"Simulated and exact values for {estimand}."
    return _assemble(contents, f"{caption} {_IN_PARENTHESES}", cells(known), columns)


def _exact_column(head: str, measure: str, exact: Array, values: Values) -> Column:
    """To the digits of the simulated value."""
    return Column(head, lambda *cell: Entry(digits(measure, exact.item(cell), values.mcse.item(cell))[0]))


def picks_table(contents: Contents) -> Table:
    caption = "How often each method's model has the smallest AIC or BIC. Methods that fit the same model "
    caption += f"have the same share. {_IN_PARENTHESES}"
    columns = [Column(heading(name), entries(name, contents.picks(name))) for name in PICKS]
    return _assemble(contents, caption, cells(contents.picks(PICKS[0]).present), columns)


def status_table(contents: Contents) -> Table:
    rates = STATUS_RATES if contents.knows_boundaries else STATUS_RATES[1:]
    totals = [contents.fits.sum(axis=0), *(contents.counts(rate).sum(axis=0) for rate in rates)]
    body = [
        (Entry(name), *(Entry(f"{total[method]:,}") for total in totals))
        for method, name in enumerate(contents.methods)
    ]
    head = ("Method", "Fits", *(LABELS[rate] for rate in rates))
    caption = "Numbers of fits by their status, over all scenarios."
    if len(contents.estimands) > 1:
        caption += " A fit counts under each status that any of its estimands has."
    return Table(caption, head, body, 1)


def scenario_table(contents: Contents, estimand: str, scenario: int, columns: Mapping[str, Column]) -> Table:
    """The measures of `columns` in one scenario, turned so that each method has a column."""
    methods = np.flatnonzero(contents.summary(estimand, "failure_rate").present[scenario]).tolist()
    body = [
        (Entry(column.head), *(column.entry(scenario, method) for method in methods))
        for name, column in columns.items()
        if contents.summary(estimand, name).present[scenario].any()
    ]
    record = contents.scenarios[scenario]
    caption = f"Every measure for {estimand}{contents.at(scenario)}, from "
    caption += f"{counted(record.replicates, 'replicate')}. {_IN_PARENTHESES}"
    if truth := record.truths.get(estimand):
        caption += " The truth is simulated: {} ({}).".format(*digits("mean", truth["value"], truth["mcse"]))
    if record.unmet:
        caption += f" The precision asked for was not reached for {series(record.unmet)}."
    return Table(caption, ("Measure", *(contents.methods[method] for method in methods)), body, 1)
