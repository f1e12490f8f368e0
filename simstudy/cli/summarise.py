from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import click

from simstudy.cli import options


def _truth(
    ctx: click.Context, option: click.Parameter, given: tuple[str, ...]
) -> str | dict[str, float] | None:
    if len(given) == 1 and "=" not in given[0]:
        return given[0]
    pairs = [item.rpartition("=") for item in given]
    if not all(name for name, _, _ in pairs):
        raise click.BadParameter("give one column, one number, or one ESTIMAND=NUMBER for each estimand")
    return {name.strip(): click.FLOAT(text, option, ctx) for name, _, text in pairs} or None


def _measures(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs = [item.partition("=") for item in given]
    if not all(name.strip().isidentifier() and text for name, _, text in pairs):
        raise click.BadParameter('give NAME=EXPRESSION, as in "strict=mean(p_value < 0.01)"')
    return {name.strip(): text for name, _, text in pairs}


def _columns(name: str, text: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option(
        name, metavar="COLUMNS", multiple=True, callback=lambda _, __, given: given or None, help=text
    )


@click.command("summarise")
@click.argument("file", type=options.PATH)
@options.out
@_columns("--estimate", "The estimates. Several columns, as in a,b,c, are several methods.")
@_columns("--se", "Their standard errors.")
@_columns("--variance", "Their variances, in place of --se.")
@_columns("--lower", "The intervals' lower limits.  [default: from --se]")
@_columns("--upper", "The intervals' upper limits.  [default: from --se]")
@_columns("--p-value", "The p-values.  [default: from --se, if --h0 is given]")
@click.option(
    "--truth", multiple=True, callback=_truth, help="A column, a number, or ESTIMAND=NUMBER for each."
)
@_columns("--by", "The factors that tell scenarios apart, as in n,rho; or none.")
@_columns("--method", "The method's name. Several columns, as in model,link, are joined by colons.")
@click.option("--estimand", metavar="COLUMN", help="What is estimated, where there are several.")
@_columns("--replicate", "The data set's number, or none to pair the methods by the order of the rows.")
@click.option("--converged", metavar="COLUMN", help="FALSE or 0 where a fit failed.")
@click.option(
    "--outcome",
    "outcomes",
    metavar="NAMES",
    multiple=True,
    help="Results that have no truth, as in auc,brier.",
)
@click.option(
    "--measure",
    "measures",
    metavar="NAME=EXPRESSION",
    multiple=True,
    callback=_measures,
    help="A measure of your own.",
)
@click.option("--df", help="A column or a number, for t intervals and tests from --se.")
@click.option("--h0", type=float, help="The value tested.")
@click.option("--level", type=float, default=0.95, show_default=True, help="The intervals' level.")
@click.option("--reference", metavar="METHOD", help="The method to compare with.  [default: the first]")
@click.option("--title", default="", help="The report's title.")
@options.sheet
@options.encoding
@options.report
@options.formats
def command(file: Path, **given: Any) -> None:
    """Summarise estimates made elsewhere, and write a report.

    FILE is CSV, Parquet, Stata or Excel, with a row for each replicate and method. A column that is named
    like its option (estimate, se, lower, upper, p_value, truth, method, ...) is found unasked.
    """
    from simstudy.cli.show import show_results
    from simstudy.workflows.summarise import summarise_estimates

    results = summarise_estimates(file, **given)
    show_results(results, given["report"], _remarks(results.manifest.estimates_from, given))


def _remarks(source: Mapping[str, Any], given: Mapping[str, Any]) -> list[str]:
    columns, unused = source["columns"], source["unused"]
    lines = ["Columns: " + "; ".join(f"{role} = {', '.join(names)}" for role, names in columns.items())]
    if unused:
        lines.append(f"Not used: {', '.join(unused[:20])}{', ...' * (len(unused) > 20)}")
    if (
        "truth" not in columns
        and given["truth"] is None
        and not given["outcomes"]
        and {"estimate", "lower"} & columns.keys()
    ):
        lines.append("Bias and coverage need the true value: give --truth.")
    if {"se", "variance"} & columns.keys() and "p_value" not in columns and given["h0"] is None:
        lines.append("Power needs the value that is tested: give --h0 0, say.")
    return lines
