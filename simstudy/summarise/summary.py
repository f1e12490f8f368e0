"""The summary table of a results folder, made from its replicates one scenario at a time."""

from typing import Any

import numpy as np
import pandas as pd

from simstudy.store.folder import Folder
from simstudy.store.manifest import Manifest
from simstudy.summarise.measures import measure


def factor_table(manifest: Manifest) -> pd.DataFrame:
    """One row a scenario: its number, its id and its factors. A vector is given as text."""

    def shown(value: Any) -> Any:
        return str(value) if isinstance(value, list) else value

    rows = [
        {
            "scenario": each.number,
            "scenario_id": each.id,
            **{name: shown(v) for name, v in each.factors.items()},
        }
        for each in manifest.scenarios
    ]
    return pd.DataFrame(rows, columns=["scenario", "scenario_id", *manifest.factors])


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
