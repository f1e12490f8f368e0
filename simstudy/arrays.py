"""Array types, and the shape letters used everywhere.

B counts replicates, n rows, k the coefficients of one formula, and P all parameters of a model.
An axis along which nothing varies has length 1, and broadcasts.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Index = Array | slice
FEW_CLUSTERS = 64  # for which matrix products are quicker than adding up rows


def pick(array: Array, index: Index) -> Array:
    """Select replicates from an array that may be shared by all of them."""
    return array if len(array) == 1 else array[index]


def tidied(values: Array, noise: Array) -> Array:
    """Each value that is within `noise` of a much shorter decimal, as that decimal."""
    scale = 10.0 ** -np.ceil(np.log10(100 * noise))
    short = np.rint(values * scale) / scale + 0.0
    return np.where(np.abs(short - values) <= noise, short, values)


def agree(values: Array, wanted: Array) -> bool:
    """Whether they are equal but for the rounding error of a short computation."""
    return bool(np.allclose(values, wanted, 1e-10, 1e-12 * np.abs(wanted).max()))


def surely_finite(values: Array) -> bool:
    """Whether the sum of squares is, which BLAS finds sooner than any other pass. It overflows past 1e154."""
    flat = values.ravel()
    with np.errstate(all="ignore"):
        return bool(np.isfinite(flat @ flat))


def finite_or_zero(values: Array) -> Array:
    return values if surely_finite(values) else np.nan_to_num(values, posinf=0, neginf=0)


def any_in_row(mask: Array) -> Array:
    """For each replicate, whether anything along the other axes is true."""
    return np.asarray(mask.any(axis=tuple(range(1, mask.ndim))))


def row_sum(values: Array, weights: Array | None, rows: int) -> Array:
    """Sum (B|1, n|1) values over the rows, with frequency weights. Gives (B|1,)."""
    total: Array
    if weights is None:
        total = values[:, 0] * rows if values.shape[1] == 1 else np.einsum("bn->b", values)
    else:
        total = np.einsum("...n,...n->...", values, weights)
    return total


def numbered(groups: Array, rows: int) -> Array:
    """Number the distinct values in each data set from 0, in their order."""
    groups = np.broadcast_to(groups, (len(groups), rows))
    if groups.dtype.kind in "if" and groups.size:  # whole numbers that lie close together need no sorting
        low, high = float(groups.min()), float(groups.max())
        if high - low < rows and abs(low) < 1e15 and ((whole := groups.astype(np.intp)) == groups).all():
            occurs = np.zeros((len(groups), int(high - low) + 1), np.intp)
            whole += occurs.shape[1] * np.arange(len(groups))[:, None] - int(low)
            occurs.ravel()[whole] = 1
            return np.asarray((occurs.cumsum(axis=1) - 1).take(whole))
    order = np.argsort(groups, axis=1)
    ordered = np.take_along_axis(groups, order, axis=1)
    ranks, numbers = np.zeros(groups.shape, np.intp), np.empty(groups.shape, np.intp)
    np.cumsum(ordered[:, 1:] != ordered[:, :-1], axis=1, out=ranks[:, 1:])
    np.put_along_axis(numbers, order, ranks, axis=1)
    return numbers


def cluster_sums(values: Array, clusters: Array | None) -> Array:
    """Sum (B|1, m, n) values within each of the (B|1, n) clusters, giving (B, m, G)."""
    if clusters is None:
        return values
    values = np.broadcast_to(values, (max(len(values), len(clusters)), *values.shape[1:]))
    groups, lines = int(clusters.max()) + 1, values.shape[0] * values.shape[1]
    if len(clusters) == 1 and groups <= min(FEW_CLUSTERS, lines):
        members = 1.0 * (clusters == np.arange(groups)[:, None])
        return np.asarray(values.reshape(lines, values.shape[2]) @ members.T).reshape(
            *values.shape[:2], groups
        )
    cells = clusters[:, None] + groups * np.arange(lines).reshape(*values.shape[:2], 1)
    return np.bincount(cells.ravel(), values.ravel(), lines * groups).reshape(*values.shape[:2], groups)
