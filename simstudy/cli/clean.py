from pathlib import Path

import click

from simstudy.cli import options


@click.command("clean")
@options.folder
def command(folder: Path) -> None:
    """Delete the work that the study no longer uses."""
    from simstudy.execution.progress import disk_space
    from simstudy.store.settle import delete_unused

    freed = delete_unused(folder)
    click.echo(f"Deleted {disk_space(freed)} of unused work." if freed else "There is no unused work.")
