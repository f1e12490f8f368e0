"""Whether two computations of the same replicates agree."""

from collections.abc import Mapping

import numpy as np

from simstudy.arrays import Array
from simstudy.measures.rows import Cell, Rows
from simstudy.outcome import NUMBERS

TOLERANCE = 1e-8
COMPARED = ("truth", *NUMBERS, "status")
Sample = Mapping[str, Array]  # for each estimand, (COMPARED, replicates)


def gaps(stored: Array, fresh: Array) -> Array:
    """Relative differences. A value that happens to be near 0 is held to the scale of its fellows."""
    sizes = np.abs(stored[np.isfinite(stored)])
    scale = np.maximum(np.abs(stored), np.quantile(sizes, 0.75) if len(sizes) else 0)
    with np.errstate(all="ignore"):
        relative = np.nan_to_num(np.abs(stored - fresh) / scale, nan=np.inf, posinf=np.inf)
    return np.where((stored == fresh) | (np.isnan(stored) & np.isnan(fresh)), 0, relative)


def as_sample(cells: Mapping[Cell, Rows]) -> dict[str, Array]:
    return {cell[1]: np.array([rows[name] for name in COMPARED], float) for cell, rows in cells.items()}


def differing(one: Sample, other: Sample, tolerance: float = TOLERANCE) -> set[str]:
    """Those of the estimands that both have whose numbers differ."""
    return {
        name
        for name in one.keys() & other.keys()
        if not np.array_equal(one[name], other[name], equal_nan=True)
        and any((gaps(*pair) > tolerance).any() for pair in zip(one[name], other[name], strict=True))
    }
