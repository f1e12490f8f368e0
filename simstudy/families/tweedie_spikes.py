"""Where a Tweedie likelihood has other maxima.

Near power 1 the density is a comb, with teeth at the multiples of φ (Dunn and Smyth, 2005). A few positive
values can all lie on teeth, and the likelihood then has a spike at that φ.
"""

from collections.abc import Sequence

import numpy as np

from simstudy.arrays import Array, pick
from simstudy.families.base import Family, Observed

SPIKY_POWERS = (1.01, 1.04)
_SMOOTH = 1.2  # a power from which neighbouring teeth merge
# Of log φ, about its moment estimate. At power 1.01 a tooth's relative width is 0.1/√j, and those past
# j = 25 merge, so this spacing puts a point on every spike.
_GRID = np.arange(-1.8, 1.2, 0.03)
_KEPT = 2


def spikes(family: Family, observed: Observed, eta: Sequence[Array], power: Array) -> list[Array]:
    """log φ at the highest spikes at this power, with the mean as in `eta`. NaN where there is none."""
    y, mean = observed.y, np.exp(eta[0])
    level = np.log(observed.mean((y - mean) ** 2 * np.exp(-eta[1]) / mean**power))
    centre = eta[1] + level
    # A value far short of the first tooth has no density, which rules out spikes in all but small samples.
    first_tooth = np.exp(centre) * (2 - power) * mean ** (power - 1)
    least = np.where(y > 0, y / first_tooth, np.inf).min(axis=1)
    highest = np.log(least) + 4 * np.sqrt(power.max(axis=1) - 1)
    replicate, step = np.nonzero((highest[:, None] > _GRID) & (power.min(axis=1) < _SMOOTH)[:, None])
    if not len(replicate):
        return []
    heights = np.full((len(centre), len(_GRID) + 2), -np.inf)
    for part in np.array_split(np.arange(len(step)), 1 + len(step) * observed.rows // 100_000):
        chosen, some = replicate[part], observed.take(replicate[part])
        at = pick(eta[0], chosen), centre[chosen] + _GRID[step[part], None], pick(power, chosen)
        heights[chosen, step[part] + 1] = some.total(family.terms(some, at).value)[:, 0]
    inner = heights[:, 1:-1]
    peaks = np.where((inner > heights[:, :-2]) & (inner >= heights[:, 2:]), inner, -np.inf)
    best = np.argsort(-peaks, axis=1)[:, :_KEPT]
    shifts = np.where(np.isfinite(np.take_along_axis(peaks, best, axis=1)), _GRID[best], np.nan)
    return [centre + shift[:, None] for shift in shifts.T]
