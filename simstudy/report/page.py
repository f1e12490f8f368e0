"""Putting the report's page together: what goes first, and what is printed."""

from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlencode

from simstudy.measures.evidence import FALSE_CLAIMS
from simstudy.report import describe, markup, tables, words
from simstudy.report.aim import DISTRIBUTION, asked_measure, planned_measure
from simstudy.report.contents import Contents
from simstudy.report.describe import changed_settings
from simstudy.report.diagnostics import diagnose
from simstudy.report.diagnostics.outliers import FAR
from simstudy.report.findings import findings
from simstudy.report.findings.finding import ALARMING, Finding
from simstudy.report.hypotheses import untested_note
from simstudy.report.latex import latex_text
from simstudy.report.lead import lead
from simstudy.report.markup import markdown_text
from simstudy.report.methods_paragraph import methods_paragraph
from simstudy.report.page_data import page_data
from simstudy.report.plots.canvas import styled
from simstudy.report.plots.scales import colour
from simstudy.report.plots.selection import featured
from simstudy.report.sections import ROWS_PRINTED, FigureFile, Files, Section, sections_of
from simstudy.report.templating import packed, rendered

_MEASURES_PRINTED = 4  # figures, which keeps the print short
_DISTRIBUTIONS = ("distribution", "standardised")


def _embedded(sections: Sequence[Section], found: Sequence[Finding], measure: str) -> list[FigureFile]:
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
    files = Files(formats, len(contents.subjects))
    sections, paragraph = sections_of(contents, found, files, first), methods_paragraph(contents)
    files.made["tables/methods.md"] = f"{markdown_text(paragraph)}\n".encode()
    files.made["tables/methods.tex"] = f"{latex_text(paragraph)}\n".encode()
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
        picks=files.listing("model_choice", picks) if picks.rows else None,
        constants=files.listing("constants", constants) if constants.rows else None,
        statuses=files.listing("statuses", tables.status_table(contents)),
        paragraph=paragraph,
        diagnostics=diagnostics,
        far=FAR,
        rows_printed=ROWS_PRINTED,
    )
    return page, files.made
