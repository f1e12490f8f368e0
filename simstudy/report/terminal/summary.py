"""What `run` prints: the main measures, and what became of the fits."""

import shutil
from collections import Counter

import numpy as np

from simstudy.measures.terms import succeeded
from simstudy.report.aim import asked_measure, planned_measure
from simstudy.report.contents import Contents
from simstudy.report.describe import changed_settings
from simstudy.report.factors import spaced
from simstudy.report.findings.answer import sample_size_answer
from simstudy.report.findings.cautions import fallback_findings, gap_findings
from simstudy.report.findings.estimator import estimators
from simstudy.report.markup import MARKS
from simstudy.report.tables import cells, measure_column, replicates_text, usual_measures
from simstudy.report.terminal.layout import table_lines, wrapped
from simstudy.report.words import POWER, STATUS_RATES, counted, percent, series, shortened
from simstudy.store.folder import Folder

_MEASURES = ("bias", "sd", "empirical_se", "se_ratio", "coverage", "rejection")
_MOST_ROWS = 60
_MOST_ESTIMANDS = 6


def print_summary(folder: Folder) -> None:
    """Print the main measures with their Monte Carlo SEs, and the failures."""
    print(summary_text(Contents(folder), max(shutil.get_terminal_size().columns, 40)))


@np.errstate(all="ignore")
def summary_text(contents: Contents, width: int = 80) -> str:
    seed, count = contents.manifest.seed, len(contents.scenarios)
    size = f"{counted(count, 'scenario')}, {replicates_text(contents)}"
    size += f"{f', seed {seed}' if seed is not None else ''}; Monte Carlo SEs in parentheses."
    lines = [*wrapped(contents.manifest.title, width), *wrapped(size, width)]
    if changed := changed_settings(contents):
        lines += wrapped(f"Changed from the study file: {series(changed)}.", width)
    estimands, scenarios, cut = excerpt(contents)
    marks = ""
    for estimand in estimands:
        measures = usual_measures(contents, estimand, _MEASURES)
        # Boundary and infinite estimates are totalled below, which leaves room for the measures.
        measures = [name for name in measures if name not in STATUS_RATES[:2]] or ["failure_rate"]
        columns = [measure_column(contents, estimand, name) for name in measures]
        rows = cells(contents.present(estimand), scenarios)
        lines += ["", *table_lines(contents, estimand, rows, columns, width)]
        marks += "".join(column.entry(*row).marks for column in columns for row in rows)
    notes = [f"{mark}: {text}" for mark, text in MARKS.items() if mark in marks] + _statuses(contents)
    gaps = [gap for name in estimands for each in estimators(contents, name) for gap in gap_findings(each)]
    notes += map(str, [*fallback_findings(contents), *gaps[:5]])
    if asked_measure(contents) == POWER:
        powered = (estimators(contents, name, planned_measure(contents, name)) for name in estimands)
        notes += [sample_size_answer(each) for each in powered if each]
    if unmet := sum(bool(scenario.unmet) for scenario in contents.scenarios):
        notes.append(f"The precision asked for was not reached in {counted(unmet, 'scenario')}.")
    return "\n".join(
        [
            *lines,
            "",
            *(line for note in [*notes, contents.unestimated_note, cut] for line in wrapped(note, width)),
        ]
    )


def excerpt(contents: Contents) -> tuple[list[str], list[int], str]:
    """The estimands and scenarios that fit a screen, and a sentence on what that leaves out.

    The scenarios come from all over the grid, and include the one with most failures.
    """
    estimands, count = contents.subjects[:_MOST_ESTIMANDS], len(contents.scenarios)
    most = _MOST_ROWS // sum(len(contents.methods_with(name)) for name in estimands)
    failures = contents.fits.having("failure_rate").sum(axis=1)
    worst = [int(failures.argmax())] if failures.any() else []
    scenarios = sorted({*spaced(range(count), max(most, 1)), *worst})
    parts = [(len(scenarios), count, "scenarios"), (len(estimands), len(contents.subjects), "estimands")]
    cut = series([f"{shown} of {total:,} {noun}" for shown, total, noun in parts if shown < total])
    return estimands, scenarios, cut and f"This shows {cut}. summary.csv has them all."


def _statuses(contents: Contents) -> list[str]:
    fits, lines = contents.fits.total.sum(axis=0), []
    for rate, name in zip(STATUS_RATES, ("On the boundary", "Infinite", "Failed"), strict=True):
        counts = contents.fits.having(rate).sum(axis=0)
        each = [
            f"{contents.methods[method]} {counts[method]:,} ({percent(counts[method] / fits[method])})"
            for method in np.flatnonzero(counts)
        ]
        if each or (rate == "failure_rate" and not contents.fits.fallbacks):
            lines.append(f"{name}: {', '.join(each)}." if each else "No fit failed.")
    failures = contents.fits.having("failure_rate")
    return lines + [
        _cause(contents, int(failures[:, m].argmax()), m) for m in np.flatnonzero(failures.any(axis=0))[:5]
    ]


def _cause(contents: Contents, scenario: int, method: int) -> str:
    """The commonest message of a method's failures, in the scenario where it has most."""
    name = contents.methods[method]
    every = (rows for cells in contents.chunks(scenario, ["message"], [name]) for rows in cells.values())
    said = Counter(text for rows in every for text in rows["message"][~succeeded(rows)] if text)
    return f"Why {name} failed: {shortened(said.most_common(1)[0][0], 300)}" if said else ""
