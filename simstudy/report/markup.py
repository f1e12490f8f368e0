"""A table, and its Markdown, LaTeX and HTML. Whatever a user wrote stays text in each."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import NamedTuple

import numpy as np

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
    """The first `keys` columns say what a row is about, and the others hold numbers."""

    caption: str
    head: Sequence[str]
    rows: Sequence[Sequence[Entry]]
    keys: int

    @property
    def notes(self) -> dict[str, str]:
        """What the marks in this table mean."""
        seen = "".join({entry.marks for row in self.rows for entry in row})
        return {mark: text for mark, text in MARKS.items() if mark in seen}

    def starts_group(self, row: int) -> bool:
        """Whether a row begins a scenario that has several."""
        if not 0 < row < len(self.rows) - 1:
            return False
        count = self.head.index("Method") if "Method" in self.head else 0
        before, this, after = (each[:count] for each in self.rows[row - 1 : row + 2])
        return before != this == after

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

        If it is too wide for the page, the SEs go under their values, and then columns go to a further table.
        """
        for stacked in (False, True):
            widths = self._widths(stacked=stacked)
            if sum(widths) <= _COLUMNS_ON_A_PAGE:
                return self._latex_part(stacked=stacked)
        room = max(_COLUMNS_ON_A_PAGE - sum(widths[: self.keys]), _COLUMNS_ON_A_PAGE // 3)
        numbers = range(self.keys, len(widths))
        count = min(math.ceil(sum(widths[self.keys :]) / room), len(numbers))
        if count <= 1:
            return self._latex_part(stacked=True)
        parts = [[*range(self.keys), *each] for each in np.array_split(numbers, count)]
        return "\n".join(
            Table(
                self.caption.removesuffix(_CONTINUED) + _CONTINUED if index else self.caption,
                [self.head[column] for column in part],
                [[row[column] for column in part] for row in self.rows],
                self.keys,
            ).latex()
            for index, part in enumerate(parts)
        )

    def _widths(self, *, stacked: bool) -> list[int]:
        """In characters, with the gap between columns."""

        def width(entry: Entry) -> int:
            lengths = len(entry.text + entry.marks), len(entry.mcse) + 2 * bool(entry.mcse)
            return max(lengths) if stacked else sum(lengths)

        return [
            2 + max([*map(len, _two_lines(name)), *(width(row[column]) for row in self.rows)])
            for column, name in enumerate(self.head)
        ]

    def _latex_part(self, *, stacked: bool) -> str:
        keys, long = self.keys, len(self.rows) * (1 + stacked) > _ROWS_ON_A_PAGE
        columns = "@{}" + "l" * keys + "r" * (len(self.head) - keys) + "@{}"
        names = [*map(latex_text, self.head[:keys]), *map(_latex_heading, self.head[keys:])]
        head = [r"\toprule", _latex_row(names), r"\midrule"]
        body = []
        for index, row in enumerate(self.rows):
            body += [r"\addlinespace"] * self.starts_group(index)
            numbers = [_latex_number(entry._replace(mcse="") if stacked else entry) for entry in row[keys:]]
            body.append(_latex_row([*(latex_text(entry.text) for entry in row[:keys]), *numbers]))
            if stacked:
                errors = [_latex_number(Entry(entry.mcse and f"({entry.mcse})")) for entry in row[keys:]]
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
        kinds = [' class="key"' if column < self.keys else "" for column in range(len(self.head))]
        head = "".join(
            f'<th scope="col"{kind}>{escape(name)}</th>' for name, kind in zip(self.head, kinds, strict=True)
        )
        rows = [
            ('<tr class="group">' if self.starts_group(index) else "<tr>")
            + "".join(f'<td class="key">{escape(entry.text)}</td>' for entry in row[: self.keys])
            + "".join(f"<td>{html_number(entry)}</td>" for entry in row[self.keys :])
            + "</tr>"
            for index, row in enumerate(self.rows)
        ]
        notes = "".join(f'<p class="note"><sup>{mark}</sup> {text}</p>' for mark, text in self.notes.items())
        return (
            f'<figure class="table"><figcaption>{escape(self.caption)}</figcaption>'
            f'<div class="scroll" tabindex="0"><table><thead><tr>{head}</tr></thead>'
            f"<tbody>{''.join(rows)}</tbody></table></div>{notes}</figure>"
        )

    def _repr_html_(self) -> str:
        return self.html()

    def __repr__(self) -> str:
        return self.markdown()


def _number(entry: Entry, marks: str, mcse: str) -> str:
    return entry.text + (entry.marks and marks.format(entry.marks)) + (entry.mcse and mcse.format(entry.mcse))


def html_number(entry: Entry) -> str:
    return _number(entry, "<sup>{}</sup>", " <small>({})</small>").replace("-", "−").replace("(<", "(&lt;")


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|$&~^#@]", r"\\\g<0>", " ".join(text.split()))


_LATEX = {character: f"\\{character}" for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"$\sim$",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After the \\ that ends a row, these would be read as its options.
    "[": "{[}",
    "*": "{*}",
    "−": "$-$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "≠": r"$\neq$",
    "∞": r"$\infty$",
}
# pdfLaTeX has no Greek in text. Capitals that look Latin have no command, and omicron has none at all.
_LATEX |= {
    letter: f"$\\{name.capitalize() if letter.isupper() else name}$"
    for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
    for name in [unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")]
}
_LATEX |= {chr(0x2080 + digit): f"$_{digit}$" for digit in range(10)}
_LATEX_CODES = str.maketrans(_LATEX)


def latex_text(text: str) -> str:
    return re.sub(r"-(?=-)", "-{}", " ".join(text.split()).translate(_LATEX_CODES))


def _latex_number(entry: Entry) -> str:
    def maths(number: str) -> str:
        number = number.replace("inf", r"\infty").replace(",", "{,}").replace("<", "{<}")
        return number and "$" + re.sub(r"e(-?)\+?0*(\d+)", r"{\\times}10^{\1\2}", number) + "$"

    return _number(
        Entry(maths(entry.text), maths(entry.mcse), entry.marks), r"\textsuperscript{{{}}}", " ({})"
    )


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
