"""Laying a table out on an article's page, for booktabs."""

import math
import textwrap
from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from simstudy.report.latex import latex_number, latex_text

if TYPE_CHECKING:
    from simstudy.report.markup import Entry, Table

_ROWS_ON_A_PAGE = 36
_COLUMNS_ON_A_PAGE = 78  # digits of \footnotesize across the text of an article


def latex_table(table: "Table") -> str:
    """If it is too wide for the page, long labels of scenarios go on lines of their own, the SEs go under
    their values, and then columns go to a further table.
    """
    first = table.factors * (sum(_widths(table, stacked=False)[: table.keys]) > _COLUMNS_ON_A_PAGE // 2)
    for stacked in (False, True):
        widths = _widths(table, stacked=stacked)
        if sum(widths[first:]) <= _COLUMNS_ON_A_PAGE:
            return _latex_part(table, first, stacked=stacked)
    room = max(_COLUMNS_ON_A_PAGE - sum(widths[first : table.keys]), _COLUMNS_ON_A_PAGE // 3)
    count = min(math.ceil(sum(widths[table.keys :]) / room), len(widths) - table.keys)
    if count <= 1:
        return _latex_part(table, first, stacked=True)
    return "\n".join(latex_table(part) for part in table.parts(count))


def _widths(table: "Table", *, stacked: bool) -> list[int]:
    """In characters, with the gap between columns."""

    def width(entry: "Entry") -> int:
        lengths = len(entry.text + entry.marks), len(entry.mcse) + 2 * bool(entry.mcse)
        return max(lengths) if stacked else sum(lengths)

    return [
        2 + max([*map(len, _two_lines(name)), *(width(row[column]) for row in table.rows)])
        for column, name in enumerate(table.head)
    ]


def _latex_part(table: "Table", first: int, *, stacked: bool) -> str:
    """The columns before `first` are given on a line above each scenario's rows."""
    keys = table.keys - first
    body: list[str] = []
    scenarios = [(label, list(rows)) for label, rows in groupby(table.rows, table.scenario)]
    long = len(table.rows) * (1 + stacked) + 2 * len(scenarios) * bool(first) > _ROWS_ON_A_PAGE
    no_break = "*" if long else ""  # after a row, it keeps the next on the same page
    columns = "@{}" + "l" * keys + "r" * (len(table.head) - table.keys) + "@{}"
    names = [*map(latex_text, table.head[first : table.keys]), *map(_latex_heading, table.head[table.keys :])]
    head = [r"\toprule", _latex_row(names), r"\midrule"]
    for label, rows in scenarios:
        if body and (first or rows[1:]):
            body.append(r"\addlinespace")
        for line in textwrap.wrap(label, _COLUMNS_ON_A_PAGE - 10) if first else ():
            body.append(rf"\multicolumn{{{len(names)}}}{{@{{}}l}}{{{latex_text(line)}}} \\{no_break}")
        for row in rows:
            numbers = [each._replace(mcse="") if stacked else each for each in row[table.keys :]]
            texts = (latex_text(entry.text) for entry in row[first : table.keys])
            body.append(_latex_row([*texts, *map(_latex_number, numbers)]))
            if stacked:
                errors = [latex_number(each.mcse and f"({each.mcse})") for each in row[table.keys :]]
                body[-1] += no_break  # before the SEs
                body.append(_latex_row([""] * keys + errors))
    notes = "".join(rf" \textsuperscript{{{mark}}}{text}" for mark, text in table.notes.items())
    caption = rf"\caption{{{latex_text(table.caption)}{notes}}}"
    size = r"\footnotesize\setlength{\tabcolsep}{4pt}"
    if long:
        top = [
            r"% \usepackage{booktabs,longtable}",
            rf"\begingroup{size}",
            rf"\begin{{longtable}}{{{columns}}}",
        ]
        top += [caption + r" \\", *head, r"\endfirsthead", *head, r"\endhead"]
        end = [r"\end{longtable}", r"\endgroup"]
    else:
        top = [r"% \usepackage{booktabs}", r"\begin{table}", rf"\centering{size}", caption, r"\smallskip"]
        top += [rf"\begin{{tabular}}{{{columns}}}", *head]
        end = [r"\end{tabular}", r"\end{table}"]
    return "\n".join([*top, *body, r"\bottomrule", *end]) + "\n"


def _latex_number(entry: "Entry") -> str:
    numbers = entry._replace(text=latex_number(entry.text), mcse=latex_number(entry.mcse))
    return numbers.written(r"\textsuperscript{{{}}}", " ({})")


def _two_lines(name: str) -> tuple[str, str]:
    """A heading broken where it is narrowest."""
    words = name.split()
    breaks = [(" ".join(words[:at]), " ".join(words[at:])) for at in range(len(words) + 1)]
    return min(breaks, key=lambda lines: max(map(len, lines)))


def _latex_heading(name: str) -> str:
    return (
        r"\shortstack[r]{"
        + r"\\".join(rf"\strut {latex_text(each)}" for each in _two_lines(name) if each)
        + "}"
    )


def _latex_row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"
