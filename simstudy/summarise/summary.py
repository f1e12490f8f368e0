"""The summary table of a results folder, made from its replicates one scenario at a time."""

import numpy as np
import pandas as pd

from simstudy.store.folder import Folder
from simstudy.store.tables import factor_table
from simstudy.summarise.measures import measure


def summarise_folder(folder: Folder) -> pd.DataFrame:
    """One row a measure. `exact` is left blank."""
    records = [
        (scenario.number, method, estimand, name, *measured)
        for scenario in folder.manifest.scenarios
        for (method, estimand), rows in folder.read(scenario).items()
        for name, measured in measure(rows, folder.manifest.level).items()
    ]
    table = pd.DataFrame(
        records, columns=["scenario", "method", "estimand", "measure", "value", "mcse", "used", "note"]
    )
    table.insert(len(table.columns) - 1, "exact", np.nan)
    return factor_table(folder.manifest).merge(table, on="scenario")
