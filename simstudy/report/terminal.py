"""The summary as a table in the terminal. It is plain text, so it reads the same when piped."""

import shutil
import textwrap
from collections import Counter
from collections.abc import Sequence
from itertools import groupby

import numpy as np
from rich.cells import cell_len

from simstudy.measures.terms import succeeded
from simstudy.report.contents import Contents
from simstudy.report.design import spaced
from simstudy.report.findings.answer import sample_size_answer
from simstudy.report.findings.cautions import fallback_findings, gap_findings
from simstudy.report.findings.subject import subjects
from simstudy.report.markup import MARKS, Entry
from simstudy.report.question import asked_measure, changes, planned_measure
from simstudy.report.tables import (
    Column,
    cells,
    measure_column,
    replicates_text,
    usual_measures,
)
from simstudy.report.words import POWER, STATUS_RATES, counted, percent, printable, series, shortened
from simstudy.store.folder import Folder

_MEASURES = ("bias", "sd", "empirical_se", "se_ratio", "coverage", "rejection")
_MOST_ROWS = 60
_MOST_ESTIMANDS = 6
_NAME_WIDTH = 20


def print_summary(folder: Folder) -> None:
    """Print the main measures with their Monte Carlo SEs, and the failures."""
    print(summary_text(Contents(folder), max(shutil.get_terminal_size().columns, 40)))


@np.errstate(all="ignore")
def summary_text(contents: Contents, width: int = 80) -> str:
    seed, count = contents.manifest.seed, len(contents.scenarios)
    size = f"{counted(count, 'scenario')}, {replicates_text(contents)}"
    size += f"{f', seed {seed}' * (seed is not None)}; Monte Carlo SEs in parentheses."
    lines = [*_wrapped(contents.manifest.title, width), *_wrapped(size, width)]
    if changed := changes(contents):
        lines += _wrapped(f"Changed from the study file: {series(changed)}.", width)
    estimands, scenarios, cut = glimpse(contents)
    marks = ""
    for estimand in estimands:
        measures = usual_measures(contents, estimand, _MEASURES)
        # Boundary and infinite estimates are totalled below, which leaves room for the measures.
        measures = [name for name in measures if name not in STATUS_RATES[:2]] or ["failure_rate"]
        columns = [measure_column(contents, estimand, name) for name in measures]
        rows = cells(contents.present(estimand), scenarios)
        lines += ["", *_table(contents, estimand, rows, columns, width)]
        marks += "".join(column.entry(*row).marks for column in columns for row in rows)
    notes = [f"{mark}: {text}" for mark, text in MARKS.items() if mark in marks] + _statuses(contents)
    gaps = [gap for name in estimands for each in subjects(contents, name) for gap in gap_findings(each)]
    notes += map(str, [*fallback_findings(contents), *gaps[:5]])
    if asked_measure(contents) == POWER:
        powered = (subjects(contents, name, planned_measure(contents, name)) for name in estimands)
        notes += [sample_size_answer(each) for each in powered if each]
    if unmet := sum(bool(scenario.unmet) for scenario in contents.scenarios):
        notes.append(f"The precision asked for was not reached in {counted(unmet, 'scenario')}.")
    return "\n".join([*lines, "", *(line for note in [*notes, cut] for line in _wrapped(note, width))])


def glimpse(contents: Contents) -> tuple[list[str], list[int], str]:
    """The estimands and scenarios that fit a screen, and a sentence on what that leaves out.

    The scenarios come from all over the grid, and include the one with most failures.
    """
    estimands, count = contents.subjects[:_MOST_ESTIMANDS], len(contents.scenarios)
    most = _MOST_ROWS // sum(len(contents.methods_with(name)) for name in estimands)
    failures = contents.fits.having("failure_rate").sum(axis=1)
    worst = [int(failures.argmax())] * bool(failures.any())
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
        if each or (rate == "failure_rate" and not contents.fits.stand_ins):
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


def _wrapped(text: str, width: int) -> list[str]:
    return textwrap.wrap(printable(text), width, subsequent_indent="  ")


def _table(
    contents: Contents, estimand: str, rows: Sequence[tuple[int, int]], columns: Sequence[Column], width: int
) -> list[str]:
    """Each SE goes beside its value if there is room, else under it. Columns that still overflow go below."""
    indent = "  " * bool(contents.factors)
    names = [
        shortened(printable(name), _NAME_WIDTH, "..") for name in (estimand or "method", *contents.methods)
    ]
    first = max(cell_len(names[0]), *(cell_len(indent + names[method + 1]) for _, method in rows or [(0, 0)]))
    entries = [[column.entry(*row) for row in rows] for column in columns]
    texts = [_beside(column.head, each) for column, each in zip(columns, entries, strict=True)]
    if first + sum(len(each[0][0]) + 2 for each in texts) > width:
        texts = [_under(column.head, each) for column, each in zip(columns, entries, strict=True)]
    blocks: list[list[list[Sequence[str]]]] = [[]]
    for column in texts:
        if blocks[-1] and first + sum(len(each[0][0]) + 2 for each in (*blocks[-1], column)) > width:
            blocks.append([])
        blocks[-1].append(column)

    def render(block: Sequence[list[Sequence[str]]], index: int, name: str, at: int) -> list[str]:
        parts = zip(*(column[index] for column in block), strict=True)
        starts = [name if line == at else "" for line in range(len(block[0][index]))]
        padded = [start + " " * (first - cell_len(start)) for start in starts]
        return ["  ".join([start, *rest]).rstrip() for start, rest in zip(padded, parts, strict=True)]

    lines = []
    for block in blocks:
        head = render(block, 0, names[0], len(block[0][0]) - 1)
        lines += ["", *head, "-" * (first + sum(len(column[0][0]) + 2 for column in block))]
        for scenario, members in groupby(enumerate(rows, 1), key=lambda each: each[1][0]):
            lines += _wrapped(contents.label(scenario), width)
            for index, (_, method) in members:
                lines += filter(None, render(block, index, indent + names[method + 1], 0))
    return lines[1:]


def _error(entry: Entry) -> str:
    return entry.mcse and f"({entry.mcse})"


def _aligned(lines: Sequence[Sequence[str]]) -> list[Sequence[str]]:
    width = max(len(text) for each in lines for text in each)
    return [[text.rjust(width) for text in each] for each in lines]


def _beside(head: str, entries: Sequence[Entry]) -> list[Sequence[str]]:
    width = max((len(_error(entry)) for entry in entries), default=0)
    return _aligned([[head], *([f"{each.text}{each.marks} {_error(each):{width}}"] for each in entries)])


def _under(head: str, entries: Sequence[Entry]) -> list[Sequence[str]]:
    top, _, bottom = head.rpartition(" ")
    return _aligned([[top, bottom], *([entry.text + entry.marks, _error(entry)] for entry in entries)])
