"""Options that several commands share."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import click


class Whole(click.IntRange):
    """A whole number as a study file takes it, so also 1e3 and 10_000."""

    name = "integer"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        with suppress(ValueError):
            if not str(value).isdigit() and (number := float(value)).is_integer() and abs(number) < 2**53:
                value = int(number)
        return super().convert(value, param, ctx)


def _settings(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, Any]:
    from simstudy.study.reader import read_value

    settings = {}
    for text in given:
        name, _, value = (part.strip() for part in text.partition("="))
        if not name or not value:
            raise click.BadParameter(f'"{text}" should be NAME=VALUE, as in n=50 or "n=[10, 50]"')
        if "," in value and not any(mark in value for mark in "[({\"'"):
            # It is not taken as a list, because 0,25 and 1,000 may each be one number.
            listed = ", ".join(part.strip() for part in value.split(","))
            raise click.BadParameter(
                f'for several values write --set "{name}=[{listed}]". Write one number without a comma'
            )
        settings[name] = read_value(value, f"--set {name}")
    return settings


PATH = click.Path(path_type=Path)
study = click.argument("study", type=PATH)
folder = click.argument("folder", type=PATH)
out = click.option("--out", type=PATH, help="The results folder.  [default: results/NAME]")
replicates = click.option("--replicates", type=Whole(1), help="Replicates in each scenario.")
jobs = click.option("--jobs", type=click.IntRange(1), help="Worker processes.  [default: all cores]")
seed = click.option("--seed", type=Whole(0), help="In place of the study's seed.")
settings = click.option(
    "--set",
    "settings",
    metavar="NAME=VALUE",
    multiple=True,
    callback=_settings,
    help='Replace a factor or a constant, as in n=50 or "n=[10, 50]". May be repeated.',
)
report = click.option("--report/--no-report", default=True, help="Write report.html, figures and tables.")
formats = click.option(
    "--format",
    "formats",
    type=click.Choice(["pdf", "svg"], case_sensitive=False),
    multiple=True,
    help="Write the figures in this format as well as PNG. May be repeated.",
)
moved_study = click.option(
    "--study", type=PATH, help="The study file or its folder, if it names other files and has moved."
)
sheet = click.option("--sheet", metavar="NAME", help="The sheet of an Excel file.")
encoding = click.option("--encoding", metavar="NAME", help="A text file's encoding.  [default: UTF-8]")
