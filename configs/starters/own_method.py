"""A method gets one data set as a pandas DataFrame, and returns an entry for each estimand."""

import numpy as np


def trimmed_mean(data, trim):
    """With the standard error of Tukey and McLaughlin (1963). From `se` and `df` comes a t interval."""
    y = np.sort(data["y"].to_numpy())
    cut = int(trim * len(y))
    kept = y[cut : len(y) - cut]
    winsorised = y.clip(kept[0], kept[-1])
    se = winsorised.std(ddof=1) * np.sqrt(len(y)) / len(kept)
    return {"centre": {"estimate": kept.mean(), "se": se, "df": len(kept) - 1}}
