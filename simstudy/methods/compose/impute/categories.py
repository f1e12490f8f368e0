"""Proper imputations of a column of categories, from a multinomial logit that separation cannot upset."""

import numpy as np
from scipy import special

from simstudy.arrays import Array, Index
from simstudy.methods.compose.impute.draws import MissingCells, RandomNumbers, inverse_root
from simstudy.numerics.linear_algebra import cross_products, dot, times
from simstudy.numerics.newton import Evaluation, Space, maximise


def category_codes(x: Array, codes: Array, gaps: MissingCells, random: RandomNumbers, count: int) -> Array:
    """Codes from 0 to count − 1 for the gaps, given the (R, n) `codes` of the observed rows."""
    design, (x, codes, weights) = x, _augmented(x, codes, gaps.observed, count)
    basis, _ = inverse_root(cross_products(x, x, weights))  # in which the design is orthonormal
    x = basis.mT @ x
    size, width = len(x), (count - 1) * x.shape[1]
    observed = codes[:, None] == np.arange(1, count)[:, None]
    idle = np.tile(~basis.any(axis=1), count - 1)[:, :, None] * np.eye(width)

    def objective(theta: Array, index: Index) -> Evaluation:
        return _multinomial(
            theta.reshape(len(theta), count - 1, -1), x[index], observed[index], weights[index]
        )

    best = maximise(objective, np.zeros((size, width)), Space.unbounded(width, idle), range(100))
    root, _ = inverse_root(objective(best.theta, slice(None)).information)
    drawn = (best.theta + times(root, random.normals(width))).reshape(size, count - 1, -1)
    eta = np.pad(gaps.predict(design, drawn @ basis.mT).T, ((0, 0), (1, 0)))
    uniform = random.for_gaps(gaps.counts, np.random.Generator.random)
    found = (special.softmax(eta, axis=1).cumsum(axis=1)[:, :-1] <= uniform[:, None]).sum(axis=1)
    return np.where(best.stationary[gaps.copies], found, np.nan)


def _augmented(x: Array, codes: Array, weights: Array, count: int) -> tuple[Array, Array, Array]:
    """White, Daniel and Royston's (2010) pseudo-observations, which keep every coefficient finite.

    Each category gets two rows for each column, at the means but for that column's ± 1 SD. Together they
    weigh as much as one observation for each column.
    """
    width, total = x.shape[1], weights.sum(axis=1, keepdims=True)
    mean = np.vecdot(x, weights[:, None]) / total
    sd = np.sqrt(np.vecdot((x - mean[:, :, None]) ** 2, weights[:, None]) / total)
    extra = np.tile(mean[:, :, None] + sd[:, :, None] * np.hstack([np.eye(width), -np.eye(width)]), count)
    rows = len(x), extra.shape[2]
    return (
        np.concatenate([x, extra], axis=2),
        np.hstack([codes, np.broadcast_to(np.repeat(np.arange(count), 2 * width), rows)]),
        np.hstack([weights, np.full(rows, 1 / (2 * count))]),
    )


def _multinomial(theta: Array, x: Array, observed: Array, weights: Array) -> Evaluation:
    """The weighted log-likelihood at (R, K − 1, k) coefficients."""
    eta, others, width = theta @ x, theta.shape[1], x.shape[1]
    top = np.maximum(eta.max(axis=1), 0)
    odds = np.exp(eta - top[:, None])
    total = np.exp(-top) + odds.sum(axis=1)
    p = odds / total[:, None]
    information = np.empty((len(theta), others, width, others, width))
    for i in range(others):
        for j in range(i + 1):
            information[:, i, :, j] = information[:, j, :, i] = cross_products(
                x, x, weights * p[:, i] * ((i == j) - p[:, j])
            )
    return Evaluation(
        dot((eta * observed).sum(axis=1) - top - np.log(total), weights),
        (((observed - p) * weights[:, None]) @ x.transpose(0, 2, 1)).reshape(len(theta), -1),
        information.reshape(len(theta), others * width, -1),
    )
