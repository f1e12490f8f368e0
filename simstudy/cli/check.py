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
    import pandas as pd

    from simstudy.cli.show import show_table
    from simstudy.outcome import STATUSES, Status
    from simstudy.workflows.check import check
    from simstudy.workflows.progress import disk_space, duration

    found = check(study, **given)
    plan, troubles = found.plan, found.troubles
    click.echo(
        f"{study} is valid. Methods: {', '.join(plan.study.methods)}.\n\nScenarios: {len(plan.scenarios):,}"
    )
    labels = [
        {"scenario": each.number, **{k: str(v) for k, v in each.factors.items()}} for each in plan.scenarios
    ]
    show_table(pd.DataFrame(labels), 24)
    click.echo(f"\nThe first data set of scenario 1{plan.scenarios[0].where()}")
    show_table(found.data, 6)
    failed = troubles["status"].isin(STATUSES[Status.NOT_CONVERGED :])
    click.echo(f"\nPilot: {sum(found.pilot.values()):,} replicates from {len(found.pilot)} of the scenarios")
    for title, rows in (
        ("Failures", troubles[failed]),
        ("Boundary or infinite estimates", troubles[~failed]),
    ):
        click.echo(f"{title}:" if len(rows) else f"{title}: none")
        if len(rows):
            show_table(rows, 24)
    about = "" if isinstance(plan.study.replicates, int) else "about "
    cores = "one core" if found.jobs == 1 else f"{found.jobs} cores"
    click.echo(f"\nThe whole study: {about}{found.replicates:,} replicates")
    click.echo(f"Expected time: about {duration(found.seconds)} on {cores}, plus start-up and the report")
    click.echo(f"Expected disk: about {disk_space(found.size)}")
