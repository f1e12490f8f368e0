"""One unbalanced data set for mixed models, and what R makes of it."""

from pathlib import Path

import numpy as np
import pandas as pd

FOLDER = Path(__file__).parent / "methods" / "mixed"
TABLE = pd.read_csv(FOLDER / "groups.csv")
DATA = {name: TABLE[name].to_numpy() for name in TABLE}


def from_r(name):
    return list(pd.read_csv(FOLDER / f"{name}.csv").itertuples())


def indicators(groups):
    return 1.0 * (groups[:, None] == np.unique(groups))
