"""What several commands print. This loads pandas, so a command imports it only when it runs."""

from collections.abc import Iterable

import click

from simstudy.report.files import REPORT
from simstudy.report.hypotheses import untested_note
from simstudy.report.terminal.summary import print_summary
from simstudy.report.words import printable
from simstudy.workflows.results import Results


def show_results(results: Results, report: bool, remarks: Iterable[str] = ()) -> None:
    """Print the summary, and where to find the rest."""
    print_summary(results.folder)
    for line in filter(None, [untested_note(results.manifest), *remarks]):
        click.echo(printable(line))
    click.echo(f"Report: {results.path / REPORT}" if report else f"Results: {results.path}")
