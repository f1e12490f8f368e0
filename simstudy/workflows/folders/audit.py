"""Whether a folder's CSV tables are those that its replicates give."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from simstudy.arrays import Array
from simstudy.store.csv_files import csv_text, read_csv
from simstudy.store.folder import Folder
from simstudy.store.summary import summarise_folder
from simstudy.store.tables import COMMON

_LABELS = ("method", "estimand", "reference", "measure")
_MEASURED = ("value", "mcse", "exact")


def table_faults(folder: Folder, tolerance: float) -> Iterator[str]:
    """The first difference in each table."""
    for name, table in summarise_folder(folder).items():
        if not (folder.path / name).exists():
            if name != COMMON or len(table):
                yield f"{name} is missing"
            continue
        texts = [column for column in (*_LABELS, "scenario_id", "note") if column in table]
        fresh = read_csv(csv_text(table).encode(), texts)
        try:
            stored = read_csv((folder.path / name).read_bytes(), texts)
            fault = _difference(stored[fresh.columns], fresh, tolerance)
        except (ValueError, KeyError):
            fault = ": this is damaged, or was not written by simstudy"
        if fault:
            yield name + fault


def _difference(stored: pd.DataFrame, fresh: pd.DataFrame, tolerance: float) -> str:
    labels = ["scenario", *(column for column in fresh if column in _LABELS)]
    if len(stored):  # a later release may have more measures
        fresh = fresh[fresh["measure"].isin(stored["measure"])]
    stored, fresh = stored.set_index(labels), fresh.set_index(labels)
    for rows, words in (
        (fresh.index.difference(stored.index), "this row is missing"),
        (stored.index.difference(fresh.index), "the replicates give no such row"),
    ):
        if len(rows):
            return f"{_place(rows[0])}: {words}"
    fresh = fresh.reindex(stored.index)
    noise = tolerance * np.nan_to_num(fresh["mcse"].to_numpy(float), posinf=0)
    for name in stored.columns.drop("note"):
        was, now = stored[name], fresh[name]
        same: Array = (was == now) | (was.isna() & now.isna())
        if name in _MEASURED:
            same |= np.isclose(was.to_numpy(float), now.to_numpy(float), rtol=tolerance, atol=noise)
        if not same.all():
            first = int(np.argmin(same))
            return (
                f"{_place(stored.index[first])}: {name} is {was.iloc[first]}, but should be {now.iloc[first]}"
            )
    return ""


def _place(labels: tuple[object, ...]) -> str:
    return f", scenario {', '.join(map(str, labels))}"
