from pathlib import Path
from typing import Any

import click

from simstudy.cli import options


def _named(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str] | None:
    """NAME=TEXT pairs. An estimate without a name is named after itself."""
    found = {}
    for item in given:
        name, sign, text = (part.strip() for part in item.partition("="))
        if sign and name.isidentifier():
            found[name] = text
        elif option.name == "hold":
            raise click.BadParameter(f'"{item}" should be NAME=VALUE, as in sd=1')
        else:
            found[item] = item
    return found or None


def _at(
    ctx: click.Context, option: click.Parameter, given: tuple[str, ...]
) -> float | dict[str, float] | None:
    pairs = (item.rpartition("=") for item in given)
    values = {name.strip(): click.FLOAT(text, option, ctx) for name, _, text in pairs}
    if len(values) < len(given) or ("" in values and len(values) > 1):
        raise click.BadParameter("give one value, or one NAME=VALUE for each estimand")
    return values.get("", values or None)


@click.command("fit")
@click.argument("study", type=options.PATH, required=False)
@click.option("--data", type=options.PATH, help="A CSV, Excel, Parquet or Stata file.")
@click.option(
    "--values",
    multiple=True,
    help='Typed data: "2,4,3" is the response, and "x=1,2,3" is x. May be repeated.',
)
@click.option("--out", type=options.PATH, help="Write the estimates to this CSV file.")
@click.option(
    "--plot",
    type=options.PATH,
    is_flag=False,
    flag_value="likelihood.png",
    help="Draw the likelihood, to a PNG, PDF or SVG file.  [default: likelihood.png]",
)
@click.option(
    "--at",
    metavar="[NAME=]VALUE",
    multiple=True,
    callback=_at,
    help="Give the likelihood ratio and its test.",
)
@click.option(
    "--search", is_flag=True, help="Find the maximum by grid search, Brent's method and closed form."
)
@click.option(
    "--only", metavar="NAME", multiple=True, help="The estimands or methods whose likelihood is shown."
)
@click.option("--write-study", type=options.PATH, help="Write a study that draws from the fit, for solve.")
@click.option("--method", metavar="NAME", help="The method to write it from, if there are several.")
@click.option("--level", type=float, help="The intervals' level.  [default: 0.95]")
@options.settings
@options.seed
@options.sheet
@options.encoding
@click.option("--family", "families", multiple=True, help="In place of STUDY. Repeat it to compare families.")
@click.option("--procedure", help="In place of a family, such as cox or meta_analysis.")
@click.option("--formula", help="As in a study file, like the options below.  [default: y ~ 1]")
@click.option("--trials")
@click.option("--link")
@click.option("--offset")
@click.option("--event")
@click.option("--lower")
@click.option("--upper")
@click.option("--hold", metavar="NAME=VALUE", multiple=True, callback=_named)
@click.option("--subset")
@click.option("--weights")
@click.option("--strata")
@click.option("--variance")
@click.option("--correlation")
@click.option("--quadrature", type=int)
@click.option("--estimator")
@click.option("--se")
@click.option("--df")
@click.option("--interval")
@click.option("--resampling")
@click.option("--test")
@click.option("--estimate", "estimates", metavar="[NAME=]EXPRESSION", multiple=True, callback=_named)
def command(
    study: Path | None,
    data: Path | None,
    values: tuple[str, ...],
    out: Path | None,
    plot: Path | None,
    at: float | dict[str, float] | None,
    search: bool,
    only: tuple[str, ...],
    write_study: Path | None,
    method: str | None,
    level: float | None,
    settings: dict[str, Any],
    seed: int | None,
    sheet: str | None,
    encoding: str | None,
    families: tuple[str, ...],
    **model: Any,
) -> None:
    """Fit a study's methods, or one family, to real data.

    \b
    simstudy fit fish.yaml --data tanks.csv
    simstudy fit --family poisson --formula "y ~ x" --data counts.xlsx
    simstudy fit --family binomial --trials 8 --values 2 --at 0.5 --plot
    simstudy fit --family normal --formula "y ~ arm" --data pilot.csv --write-study plan.yaml
    """
    model = {key: value for key, value in model.items() if value is not None}
    if study and (families or model):
        raise click.UsageError(
            "A study file has its own methods. Give either STUDY, or --family and its options."
        )
    if not study and not families and "procedure" not in model:
        raise click.UsageError("Give a study file, or a model as in --family poisson.")
    if bool(data) == bool(values):
        raise click.UsageError("Give the data, with either --data FILE or --values 2,4,3.")
    if method and not write_study:
        raise click.UsageError("--method goes with --write-study.")
    if write_study and write_study.suffix.lower() not in (".yaml", ".yml"):
        raise click.UsageError("--write-study writes a study file, so end its name with .yaml.")
    if out and plot and out.resolve() == plot.resolve():
        raise click.UsageError("Give --out and --plot different files.")

    from simstudy.datafiles import read_table
    from simstudy.report.terminal.fits import curves_text
    from simstudy.report.write import check_format
    from simstudy.store.csv_files import write_csv
    from simstudy.workflows.fit.fits import fit_table
    from simstudy.workflows.fit.short_form import short_study, typed_table
    from simstudy.workflows.folders.overwrites import check_output

    check_output("--out", out, study, data)
    check_output("--write-study", write_study, study, data)
    if plot:
        check_format(plot)
        check_output("--plot", plot, study, data)
    table = (
        read_table(data, sheet=sheet, encoding=encoding)
        if data
        else typed_table(values, study or short_study(families, model, ["y"]))
    )
    fits = fit_table(study or short_study(families, model, list(table.columns)), table, settings, level, seed)
    click.echo(fits)
    if out:
        write_csv(out, fits.estimates)
    if plot or search or only or at is not None:
        curves = fits.likelihoods(at, only=only, search=search)
        click.echo(f"\n{curves_text(curves)}")
        if plot:
            from simstudy.report.plots.likelihood import draw_curves

            draw_curves(curves, plot)
    plan = fits.write_study(write_study, method) if write_study else []
    if written := [str(path) for path in (out, plot, *plan) if path]:
        click.echo(f"\nWrote {' and '.join(written)}")
    if plan:
        click.echo(f"Edit its constants, and then find the sample size with: simstudy solve {write_study}")
