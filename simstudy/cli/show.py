"""What several commands print. This loads pandas, so a command imports it only when it runs."""

from collections.abc import Iterable

import click
import pandas as pd

from simstudy.report.files import REPORT
from simstudy.report.terminal import print_summary
from simstudy.report.words import printable
from simstudy.workflows.results import Results


def show_table(table: pd.DataFrame, most: int | None = None, err: bool = False) -> None:
    """Print up to `most` rows, without the columns that are empty."""
    shown = table.head(most or len(table)).replace("", None).dropna(axis="columns", how="all")
    text = shown.map(
        lambda cell: "" if pd.isna(cell) else f"{cell:.6g}" if isinstance(cell, float) else str(cell)
    )
    for line in text.to_string(index=False).splitlines():
        click.echo(f"  {line.rstrip()}", err=err)
    if len(shown) < len(table):
        click.echo(f"  ... and {len(table) - len(shown):,} more rows", err=err)


def show_results(results: Results, report: bool, remarks: Iterable[str] = ()) -> None:
    """Print the summary, and where to find the rest."""
    print_summary(results.folder)
    for line in remarks:
        click.echo(printable(line))
    click.echo(f"Report: {results.path / REPORT}" if report else f"Results: {results.path}")
