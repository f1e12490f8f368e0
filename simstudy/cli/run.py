from pathlib import Path

import click


@click.command("run")
@click.argument("study", type=click.Path(path_type=Path))
@click.option("--out", type=click.Path(path_type=Path), help="The results folder.  [default: results/NAME]")
@click.option("--replicates", type=int, help="Replicates in each scenario.")
@click.option("--jobs", type=click.IntRange(1), help="Worker processes.  [default: all cores]")
@click.option("--seed", type=int)
@click.option("--report/--no-report", default=True, help="Write report.html, figures and tables.")
def command(
    study: Path, out: Path | None, replicates: int | None, jobs: int | None, seed: int | None, report: bool
) -> None:
    """Run a study, and write its results and report."""
    from simstudy.workflows.run import run

    run(study, out, replicates=replicates, jobs=jobs, seed=seed, report=report)
