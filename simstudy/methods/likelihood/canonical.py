"""Newton's method for logistic and Poisson regression, compiled, so that each data set stays in cache.

It takes the steps that `maximise` takes where no step needs shortening, and stops at the same one. Any other
data set is left as not stationary.
"""

import math

import numpy as np

from simstudy.arrays import Array
from simstudy.families.binomial import Bernoulli, Binomial, trials_of
from simstudy.families.poisson import Poisson
from simstudy.methods.likelihood.model import Model
from simstudy.numerics.compiled import kernel
from simstudy.numerics.linear_algebra import invert
from simstudy.numerics.newton import DECREMENT, Maximum
from simstudy.numerics.normal_equations import WIDEST, add_up, own, packed

CANONICAL = (Bernoulli, Binomial, Poisson)
_EVALUATIONS = 12  # an ordinary fit takes four or five
_LARGEST_COUNT = 1e4  # past which the log-likelihood cancels, and needs the family's care
_LARGEST_ETA = 40.0  # up to which `_exp` has thirteen digits, and sixteen factors 1 + e^η do not overflow
_SERIES = tuple(1 / math.factorial(power) for power in range(10, 0, -1))


def is_canonical(model: Model) -> bool:
    main = model.predictors[0]
    plain = type(model.family) in CANONICAL and not model.penalised
    return plain and main.link is main.parameter.scale and main.size <= WIDEST and model.aliased is None


def maximise_canonical(model: Model, start: Array, near: float) -> Maximum:
    """There are two more evaluations at least, once the decrement is below `near`."""
    (main,), observed = model.predictors, model.observed
    weights = 1 if observed.weights is None else observed.weights
    offset = 0 if main.offset is None else main.offset
    x, y, trials, weights, offset = (
        packed(each, observed.rows)
        for each in (main.design, observed.y, trials_of(observed), weights, offset)
    )
    theta, step, value = np.array(start, order="C"), np.zeros(start.shape), np.full(model.size, -np.inf)
    information = np.zeros((*start.shape, main.size))
    bounded = float(type(model.family) is not Poisson)
    _search(x, y, trials, weights, offset, bounded, near, theta, step, information, value)
    covariance, pivot = invert(information)
    return Maximum(theta, value, covariance, step, np.isfinite(value), pivot > 0)


@kernel(inline=True, reorder=True)
def _exp(x: float) -> float:
    """Taylor's series for exp(x/256) − 1, squared eight times. Unlike the library's, this is vectorised."""
    small, less_one = x / 256, 0.0
    for coefficient in _SERIES:
        less_one = less_one * small + coefficient
    total = 1 + less_one * small
    for _ in range(8):
        total *= total
    return total


@kernel(inline=True)
def _solve(matrix: Array, vector: Array) -> float:
    """Gaussian elimination in place, on a positive definite matrix. Gives vᵀM⁻¹v."""
    size, form = len(vector), 0.0
    for j in range(size):
        matrix[j, j] = 1 / matrix[j, j]
        form += vector[j] * vector[j] * abs(matrix[j, j])
        for i in range(j + 1, size):
            factor = matrix[j, i] * matrix[j, j]
            vector[i] -= factor * vector[j]
            for k in range(i, size):
                matrix[i, k] -= factor * matrix[j, k]
    for j in range(size - 1, -1, -1):
        for k in range(j + 1, size):
            vector[j] -= matrix[j, k] * vector[k]
        vector[j] *= matrix[j, j]
    return form


@kernel(reorder=True)
def _loglik(y: Array, trials: Array, weight: Array, eta: Array, odds: Array, bounded: float) -> float:
    """Σ w(yη − N log(1 + e^η)) or Σ w(yη − e^η). −inf where that would be inexact."""
    total, inexact, uneven = 0.0, 0, 0
    for i in range(len(y)):
        total += weight[i] * (y[i] * eta[i] - (1 - bounded) * odds[i])
        inexact += (abs(eta[i]) > _LARGEST_ETA) | (y[i] > _LARGEST_COUNT) | (trials[i] > _LARGEST_COUNT)
        uneven += weight[i] * trials[i] != 1
    done = len(y) // 16 * 16 if bounded and not uneven else 0
    for first in range(0, done, 16):  # sixteen rows share one logarithm
        product = 1.0
        for i in range(16):
            product *= 1 + odds[first + i]
        total -= math.log(product)
    for i in range(done, len(y) if bounded else 0):
        total -= weight[i] * trials[i] * math.log(1 + odds[i])
    return -math.inf if inexact else total


@kernel(reorder=True)
def _search(
    designs: Array,
    responses: Array,
    trials: Array,
    weights: Array,
    offsets: Array,
    bounded: float,
    near: float,
    theta: Array,
    steps: Array,
    information: Array,
    value: Array,
) -> None:
    """The mean is trials·e^η/(1 + bounded·e^η)."""
    width, rows = designs.shape[1:]
    eta, odds, curvature, pull = np.empty(rows), np.empty(rows), np.empty(rows), np.empty(rows)
    factors = np.empty((width, width))
    for b in range(len(theta)):
        x, y, count, weight, offset = (
            own(designs, b),
            own(responses, b),
            own(trials, b),
            own(weights, b),
            own(offsets, b),
        )
        step, previous, times_near = steps[b], math.inf, 0
        for _ in range(_EVALUATIONS):
            for i in range(rows):
                eta[i] = offset[i]
            for j in range(width):
                coefficient = theta[b, j]
                for i in range(rows):
                    eta[i] += coefficient * x[j, i]
            for i in range(rows):
                odds[i] = _exp(eta[i])
                share = 1 / (1 + bounded * odds[i])
                mean = count[i] * odds[i] * share
                curvature[i], pull[i] = weight[i] * mean * share, weight[i] * (y[i] - mean)
            add_up(x, curvature, pull, information[b], step)
            for j in range(width):
                for k in range(width):
                    factors[j, k] = information[b, j, k]
            decrement = _solve(factors, step)
            for j in range(width):
                theta[b, j] += step[j]
            if decrement < DECREMENT and times_near >= 2:
                value[b] = _loglik(y, count, weight, eta, odds, bounded)
                break
            if not decrement < max(previous, near):
                break
            previous, times_near = decrement, times_near + (decrement < near)
