"""What the report has for each estimand, and the files of figures/ and tables/ that this makes."""

import base64
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from simstudy.report import tables, words
from simstudy.report.contents import Contents
from simstudy.report.files import stems
from simstudy.report.findings.answer import answer
from simstudy.report.findings.finding import Finding
from simstudy.report.markup import Table
from simstudy.report.overview import Overview, overview
from simstudy.report.plots.canvas import Plot, image
from simstudy.report.plots.selection import measure_figures, replicate_figures

# These keep the page quick, and its print short. It says what they leave out.
_ESTIMANDS_PLOTTED = 6
_ESTIMANDS_SAMPLED = 3
ROWS_PRINTED = 100
_COLUMNS_PRINTED = 8  # of numbers, which then fit across A4 at 8 pt
_TABLE_ENTRIES = 60_000
_FILE_NAMES = {words.SIZE: "type_1_error", words.POWER: "power", words.UNKNOWN_NULL: "rejection"}


@dataclass(frozen=True)
class FigureFile:
    """A file of figures/, without its suffix. Its size is in inches."""

    file: str
    caption: str
    alt: str
    png: bytes
    size: tuple[float, float]

    @property
    def data(self) -> str:
        return base64.b64encode(self.png).decode()


@dataclass(frozen=True)
class TableFile:
    """A table as the page shows it, which may be only its first rows."""

    file: str
    table: Table
    rows: int


@dataclass
class Section:
    """What the page shows of one estimand. `printed` are the tables that stand for `tables` on paper."""

    estimand: str
    answer: list[Finding]
    overview: Overview
    pictures: dict[str, FigureFile] = field(default_factory=dict)
    tables: dict[str, TableFile] = field(default_factory=dict)
    printed: list[Table] = field(default_factory=list)


@dataclass
class Files:
    """The files of figures/ and tables/, as they are made."""

    formats: Sequence[str]
    sections: int
    made: dict[str, bytes] = field(default_factory=dict)

    def pictures(self, stem: str, plots: Iterable[tuple[str, Plot]]) -> dict[str, FigureFile]:
        found, drawn = {}, dict(plots)
        names = stems(
            _FILE_NAMES.get(kind, kind) + ("_" if kind in _FILE_NAMES.values() else "") for kind in drawn
        )
        for (kind, plot), own in zip(drawn.items(), names.values(), strict=True):
            name = f"figures/{stem}-{own}"
            self.made |= {f"{name}.{each}": image(plot.figure, each) for each in self.formats}
            width, height = plot.figure.get_size_inches()
            found[kind] = FigureFile(name, plot.caption, plot.alt, self.made[f"{name}.png"], (width, height))
        return found

    def listing(self, stem: str, table: Table) -> TableFile:
        name = f"tables/{stem}"
        self.made |= {f"{name}.md": table.markdown().encode(), f"{name}.tex": table.latex().encode()}
        room = _TABLE_ENTRIES // (3 * self.sections)  # a section has about three long tables
        shown = replace(table, rows=table.rows[: max(room // len(table.head), 1)])
        return TableFile(name, shown, len(table.rows))


def _tables(contents: Contents, section: Section) -> dict[str, Table]:
    estimand = section.estimand
    found = {
        "overview": section.overview.table(),
        "sample_size": tables.sample_size_table(contents, estimand),
        "performance": tables.performance_table(contents, estimand),
        "exact": tables.exact_table(contents, estimand),
        "common": tables.common_table(contents, estimand),
        "comparisons": tables.comparison_table(contents, estimand),
    }
    return {kind: table for kind, table in found.items() if table.rows}


def _printed(contents: Contents, section: Section, performance: Table) -> list[Table]:
    """Every main measure if that is short, or else the first alone, with the methods side by side."""
    choices = [tables.measure_table(contents, *key) for key in list(section.overview.cells)[:1]]
    table = next((each for each in (performance, *choices) if len(each.rows) <= ROWS_PRINTED), None)
    return table.parts(math.ceil((len(table.head) - table.keys) / _COLUMNS_PRINTED) or 1) if table else []


def sections_of(
    contents: Contents, found: Sequence[Finding], files: Files, first: tuple[str, str]
) -> list[Section]:
    """The estimand of the answer comes first. Figures go to those with the weightiest findings."""
    own = [each for each in contents.subjects if each in ("", *contents.outcomes)]
    order = list(dict.fromkeys([first[0], *(own if first[0] in own else ()), *contents.subjects]))
    names = stems(each or " methods" for each in contents.subjects)
    ranked = list(dict.fromkeys([first[0], *(each.estimand for each in found if each.estimand), *order]))
    sampled = [each for each in ranked if contents.has(each, "mean")][:_ESTIMANDS_SAMPLED]
    sections = []
    for estimand in order:
        stem = names[estimand or " methods"]
        section = Section(
            estimand,
            answer(contents, estimand, first[1]),
            overview(contents, estimand, first[1], first=estimand == first[0]),
        )
        if estimand in ranked[:_ESTIMANDS_PLOTTED]:
            wanted = [*found, Finding("", (), "", 1, *first)]
            section.pictures = files.pictures(stem, measure_figures(contents, wanted, estimand))
        if estimand in sampled:
            section.pictures |= files.pictures(stem, replicate_figures(contents, found, estimand))
        made = _tables(contents, section)
        section.tables = {kind: files.listing(f"{stem}-{kind}", made[kind]) for kind in made}
        section.printed = _printed(contents, section, made["performance"])
        sections.append(section)
    return sections
