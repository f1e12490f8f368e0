"""What several commands print. This loads pandas, so a command imports it only when it runs."""

from collections.abc import Iterable

import click

from simstudy.report.files import REPORT
from simstudy.report.terminal import print_summary
from simstudy.report.words import printable, series
from simstudy.store.manifest import Manifest
from simstudy.study.mistakes import ask_for_h0
from simstudy.workflows.results import Results


def show_results(results: Results, report: bool, remarks: Iterable[str] = ()) -> None:
    """Print the summary, and where to find the rest."""
    print_summary(results.folder)
    for line in (*_untested(results.manifest), *remarks):
        click.echo(printable(line))
    click.echo(f"Report: {results.path / REPORT}" if report else f"Results: {results.path}")


def _untested(manifest: Manifest) -> list[str]:
    """A line on the methods that give no p-value for want of an h0."""
    estimands = manifest.study.get("estimands") or ()
    idle = {
        method: name
        for method, each in manifest.descriptions.items()
        for name in reversed(each.untested)
        if name in estimands
    }
    if not idle:
        return []
    return [f"No p-value from {series(list(idle))}. {ask_for_h0(next(iter(idle.values())), manifest.study)}."]
