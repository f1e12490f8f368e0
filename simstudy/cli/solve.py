from pathlib import Path
from typing import Any

import click

from simstudy.cli import options


@click.command("solve")
@options.study
@click.option("--target", type=float, help="The value that the measure should reach.")
@click.option("--measure", help="Such as coverage or width.  [default: rejection, which is power]")
@click.option("--factor", help="The factor or constant to find.  [default: n]")
@click.option("--between", type=float, nargs=2, metavar="LOW HIGH", help="The range to search.")
@click.option("--method", help="[default: each]")
@click.option("--estimand", help="[default: each]")
@click.option("--replicates", type=options.Whole(1), help="Replicates at each value tried.")
@options.jobs
@options.seed
@options.settings
@click.option("--folder", type=options.PATH, help="Where the replicates are kept.  [default: results/NAME]")
@click.option("--out", type=options.PATH, help="Write the answers to this CSV file too.")
def command(study: Path, between: tuple[float, float] | None, out: Path | None, **given: Any) -> None:
    """Find the factor value at which a measure reaches a target.

    The options replace the keys of the study's `solve` section. The exit status is 1 if nothing is found.
    """
    from simstudy.measures.digits import with_mcse
    from simstudy.report.terminal.frames import table_text
    from simstudy.store.csv_files import write_csv
    from simstudy.workflows.folders.overwrites import check_output
    from simstudy.workflows.solve import solve

    check_output("--out", out, study)
    table = solve(study, between=between and list(between), **given)
    if out:
        write_csv(out, table)
    factor, measure, target = table.iloc[0][["factor", "measure", "target"]]
    shown = table.loc[:, :"estimand"].copy()
    shown[factor], shown["Monte Carlo SE"] = zip(
        *map(with_mcse, table["solution"], table["mcse"]), strict=True
    )
    lower, upper = (
        [with_mcse(*pair)[0] for pair in zip(table[end], table["mcse"], strict=True)]
        for end in ("lower", "upper")
    )
    shown["95% interval"] = [low and f"{low} to {high}" for low, high in zip(lower, upper, strict=True)]
    shown["rounded up"] = table["rounded_up"]
    shown["not analysed"] = [f"{100 * share:.2g}%" if share > 0 else "" for share in table["unanalysed"]]
    click.echo(f"Where {measure} reaches {target:g}")
    shown["note"] = table["note"]
    click.echo(table_text(shown))
    if (table["solution"].notna() & (table["unanalysed"] > 0)).any():
        click.echo("A rate is of all trials: one that cannot be analysed neither rejects nor covers.")
    for method, caveat in dict.fromkeys(zip(table["method"], table["caveat"], strict=True)):
        if caveat:
            click.echo(f"{method}: {caveat}")
    if table["solution"].isna().all():
        click.get_current_context().exit(1)
