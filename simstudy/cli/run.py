import re
from pathlib import Path
from typing import Any

import click

from simstudy.cli import options


def _shard(ctx: click.Context, option: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (parts := re.fullmatch(r"(\d{1,9})/(\d{1,9})", text)):
        raise click.BadParameter("write 3/20 for the third of twenty shards")
    return int(parts[1]), int(parts[2])


@click.command("run")
@options.study
@options.out
@options.replicates
@options.jobs
@options.seed
@options.settings
@options.report
@options.formats
@click.option(
    "--backend", type=click.Choice(["local", "dask"]), help="Where the work is done.  [default: local]"
)
@click.option("--scheduler", metavar="ADDRESS", help="The dask scheduler, as in tcp://127.0.0.1:8786.")
@click.option("--shard", metavar="I/N", callback=_shard, help="Do part I of N, for `merge` to join.")
@click.option("--fresh", is_flag=True, help="Compute everything again, and reuse nothing.")
def command(study: Path, backend: str | None, **given: Any) -> None:
    """Run a study, and write its results and report.

    Running again computes only what is missing.
    """
    if backend and (backend == "dask") != (given["scheduler"] is not None):
        raise click.UsageError("--backend dask and --scheduler ADDRESS go together")
    from simstudy.cli.show import show_results
    from simstudy.workflows.run import run

    results = run(study, **given)
    if not given["shard"]:
        show_results(results, given["report"])
