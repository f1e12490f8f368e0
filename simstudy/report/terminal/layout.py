"""Fitting a table of measures to the terminal's width."""

import textwrap
from collections.abc import Sequence
from itertools import groupby

from rich.cells import cell_len

from simstudy.report.contents import Contents
from simstudy.report.markup import Entry
from simstudy.report.tables import Column
from simstudy.report.words import printable, shortened

_NAME_WIDTH = 20


def wrapped(text: str, width: int) -> list[str]:
    return textwrap.wrap(printable(text), width, subsequent_indent="  ")


def table_lines(
    contents: Contents, estimand: str, rows: Sequence[tuple[int, int]], columns: Sequence[Column], width: int
) -> list[str]:
    """Each SE goes beside its value if there is room, else under it. Columns that still overflow go below."""
    indent = "  " if contents.factors else ""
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
            lines += wrapped(contents.label(scenario), width)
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
