from pathlib import Path
from typing import Any

import click

from simstudy.cli import options

_SHOWN = 10


@click.command("verify")
@options.folder
@click.option("--sample", type=options.Whole(1), default=30, show_default=True, help="Blocks to recompute.")
@options.moved_study
@options.jobs
def command(folder: Path, **given: Any) -> None:
    """Recompute some stored replicates, and say whether they match.

    The exit status is 1 if they do not. This runs any Python that the study names.
    """
    from simstudy.workflows.verify import TOLERANCE, verify

    verdict = verify(folder, **given)
    if verdict.replicates:
        click.echo(
            f"Recomputed {verdict.replicates:,} replicates from {verdict.scenarios:,} of the scenarios."
        )
    if verdict:
        closeness = (
            f"to {verdict.largest:.0e} (the limit is {TOLERANCE:.0e})" if verdict.largest else "bit for bit"
        )
        click.echo(f"They match {closeness}. The files are intact, and the summary follows from them.")
    else:
        click.echo("The results do not match:")
        for fault in verdict.faults[:_SHOWN]:
            click.echo(f"  {fault}")
        if len(verdict.faults) > _SHOWN:
            click.echo(f"  ... and {len(verdict.faults) - _SHOWN:,} more")
    if verdict.changes:
        click.echo("\n  ".join(["Since the run:", *verdict.changes]))
    elif verdict:
        click.echo("The versions and the code are those of the run.")
    else:
        click.echo("No change is seen in the versions, the code, or the files that it is known to read.")
    if not verdict:
        click.get_current_context().exit(1)
