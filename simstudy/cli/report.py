from pathlib import Path

import click

from simstudy.cli import options


@click.command("report")
@options.folder
@options.formats
def command(folder: Path, formats: tuple[str, ...]) -> None:
    """Rebuild a folder's summary and report from its replicates."""
    from simstudy.report.terminal import print_summary
    from simstudy.workflows.rebuild import rebuild

    print_summary(rebuild(folder, formats=formats).folder)
    click.echo(f"Report: {folder / 'report.html'}")
