"""Numbers as the page gets them: short, and valid JSON."""

import math
from typing import Any

import numpy as np

from simstudy.arrays import Array

Json = dict[str, Any]
_FAR = 1e300  # stands for infinity


def to_json(values: Array | float, scale: float | None = None, digits: int = 3) -> Any:
    """Nested lists, with None for NaN. They keep so many digits of `scale`, or all without one."""
    values = np.asarray(values, float)
    if scale is not None and 1e-280 < scale < math.inf:
        with np.errstate(over="ignore", invalid="ignore"):
            values = np.round(values, digits - 1 - math.floor(math.log10(scale / 3)))
    values = np.clip(values + 0.0, -_FAR, _FAR)
    cells = np.array(values, object)
    cells[np.isnan(values)] = None
    return cells.tolist()
