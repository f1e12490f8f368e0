"""A results folder, as Python sees it."""

import os
from functools import cached_property
from pathlib import Path

import pandas as pd

from simstudy.store.folder import REPLICATES, Folder
from simstudy.store.manifest import read_manifest
from simstudy.store.tables import read_csv
from simstudy.summarise.summary import factor_table

SUMMARY = "summary.csv"


class Results:
    """The results of a study."""

    def __init__(self, path: Path) -> None:
        self.path, self.manifest = path, read_manifest(path)

    @cached_property
    def folder(self) -> Folder:
        return Folder(self.path, self.manifest)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """One row for each scenario, method, estimand and measure."""
        table = read_csv(self.path / SUMMARY, ["method", "estimand", "note"])
        factors = factor_table(self.manifest)
        return factors.merge(table.drop(columns=factors.columns[1:]), on="scenario")

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """One row for each scenario, replicate, method and estimand."""
        table = pd.read_parquet(self.path / REPLICATES).sort_values(["scenario", "replicate"], kind="stable")
        return factor_table(self.manifest).merge(table, on="scenario")


def load(folder: str | os.PathLike[str]) -> Results:
    """Open a results folder. This runs no code from it."""
    return Results(Path(folder))
