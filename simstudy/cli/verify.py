from pathlib import Path
from typing import Any

import click

from simstudy.cli import options


@click.command("verify")
@options.folder
@click.option("--sample", type=options.Whole(1), default=30, show_default=True, help="Blocks to recompute.")
@options.moved_study
@options.jobs
def command(folder: Path, **given: Any) -> None:
    """Recompute some stored replicates, and say whether they match.

    The exit status is 1 if they do not. This runs any Python or R that the study names.
    """
    from simstudy.workflows.verify import verify

    click.echo(verdict := verify(folder, **given))
    if not verdict:
        click.get_current_context().exit(1)
