from pathlib import Path
from typing import Any

import click

from simstudy.cli import options


@click.command("merge")
@click.argument("shards", nargs=-1, required=True, type=options.PATH)
@options.out
@options.report
@options.formats
def command(shards: tuple[Path, ...], **given: Any) -> None:
    """Join the folders made by `run --shard` into one."""
    from simstudy.cli.show import show_results
    from simstudy.workflows.merge import merge

    show_results(merge(shards, **given), given["report"])
