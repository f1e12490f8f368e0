from pathlib import Path
from typing import Any

import click

from simstudy.cli import options


@click.command("check")
@options.study
@options.replicates
@options.jobs
@options.seed
@options.settings
def command(study: Path, **given: Any) -> None:
    """Validate a study, pilot it, and forecast time and disk.

    Nothing is written.
    """
    from simstudy.workflows.check import check

    click.echo(check(study, **given))
