from pathlib import Path

import click

from simstudy.cli import options


@click.command("report")
@options.folder
@options.formats
def command(folder: Path, formats: tuple[str, ...]) -> None:
    """Rebuild a folder's summary and report from its replicates."""
    from simstudy.cli.show import show_results
    from simstudy.workflows.rebuild import rebuild

    show_results(rebuild(folder, formats=formats), report=True)
