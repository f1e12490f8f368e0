"""Replicates as arrays: what measures and figures read."""

from collections.abc import Mapping
from dataclasses import dataclass

from simstudy.arrays import Array
from simstudy.outcome import RESULTS

Cell = tuple[str, str]  # a method and an estimand
MEASURED = ("truth", *RESULTS, "status")


@dataclass(frozen=True)
class Rows:
    """One method's results for one estimand in one scenario, in the order of the replicates.

    `columns` are named as in the Parquet files. `status` holds the codes of `Status`, and a count that
    is missing is NaN.
    """

    columns: Mapping[str, Array]

    def __getitem__(self, name: str) -> Array:
        return self.columns[name]

    def __len__(self) -> int:
        return len(self.columns["status"])

    def take(self, index: Array | slice) -> "Rows":
        return Rows({name: values[index] for name, values in self.columns.items()})
