"""The binomial and the Poisson under their canonical links, as in their families."""

import math

from simstudy.arrays import Array
from simstudy.methods.likelihood.compiled.rows import Rows, sum_of_logs
from simstudy.numerics.compiled import kernel
from simstudy.numerics.normal_equations import add_up


@kernel(inline=True, reorder=True)
def binomial_derivatives(rows: Rows, theta: Array, information: Array, score: Array) -> None:
    for i in range(len(rows.y)):
        rest = 1 / (1 + rows.exp_eta[i])
        mean = rows.trials[i] * rows.exp_eta[i] * rest
        rows.curvature[i], rows.score[i] = rows.weights[i] * mean * rest, rows.weights[i] * (rows.y[i] - mean)
    add_up(rows.x, rows.curvature, rows.score, information, score)


@kernel(inline=True, reorder=True)
def binomial_value(rows: Rows, theta: Array) -> float:
    total, uneven = 0.0, 0
    for i in range(len(rows.y)):
        total += rows.weights[i] * rows.y[i] * rows.eta[i]
        uneven += rows.weights[i] * rows.trials[i] != 1
    if not uneven:
        return total - sum_of_logs(1.0, rows.exp_eta)
    for i in range(len(rows.y)):
        total -= rows.weights[i] * rows.trials[i] * math.log(1 + rows.exp_eta[i])
    return total


@kernel(inline=True, reorder=True)
def poisson_derivatives(rows: Rows, theta: Array, information: Array, score: Array) -> None:
    for i in range(len(rows.y)):
        weight, mean = rows.weights[i], rows.exp_eta[i]
        rows.curvature[i], rows.score[i] = weight * mean, weight * (rows.y[i] - mean)
    add_up(rows.x, rows.curvature, rows.score, information, score)


@kernel(inline=True, reorder=True)
def poisson_value(rows: Rows, theta: Array) -> float:
    total = 0.0
    for i in range(len(rows.y)):
        total += rows.weights[i] * (rows.y[i] * rows.eta[i] - rows.exp_eta[i])
    return total
