"""Putting the report together: its answer, its figures, its tables and its text."""

import base64
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import urlencode

from simstudy.measures.evidence import FALSE_CLAIMS
from simstudy.report import describe, markup, tables, words
from simstudy.report.aim import DISTRIBUTION, asked_measure, planned_measure
from simstudy.report.contents import Contents
from simstudy.report.describe import changed_settings
from simstudy.report.diagnostics import diagnose
from simstudy.report.diagnostics.outliers import FAR
from simstudy.report.files import stems
from simstudy.report.findings import findings
from simstudy.report.findings.answer import answer
from simstudy.report.findings.finding import ALARMING, Finding
from simstudy.report.hypotheses import untested_note
from simstudy.report.latex import latex_text
from simstudy.report.lead import lead
from simstudy.report.markup import Table, markdown_text
from simstudy.report.methods_paragraph import methods_paragraph
from simstudy.report.overview import Overview, overview
from simstudy.report.page_data import page_data
from simstudy.report.plots.canvas import Plot, image, styled
from simstudy.report.plots.scales import colour
from simstudy.report.plots.selection import featured, measure_figures, replicate_figures
from simstudy.report.templating import packed, rendered

# These keep the page quick, and its print short. It says what they leave out.
_ESTIMANDS_PLOTTED = 6
_ESTIMANDS_SAMPLED = 3
_MEASURES_PRINTED = 4
_ROWS_PRINTED = 100
_COLUMNS_PRINTED = 8  # of numbers, which then fit across A4 at 8 pt
_TABLE_ENTRIES = 60_000
_DISTRIBUTIONS = ("distribution", "standardised")
_FILE_NAMES = {words.SIZE: "type_1_error", words.POWER: "power", words.UNKNOWN_NULL: "rejection"}


@dataclass(frozen=True)
class Picture:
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
class Listing:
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
    pictures: dict[str, Picture] = field(default_factory=dict)
    tables: dict[str, Listing] = field(default_factory=dict)
    printed: list[Table] = field(default_factory=list)


