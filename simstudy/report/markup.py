"""A table, and its Markdown, LaTeX and HTML. Whatever a user wrote stays text in each."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from html import escape
from itertools import groupby
from typing import NamedTuple

import numpy as np

from simstudy.report.latex_table import latex_table
from simstudy.report.words import settings, typeset

MARKS = {
    "f": "From the finite estimates or intervals only. Leaving out infinite ones can reverse a comparison.",
    "d": "A few replicates dominate this moment. It may not exist, and its Monte Carlo SE is unreliable.",
    "x": "Differs from the exact value by more than Monte Carlo error.",
}
_CONTINUED = " Continued."


class Entry(NamedTuple):
    """`marks` are keys of MARKS."""

    text: str
    mcse: str = ""
    marks: str = ""

    def written(self, marks: str, mcse: str) -> str:
        """With its marks and its Monte Carlo SE, if it has them, each put into a template."""
        return self.text + (self.marks and marks.format(self.marks)) + (self.mcse and mcse.format(self.mcse))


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
        return settings({self.head[column]: row[column].text for column in range(self.factors)})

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
                + [entry.written("<sup>{}</sup>", " ({})") for entry in row[self.keys :]]
                for row in self.rows
            ),
        ]
        body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
        notes = [f"<sup>{mark}</sup> {text}" for mark, text in self.notes.items()]
        return "\n\n".join([markdown_text(self.caption), body, *notes]) + "\n"

    def latex(self) -> str:
        """The table for booktabs. One that is longer than a page needs longtable as well."""
        return latex_table(self)

    def html(self) -> str:
        """A row has one label, which stays in view. A scenario with several rows is named above them."""
        grouped = 0 < self.factors < self.keys
        first = self.factors * grouped
        head = [", ".join(self.head[first : self.keys]), *self.head[self.keys :]]
        body = []
        for label, rows in groupby(self.rows, self.scenario):
            if grouped:
                cell = f'<th colspan="{len(head)}" style="text-align: left">'  # a notebook has no style sheet
                body.append(f'<tr class="group">{cell}<span>{escape(label)}</span></th></tr>')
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


def html_name(name: str) -> str:
    """A long name may break after an underscore."""
    return escape(name).replace("_", "_<wbr>") if len(name) > 14 else escape(name)


def html_number(entry: Entry) -> str:
    text, mcse = (typeset(escape(each)) for each in entry[:2])
    return Entry(text, mcse, entry.marks).written("<sup>{}</sup>", " <small>({})</small>")


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|$&~^#@]", r"\\\g<0>", " ".join(text.split()))
