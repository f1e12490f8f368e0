from pathlib import Path

import click


@click.command("new")
@click.argument("name")
def command(name: str) -> None:
    """Copy an example to NAME.yaml here, to edit.

    `simstudy examples` lists the names. Any file that the example needs is copied too.
    """
    from simstudy.workflows.examples import copy_example

    written = copy_example(name, Path())
    click.echo(f"Wrote {' and '.join(map(str, written))}. Run it with: simstudy run {written[0]}")
