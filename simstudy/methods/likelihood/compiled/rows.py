"""One data set inside a kernel, and the arithmetic on its rows that the families share."""

import math
from typing import NamedTuple

import numpy as np

from simstudy.arrays import Array
from simstudy.numerics.compiled import kernel
from simstudy.numerics.quick_exp import LARGEST_EXPONENT, quick_exp

_LARGEST_COUNT = 1000  # past which a tally is long, and soon a log-likelihood cancels


class Rows(NamedTuple):
    """`x` is (k, n), and the others (n,). Those from `eta` on are room to work in.

    `exceeding[j]` is the number of counts above j, which makes Σ_i Σ_{j<y_i} f(j) one short sum.
    """

    x: Array
    y: Array
    trials: Array
    weights: Array
    offset: Array
    exceeding: Array
    eta: Array
    exp_eta: Array
    curvature: Array
    score: Array
    spare: Array


@kernel(inline=True, reorder=True)
def predict(rows: Rows, theta: Array) -> None:
    """Fill in `eta` and `exp_eta`."""
    x, eta = rows.x, rows.eta
    for i in range(len(eta)):
        eta[i] = rows.offset[i]
    for j in range(len(x)):
        coefficient = theta[j]
        for i in range(len(eta)):
            eta[i] += coefficient * x[j, i]
    for i in range(len(eta)):
        rows.exp_eta[i] = quick_exp(eta[i])


@kernel(inline=True)
def count_exceeding(y: Array) -> Array:
    top = 0
    for i in range(len(y)):
        top = max(top, min(int(y[i]), _LARGEST_COUNT))
    counts, left = np.zeros(top + 1), float(len(y))
    for i in range(len(y)):
        counts[max(min(int(y[i]), top), 0)] += 1
    for j in range(top + 1):
        counts[j] = left = left - counts[j]
    return counts


@kernel(inline=True)
def is_ordinary(rows: Rows) -> bool:
    extreme = 0
    for i in range(len(rows.y)):
        extreme += (abs(rows.eta[i]) > LARGEST_EXPONENT) | (max(rows.y[i], rows.trials[i]) > _LARGEST_COUNT)
    return extreme == 0


@kernel(inline=True, reorder=True)
def sum_of_logs(factor: float, values: Array) -> float:
    """Σ log(1 + factor·value). The rows share one logarithm, unless their product overflows."""
    total = 0.0
    for first in range(0, len(values), 256):
        part, product = values[first : first + 256], 1.0
        for i in range(len(part)):
            product *= 1 + factor * part[i]
        if product < math.inf:
            total += math.log(product)
        else:
            for value in part:
                total += math.log(1 + factor * value)
    return total
