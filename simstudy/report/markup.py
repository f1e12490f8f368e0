"""A table, and its Markdown, LaTeX and HTML. Whatever a user wrote stays text in each."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import NamedTuple

MARKS = {
    "f": "From the finite estimates or intervals only. Leaving out infinite ones can reverse a comparison.",
    "d": "A few replicates dominate this moment. It may not exist, and its Monte Carlo SE is unreliable.",
    "x": "Differs from the exact value by more than Monte Carlo error.",
}
_ROWS_ON_A_PAGE = 36
_COLUMNS_ON_A_PAGE = 85  # characters of \footnotesize across a text block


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
        """The table for booktabs. One that is longer than a page needs longtable as well."""
        long, keys = len(self.rows) > _ROWS_ON_A_PAGE, self.keys
        stacked = self._width() > _COLUMNS_ON_A_PAGE
        long |= stacked and 2 * len(self.rows) > _ROWS_ON_A_PAGE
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
                body[-1] += "*" * long
                body.append(_latex_row([""] * keys + errors))
        notes = "".join(rf" \textsuperscript{{{mark}}}{text}" for mark, text in self.notes.items())
        caption = rf"\caption{{{latex_text(self.caption)}{notes}}}"
        size = r"\footnotesize\setlength{\tabcolsep}{4pt}"
        if long:
            top = [rf"\begin{{longtable}}{{{columns}}}", caption + r" \\", *head, r"\endfirsthead", *head]
            lines = [r"% \usepackage{booktabs,longtable}", rf"\begingroup{size}", *top, r"\endhead"]
            lines += [*body, r"\bottomrule", r"\end{longtable}", r"\endgroup"]
        else:
            top = [r"\begin{table}", rf"\centering{size}", caption, rf"\begin{{tabular}}{{{columns}}}", *head]
            lines = [
                r"% \usepackage{booktabs}",
                *top,
                *body,
                r"\bottomrule",
                r"\end{tabular}",
                r"\end{table}",
            ]
        return "\n".join(lines) + "\n"

    def _width(self) -> int:
        widths = (
            max(len(entry.text) + len(entry.mcse) + 3 * bool(entry.mcse) for entry in column)
            for column in zip(*self.rows, strict=True)
        )
        return sum(width + 2 for width in widths)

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
    return _number(entry, "<sup>{}</sup>", " <small>({})</small>").replace("-", "−")


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|$&~^#@]", r"\\\g<0>", " ".join(text.split()))


_LATEX = {character: f"\\{character}" for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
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
        number = number.replace("inf", r"\infty").replace(",", "{,}")
        return number and "$" + re.sub(r"e(-?)\+?0*(\d+)", r"{\\times}10^{\1\2}", number) + "$"

    return _number(
        Entry(maths(entry.text), maths(entry.mcse), entry.marks), r"\textsuperscript{{{}}}", " ({})"
    )


def _latex_heading(name: str) -> str:
    """Several words take two lines, so that the heading is no wider than its numbers."""
    return r"\shortstack[r]{" + latex_text(name).replace(" ", r"\\", 1) + "}"


def _latex_row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"
