"""The working correlation that fits the products of residuals best, by least squares (Prentice 1988).

As in geepack, a pair of rows counts by the product of their weights, and nothing is taken off for the
coefficients. `values` (B, 2, n) are the weights times the standardised residuals, and then the weights.
"""

import numpy as np

from simstudy.arrays import Array, cluster_sums
from simstudy.design.panel import Panel, gathered
from simstudy.numerics.linear_algebra import dot

_AR1_STEPS = 4  # of Gauss and Newton's, for each step of the coefficients, with which they converge


def working_correlation(structure: str, panel: Panel, values: Array, last: Array) -> Array:
    """(B,), or (B, T, T) if it is unstructured. It is NaN where no group has such a pair of rows."""
    if structure == "exchangeable":
        totals = cluster_sums(values, panel.groups)
        pairs = dot(totals, totals) - dot(values, values)
        return np.where(panel.sizes.max(axis=1) > 1, pairs[:, 0] / pairs[:, 1], np.nan)
    if structure == "ar1":
        return _autoregressive(panel, values, last)
    if structure == "unstructured":
        grid = np.moveaxis(panel.to_grid(values), 3, 1)
        pairs = grid.mT @ grid
        return np.where(np.eye(panel.width), 1, pairs[:, 0] / pairs[:, 1])
    return last


def _autoregressive(panel: Panel, values: Array, rho: Array) -> Array:
    """Over all pairs of rows, and not only neighbours."""
    sums, rows = np.zeros((*values.shape[:2], panel.width)), np.arange(values.shape[2])[None]
    earlier = rows
    for _ in range(int(panel.sizes.max()) - 1):
        further = gathered(panel.previous[:, None], earlier)[:, 0]
        lags = (panel.visits - gathered(panel.visits[:, None], further)[:, 0]) * (further != earlier)
        found = cluster_sums(values * gathered(values, further), lags)
        sums[:, :, : found.shape[2]] += found
        earlier = further
    lags, products, weights = np.arange(1, panel.width), sums[:, 0, 1:], sums[:, 1, 1:]
    rho = np.where(rho == 0, 0.1, rho)  # without neighbours, 0 has no slope
    for _ in range(_AR1_STEPS):
        power = np.cumprod(np.where(lags > 1, rho[:, None], 1), axis=1)
        slope = lags * power
        rho = rho + dot(products - weights * power * rho[:, None], slope) / dot(weights * slope, slope)
    return rho