@dataclass
class _Assets:
    """The files of figures/ and tables/, as they are made."""

    formats: Sequence[str]
    entries_each: int
    files: dict[str, bytes] = field(default_factory=dict)

    def pictures(self, stem: str, plots: Iterable[tuple[str, Plot]]) -> dict[str, Picture]:
        found, drawn = {}, dict(plots)
        names = stems(
            _FILE_NAMES.get(kind, kind) + ("_" if kind in _FILE_NAMES.values() else "") for kind in drawn
        )
        for (kind, plot), own in zip(drawn.items(), names.values(), strict=True):
            name = f"figures/{stem}-{own}"
            self.files |= {f"{name}.{each}": image(plot.figure, each) for each in self.formats}
            width, height = plot.figure.get_size_inches()
            found[kind] = Picture(name, plot.caption, plot.alt, self.files[f"{name}.png"], (width, height))
        return found

    def listing(self, stem: str, table: Table) -> Listing:
        name = f"tables/{stem}"
        self.files |= {f"{name}.md": table.markdown().encode(), f"{name}.tex": table.latex().encode()}
        shown = replace(table, rows=table.rows[: max(self.entries_each // len(table.head), 1)])
        return Listing(name, shown, len(table.rows))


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


def _printed(contents: Contents, section: Section, performance: Table, rows: int) -> list[Table]:
    """Every main measure if that is short, or else the first alone, with the methods side by side."""
    choices = [tables.measure_table(contents, *key) for key in list(section.overview.cells)[:1]]
    table = next((each for each in (performance, *choices) if len(each.rows) <= rows), None)
    return table.parts(math.ceil((len(table.head) - table.keys) / _COLUMNS_PRINTED) or 1) if table else []


def _sections(
    contents: Contents, found: Sequence[Finding], assets: _Assets, first: tuple[str, str]
) -> list[Section]:
    """The estimand of the answer comes first. Figures go to those with the weightiest findings."""
    own = [each for each in contents.subjects if each in ("", *contents.outcomes)]
    order = list(dict.fromkeys([first[0], *(own if first[0] in own else ()), *contents.subjects]))
    names = dict(
        zip(contents.subjects, stems(each or " methods" for each in contents.subjects).values(), strict=True)
    )
    ranked = list(dict.fromkeys([first[0], *(each.estimand for each in found if each.estimand), *order]))
    sampled = [each for each in ranked if contents.has(each, "mean")][:_ESTIMANDS_SAMPLED]
    sections = []
    for estimand in order:
        section = Section(
            estimand,
            answer(contents, estimand, first[1]),
            overview(contents, estimand, first[1], first=estimand == first[0]),
        )
        if estimand in ranked[:_ESTIMANDS_PLOTTED]:
            wanted = [*found, Finding("", (), "", 1, *first)]
            section.pictures = assets.pictures(names[estimand], measure_figures(contents, wanted, estimand))
        if estimand in sampled:
            section.pictures |= assets.pictures(names[estimand], replicate_figures(contents, found, estimand))
        made = _tables(contents, section)
        section.tables = {kind: assets.listing(f"{names[estimand]}-{kind}", made[kind]) for kind in made}
        section.printed = _printed(contents, section, made["performance"], _ROWS_PRINTED)
        sections.append(section)
    return sections


def _embedded(sections: Sequence[Section], found: Sequence[Finding], measure: str) -> list[Picture]:
    """The figures of measures that are printed: the first, and those of the weightiest findings."""
    pictures = {
        (each.estimand, kind): picture for each in sections for kind, picture in each.pictures.items()
    }
    wanted = dict.fromkeys(
        [
            *((each.estimand, measure) for each in sections[:2]),
            *((each.estimand, each.measure) for each in found),
        ]
    )
    return [pictures[key] for key in wanted if key in pictures][:_MEASURES_PRINTED]


def _headlines(contents: Contents, sections: Sequence[Section], found: Sequence[Finding]) -> list[Finding]:
    """The first estimand's answer, with the like of its first sentence for a few others, and any alarm."""
    first, rest = sections[0].answer[:1], sections[0].answer[1:]
    alike = {each.measure for each in first}
    alike |= set(words.REJECTIONS) if alike & set(words.REJECTIONS) else set()
    others = [each for section in sections[1:4] for each in section.answer[:1]]
    beside = [each for each in others if each.measure in alike or each.estimand in ("", *contents.outcomes)]
    alarms = [each for each in found if each.topic in ("Theory", "Cautions") and each.weight >= ALARMING]
    return [*first, *beside, *rest, *alarms[:2]]


def _leading_picture(contents: Contents, estimand: str, measure: str) -> str:
    """What goes above the table of the answer, if anything does."""
    if measure == planned_measure(contents, estimand):
        return "chart"
    return "distributions" if asked_measure(contents) == DISTRIBUTION else ""


def _evidence(contents: Contents, finding: Finding) -> str:
    """The address of what shows a finding."""
    if not (finding.measure and contents.has(finding.estimand, finding.measure)):
        return "#failures" if finding.topic == "Failures" else ""
    return "#chart?" + urlencode({"estimand": finding.estimand, "measure": finding.measure})


def _topics(found: Sequence[Finding]) -> dict[str, list[Finding]]:
    topics: dict[str, list[Finding]] = {}
    for finding in found:
        topics.setdefault(finding.topic, []).append(finding)
    return topics


@styled()
def build(contents: Contents, formats: Sequence[str]) -> tuple[str, dict[str, bytes]]:
    """The page, and the other files by their paths in the results folder."""
    found, diagnostics = findings(contents), diagnose(contents)
    first = estimand, measure = lead(contents, found)
    assets = _Assets(formats, _TABLE_ENTRIES // (3 * len(contents.subjects)))
    sections, paragraph = _sections(contents, found, assets, first), methods_paragraph(contents)
    assets.files["tables/methods.md"] = f"{markdown_text(paragraph)}\n".encode()
    assets.files["tables/methods.tex"] = f"{latex_text(paragraph)}\n".encode()
    picks, constants = tables.picks_table(contents), tables.constants_table(contents)
    opening = {"estimand": estimand, "measure": measure, "scenario": featured(contents, found, estimand)}
    page = rendered(
        Path(__file__).with_name("templates") / "report.html",
        data=packed(page_data(contents, diagnostics, opening)),
        contents=contents,
        manifest=contents.manifest,
        describe=describe,
        words=words,
        markup=markup,
        evidence=lambda finding: _evidence(contents, finding),
        colours={name: colour(method) for method, name in enumerate(contents.methods)},
        replicates=tables.replicates_text(contents),
        changes=changed_settings(contents),
        notes=words.paragraphs(contents.study.get("notes", "")),
        leads=_leading_picture(contents, estimand, measure),
        topics=_topics(found),
        untested=untested_note(contents.manifest),
        headlines=_headlines(contents, sections, found),
        false_claims=FALSE_CLAIMS,
        sections=sections,
        formats=formats,
        embedded=_embedded(sections, found, measure),
        distributions=[sections[0].pictures[kind] for kind in _DISTRIBUTIONS if kind in sections[0].pictures],
        picks=assets.listing("model_choice", picks) if picks.rows else None,
        constants=assets.listing("constants", constants) if constants.rows else None,
        statuses=assets.listing("statuses", tables.status_table(contents)),
        paragraph=paragraph,
        diagnostics=diagnostics,
        far=FAR,
        rows_printed=_ROWS_PRINTED,
    )
    return page, assets.files
