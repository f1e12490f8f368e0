"""The negative binomial, as in its family, on rows of weight 1. The last parameter is α = 1/size."""

import math

from simstudy.arrays import Array
from simstudy.methods.likelihood.compiled.rows import Rows, sum_of_logs
from simstudy.numerics.compiled import kernel
from simstudy.numerics.normal_equations import add_up

_LEAST_ALPHA = 1e-2  # below which the derivatives in α cancel


@kernel(inline=True, reorder=True)
def derivatives(rows: Rows, theta: Array, information: Array, score: Array) -> None:
    last, y, cross = len(theta) - 1, rows.y, rows.spare
    alpha = theta[last] if theta[last] > _LEAST_ALPHA else math.nan
    plain = squared = weighted = weighted_square = 0.0
    for i in range(len(y)):
        shrinkage = 1 / (1 + alpha * rows.exp_eta[i])
        damped, pull = rows.exp_eta[i] * shrinkage, (y[i] - rows.exp_eta[i]) * shrinkage
        rows.score[i], cross[i], rows.curvature[i] = pull, pull * damped, damped + alpha * pull * damped
        plain, squared = plain + damped, squared + damped * damped
        weighted, weighted_square = weighted + y[i] * damped, weighted_square + y[i] * damped * damped
    add_up(rows.x, rows.curvature, rows.score, information, score)
    for j in range(last):
        total = 0.0
        for i in range(len(y)):
            total += rows.x[j, i] * cross[i]
        information[j, last] = information[last, j] = total
    slope = (plain - sum_of_logs(alpha, rows.exp_eta) / alpha) / alpha  # of Σ log(1 + αμ)/α
    score[last], information[last, last] = -weighted - slope, -(squared + 2 * slope) / alpha - weighted_square
    for j, count in enumerate(rows.exceeding):
        score[last] += count * j / (1 + alpha * j)
        information[last, last] += count * (j / (1 + alpha * j)) ** 2


@kernel(inline=True, reorder=True)
def value(rows: Rows, theta: Array) -> float:
    """Σ y log(1 + αμ) is summed over the binary digits of y, so that rows can share a logarithm."""
    alpha, y, digit = theta[len(theta) - 1], rows.y, 1
    total = -sum_of_logs(alpha, rows.exp_eta) / alpha
    for i in range(len(y)):
        total += y[i] * rows.eta[i]
    while digit < len(rows.exceeding):
        for i in range(len(y)):
            rows.spare[i] = rows.exp_eta[i] * (int(y[i]) & digit > 0)
        total -= digit * sum_of_logs(alpha, rows.spare)
        digit *= 2
    for j, count in enumerate(rows.exceeding):
        total += count * math.log(1 + alpha * j)
    return float(total)
