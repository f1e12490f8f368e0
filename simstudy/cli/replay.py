from pathlib import Path

import click

from simstudy.cli import options


@click.command("replay")
@options.folder
@click.option("--scenario", required=True, help="Its number, from 1, or its scenario_id.")
@click.option("--replicate", required=True, type=options.Whole(1), help="Its number, from 1.")
@click.option("--out", type=options.PATH, help="The CSV file for the data.  [default: standard output]")
@click.option(
    "--traceback", is_flag=True, help="Let an exception of your function through, with its traceback."
)
@options.moved_study
def command(
    folder: Path, scenario: str, replicate: int, out: Path | None, traceback: bool, study: Path | None
) -> None:
    """Recreate one replicate's data as CSV, and refit it.

    This runs any Python or R that the study names.
    """
    from simstudy.store.csv_files import csv_text, write_csv
    from simstudy.store.manifest import read_manifest
    from simstudy.workflows.folders.overwrites import check_output
    from simstudy.workflows.folders.recorded_plan import recorded_study
    from simstudy.workflows.replay import replay

    check_output("--out", out, *recorded_study(folder, read_manifest(folder), study))
    found = replay(folder, scenario, replicate, study=study, reraise=traceback)
    if out:
        write_csv(out, found.data)
    else:
        click.echo(csv_text(found.data).encode(), nl=False)
    click.echo(found, err=not out)  # without --out, standard output is the data alone
    if out:
        click.echo(f"Data: {out}")
    if lines := found.r_lines(out or "data.csv"):
        click.echo(f"\nIn R{'' if out else ', with these data saved as data.csv'}:\n{lines}", err=not out)
