"""Small tables in the terminal."""

import click
import pandas as pd


def show(table: pd.DataFrame, most: int | None = None, err: bool = False) -> None:
    """Print up to `most` rows, without the columns that are empty."""
    shown = table.head(most or len(table)).replace("", None).dropna(axis="columns", how="all")
    text = shown.map(
        lambda cell: "" if pd.isna(cell) else f"{cell:.6g}" if isinstance(cell, float) else str(cell)
    )
    for line in text.to_string(index=False).splitlines():
        click.echo(f"  {line.rstrip()}", err=err)
    if len(shown) < len(table):
        click.echo(f"  ... and {len(table) - len(shown):,} more rows", err=err)
