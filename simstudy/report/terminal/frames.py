"""A DataFrame as plain text, for the terminal and the notebook alike."""

import pandas as pd

from simstudy.report.words import printable


def table_text(table: pd.DataFrame, most: int | None = None) -> str:
    """Up to `most` rows, without the columns that are empty."""
    shown = table.head(most or len(table)).replace("", None).dropna(axis="columns", how="all")
    text = shown.map(
        lambda cell: (
            "" if pd.isna(cell) else f"{cell:.6g}" if isinstance(cell, float) else printable(str(cell))
        )
    )
    lines = text.to_string(index=False).splitlines()
    if len(shown) < len(table):
        lines.append(f"... and {len(table) - len(shown):,} more rows")
    return "\n".join(f"  {line.rstrip()}" for line in lines)
