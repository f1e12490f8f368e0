"""A table, and its Markdown, LaTeX and HTML. Whatever a user wrote stays text in each."""

import json
import math
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from html import escape
from itertools import groupby
from typing import NamedTuple

import numpy as np

from simstudy.report.latex import latex_number, latex_text

MARKS = {
    "f": "From the finite estimates or intervals only. Leaving out infinite ones can reverse a comparison.",
    "d": "A few replicates dominate this moment. It may not exist, and its Monte Carlo SE is unreliable.",
    "x": "Differs from the exact value by more than Monte Carlo error.",
}
_CONTINUED = " Continued."
_ROWS_ON_A_PAGE = 36
_COLUMNS_ON_A_PAGE = 78  # digits of \footnotesize across the text of an article


class Entry(NamedTuple):
    """`marks` are keys of MARKS."""

    text: str
    mcse: str = ""
    marks: str = ""


@dataclass(frozen=True)
class Table:
    """The first `keys` columns say what a row is about, and the others hold numbers. The first `factors` of
    them give its scenario.
    """

    caption: str
    head: Sequence[str]
    rows: Sequence[Sequence[Entry]]
    keys: int
    factors: int = 0

    @property
    def notes(self) -> dict[str, str]:
        """What the marks in this table mean."""
        seen = "".join({entry.marks for row in self.rows for entry in row})
        return {mark: text for mark, text in MARKS.items() if mark in seen}

    def scenario(self, row: Sequence[Entry]) -> str:
        """As in "n = 10, phi = 0.25"."""
        pairs = zip(self.head[: self.factors], row, strict=False)
        return ", ".join(f"{name} = {entry.text}" for name, entry in pairs)

    def parts(self, count: int) -> list["Table"]:
        """So many tables, among which the columns of numbers are shared out."""
        keys, caption = range(self.keys), self.caption.removesuffix(_CONTINUED)
        return [
            replace(
                self,
                caption=caption + _CONTINUED if index else self.caption,
                head=[self.head[column] for column in (*keys, *part)],
                rows=[[row[column] for column in (*keys, *part)] for row in self.rows],
            )
            for index, part in enumerate(np.array_split(range(self.keys, len(self.head)), count))
        ]

    def markdown(self) -> str:
        """The table in the Markdown of GitHub and Pandoc."""
        lines = [
            [markdown_text(name) for name in self.head],
            [":--" if column < self.keys else "--:" for column in range(len(self.head))],
            *(
                [markdown_text(entry.text) for entry in row[: self.keys]]
                + [_number(entry, "<sup>{}</sup>", " ({})") for entry in row[self.keys :]]
                for row in self.rows
            ),
        ]
        body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
        notes = [f"<sup>{mark}</sup> {text}" for mark, text in self.notes.items()]
        return "\n\n".join([markdown_text(self.caption), body, *notes]) + "\n"

    def latex(self) -> str:
        """The table for booktabs. One that is longer than a page needs longtable as well.

        If it is too wide for the page, long labels of scenarios go on lines of their own, the SEs go under
        their values, and then columns go to a further table.
        """
        first = self.factors * (sum(self._widths(stacked=False)[: self.keys]) > _COLUMNS_ON_A_PAGE // 2)
        for stacked in (False, True):
            widths = self._widths(stacked=stacked)
            if sum(widths[first:]) <= _COLUMNS_ON_A_PAGE:
                return self._latex_part(first, stacked=stacked)
        room = max(_COLUMNS_ON_A_PAGE - sum(widths[first : self.keys]), _COLUMNS_ON_A_PAGE // 3)
        count = min(math.ceil(sum(widths[self.keys :]) / room), len(widths) - self.keys)
        if count <= 1:
            return self._latex_part(first, stacked=True)
        return "\n".join(part.latex() for part in self.parts(count))

    def _widths(self, *, stacked: bool) -> list[int]:
        """In characters, with the gap between columns."""

        def width(entry: Entry) -> int:
            lengths = len(entry.text + entry.marks), len(entry.mcse) + 2 * bool(entry.mcse)
            return max(lengths) if stacked else sum(lengths)

        return [
            2 + max([*map(len, _two_lines(name)), *(width(row[column]) for row in self.rows)])
            for column, name in enumerate(self.head)
        ]

    def _latex_part(self, first: int, *, stacked: bool) -> str:
        """The columns before `first` are given on a line above each scenario's rows."""
        keys = self.keys - first
        body: list[str] = []
        scenarios = [(label, list(rows)) for label, rows in groupby(self.rows, self.scenario)]
        long = len(self.rows) * (1 + stacked) + 2 * len(scenarios) * bool(first) > _ROWS_ON_A_PAGE
        columns = "@{}" + "l" * keys + "r" * (len(self.head) - self.keys) + "@{}"
        names = [*map(latex_text, self.head[first : self.keys]), *map(_latex_heading, self.head[self.keys :])]
        head = [r"\toprule", _latex_row(names), r"\midrule"]
        for label, rows in scenarios:
            body += [r"\addlinespace"] * bool(body and (first or rows[1:]))
            for line in textwrap.wrap(label, _COLUMNS_ON_A_PAGE - 10) if first else ():
                body.append(rf"\multicolumn{{{len(names)}}}{{@{{}}l}}{{{latex_text(line)}}} \\" + "*" * long)
            for row in rows:
                numbers = [each._replace(mcse="") if stacked else each for each in row[self.keys :]]
                texts = (latex_text(entry.text) for entry in row[first : self.keys])
                body.append(_latex_row([*texts, *map(_latex_number, numbers)]))
                if stacked:
                    errors = [latex_number(each.mcse and f"({each.mcse})") for each in row[self.keys :]]
                    body[-1] += "*" * long  # no page break before the SEs
                    body.append(_latex_row([""] * keys + errors))
        notes = "".join(rf" \textsuperscript{{{mark}}}{text}" for mark, text in self.notes.items())
        caption = rf"\caption{{{latex_text(self.caption)}{notes}}}"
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

    def html(self) -> str:
        """A row has one label, which stays in view. A scenario with several rows is named above them."""
        grouped = 0 < self.factors < self.keys
        first = self.factors * grouped
        head = [", ".join(self.head[first : self.keys]), *self.head[self.keys :]]
        body = []
        for label, rows in groupby(self.rows, self.scenario):
            if grouped:
                body.append(
                    f'<tr class="group"><th colspan="{len(head)}"><span>{escape(label)}</span></th></tr>'
                )
            for row in rows:
                keys = [entry.text for entry in row[: self.keys]]
                body.append(
                    f'<tr data-keys="{escape(json.dumps(keys, ensure_ascii=False))}">'
                    f'<th scope="row">{html_name(", ".join(keys[first:]))}</th>'
                    + "".join(f"<td>{html_number(entry)}</td>" for entry in row[self.keys :])
                    + "</tr>"
                )
        names = "".join(f'<th scope="col">{html_name(name)}</th>' for name in head)
        notes = "".join(f'<p class="note"><sup>{mark}</sup> {text}</p>' for mark, text in self.notes.items())
        return (
            f'<figure class="table"><figcaption>{escape(self.caption)}</figcaption><div class="scroll" '
            f'tabindex="0"><table data-keys="{escape(json.dumps(self.head[: self.keys]))}"><thead><tr>{names}'
            f"</tr></thead><tbody>{''.join(body)}</tbody></table></div>{notes}</figure>"
        )

    def _repr_html_(self) -> str:
        return self.html()

    def __repr__(self) -> str:
        return self.markdown()


def _number(entry: Entry, marks: str, mcse: str) -> str:
    return entry.text + (entry.marks and marks.format(entry.marks)) + (entry.mcse and mcse.format(entry.mcse))


def html_name(name: str) -> str:
    """A long name may break after an underscore."""
    return escape(name).replace("_", "_<wbr>") if len(name) > 14 else escape(name)


def html_number(entry: Entry) -> str:
    text, mcse = (escape(each).replace("-", "−").replace("inf", "∞") for each in entry[:2])
    return _number(Entry(text, mcse, entry.marks), "<sup>{}</sup>", " <small>({})</small>")


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|$&~^#@]", r"\\\g<0>", " ".join(text.split()))


def _latex_number(entry: Entry) -> str:
    numbers = Entry(latex_number(entry.text), latex_number(entry.mcse), entry.marks)
    return _number(numbers, r"\textsuperscript{{{}}}", " ({})")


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
