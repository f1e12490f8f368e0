"""Putting the report together: its figures, its tables and its text."""

import base64
import gzip
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from importlib.resources import files

import jinja2

from simstudy.report import describe, tables, words
from simstudy.report.contents import Contents
from simstudy.report.evidence import FALSE_CLAIMS
from simstudy.report.files import stems
from simstudy.report.findings import Finding, findings
from simstudy.report.markup import Table, latex_text, markdown_text
from simstudy.report.plots.canvas import Plot, colour, image, styled
from simstudy.report.plots.selection import measure_figures, replicate_figures
from simstudy.report.survey import FAR, survey

# These keep the page quick and under 10 MB. What they leave out is in the files beside it.
_ESTIMANDS_PLOTTED = 6
_ESTIMANDS_SAMPLED = 3
_IMAGE_BYTES = 3_000_000
_TABLE_ENTRIES = 40_000


@dataclass(frozen=True)
class Picture:
    """`data` is the PNG in base 64, or empty where the page has no room for it."""

    file: str
    caption: str
    alt: str
    data: str
    width: int
    height: int


@dataclass(frozen=True)
class Listing:
    """A table as the page shows it, which may be only its first rows."""

    file: str
    table: Table
    rows: int


@dataclass
class Section:
    """What the page shows of one estimand."""

    estimand: str
    measures: dict[str, Picture] = field(default_factory=dict)
    replicates: dict[str, Picture] = field(default_factory=dict)
    tables: dict[str, Listing] = field(default_factory=dict)


@dataclass
class _Assets:
    """The files of figures/ and tables/, as they are made."""

    formats: Sequence[str]
    entries_each: int
    files: dict[str, bytes] = field(default_factory=dict)
    embedded: int = 0

    def pictures(self, stem: str, plots: Iterable[tuple[str, Plot]]) -> dict[str, Picture]:
        found = {}
        for kind, plot in plots:
            name = f"figures/{stem}-{kind}"
            self.files |= {f"{name}.{each}": image(plot.figure, each) for each in self.formats}
            png = self.files[f"{name}.png"]
            self.embedded += len(png)
            data = base64.b64encode(png).decode() if self.embedded <= _IMAGE_BYTES else ""
            width, height = (round(105 * inches) for inches in plot.figure.get_size_inches())
            found[kind] = Picture(f"{name}.png", plot.caption, plot.alt, data, width, height)
        return found

    def listing(self, stem: str, table: Table) -> Listing:
        name = f"tables/{stem}"
        self.files |= {f"{name}.md": table.markdown().encode(), f"{name}.tex": table.latex().encode()}
        shown = replace(table, rows=table.rows[: max(self.entries_each // len(table.head), 1)])
        return Listing(f"{name}.md", shown, len(table.rows))


def _tables(contents: Contents, estimand: str) -> dict[str, Table]:
    found = {
        "performance": tables.performance_table(contents, estimand),
        "exact": tables.exact_table(contents, estimand),
        "common": tables.common_table(contents, estimand),
        "comparisons": tables.comparison_table(contents, estimand),
    }
    return {kind: table for kind, table in found.items() if table.rows}


def _topics(found: Sequence[Finding]) -> dict[str, list[Finding]]:
    topics: dict[str, list[Finding]] = {}
    for finding in found:
        topics.setdefault(finding.topic, []).append(finding)
    return topics


def _paragraphs(text: str) -> list[str]:
    return [" ".join(each.split()) for each in re.split(r"\n\s*\n", text) if each.strip()]


@styled()
def build(contents: Contents, formats: Sequence[str]) -> tuple[str, dict[str, bytes]]:
    """The page, and the other files by their paths in the results folder."""
    found, names = findings(contents), stems(contents.estimands)
    made = {estimand: _tables(contents, estimand) for estimand in contents.estimands}
    assets = _Assets(formats, _TABLE_ENTRIES // (1 + sum(map(len, made.values()))))
    sections = {estimand: Section(estimand) for estimand in contents.estimands}
    ranked = list(dict.fromkeys([*(each.estimand for each in found if each.estimand), *contents.estimands]))
    for estimand in ranked[:_ESTIMANDS_PLOTTED]:
        sections[estimand].measures = assets.pictures(
            names[estimand], measure_figures(contents, found, estimand)
        )
    estimated = [each for each in ranked if contents.has(each, "mean")]
    for estimand in estimated[:_ESTIMANDS_SAMPLED]:
        sections[estimand].replicates = assets.pictures(
            names[estimand], replicate_figures(contents, found, estimand)
        )
    for estimand, each in made.items():
        sections[estimand].tables = {
            kind: assets.listing(f"{names[estimand]}-{kind}", each[kind]) for kind in each
        }
    shown = (each for each in found if each.estimand and each.measure in sections[each.estimand].measures)
    lead = next((sections[each.estimand].measures.pop(each.measure) for each in shown), None)
    picks = tables.picks_table(contents)
    paragraph, seen = describe.methods_paragraph(contents), survey(contents)
    assets.files["tables/methods.md"] = f"{markdown_text(paragraph)}\n".encode()
    assets.files["tables/methods.tex"] = f"{latex_text(paragraph)}\n".encode()
    views = json.dumps(list(seen.views.values()), ensure_ascii=False).encode()
    templates = files("simstudy.report") / "templates"
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    page = environment.from_string((templates / "report.html").read_text(encoding="utf-8")).render(
        style=(templates / "report.css").read_text(encoding="utf-8"),
        script=(templates / "report.js").read_text(encoding="utf-8"),
        contents=contents,
        manifest=contents.manifest,
        describe=describe,
        words=words,
        colours={name: colour(method) for method, name in enumerate(contents.methods)},
        replicates=tables.replicates_text(contents),
        notes=_paragraphs(contents.study.get("notes", "")),
        topics=_topics(found),
        false_claims=FALSE_CLAIMS,
        lead=lead,
        sections=list(sections.values()),
        unplotted=list(dict.fromkeys([*estimated[_ESTIMANDS_SAMPLED:], *ranked[_ESTIMANDS_PLOTTED:]])),
        picks=assets.listing("model_choice", picks) if picks.rows else None,
        statuses=assets.listing("statuses", tables.status_table(contents)),
        paragraph=paragraph,
        survey=seen,
        far=FAR,
        views=base64.b64encode(gzip.compress(views, 6, mtime=0)).decode(),
    )
    return page, assets.files
