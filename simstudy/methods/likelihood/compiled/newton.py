"""Newton's method on one data set at a time.

It takes the steps that `maximise` takes where none needs shortening, and stops at the same one. So the two
agree to ten digits, but for the rare fit that single precision's rounding stops a step apart. Any other data
set is left as not stationary.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from simstudy.arrays import Array
from simstudy.families.base import Family, Observed
from simstudy.families.binomial import Bernoulli, Binomial, trials_of
from simstudy.families.negative_binomial import NegativeBinomial
from simstudy.families.normal import Normal
from simstudy.families.poisson import Poisson
from simstudy.methods.likelihood.compiled import canonical, negative_binomial
from simstudy.methods.likelihood.compiled.rows import Rows, count_exceeding, is_ordinary, predict
from simstudy.methods.likelihood.model import Model
from simstudy.methods.likelihood.predictor import Predictor
from simstudy.numerics.columns import Columns, normal_equations_of
from simstudy.numerics.compiled import kernel
from simstudy.numerics.linear_algebra import invert
from simstudy.numerics.newton import DECREMENT, Maximum
from simstudy.numerics.normal_equations import WIDEST, normal_equations, own, packed

Derivatives = Callable[[Rows, Array, Array, Array], None]
Value = Callable[[Rows, Array], float]

NEAR = 3e-2  # a decrement from which one step lands close enough for two more to finish
_EVALUATIONS = 10  # an ordinary fit takes four or five
_KERNELS: dict[type[Family], tuple[Derivatives, Value]] = {
    Bernoulli: (canonical.binomial_derivatives, canonical.binomial_value),
    Binomial: (canonical.binomial_derivatives, canonical.binomial_value),
    Poisson: (canonical.poisson_derivatives, canonical.poisson_value),
    NegativeBinomial: (negative_binomial.derivatives, negative_binomial.value),
}


def has_kernel(model: Model) -> bool:
    """For a model with covariates, its family's own link and no penalty."""
    main, *others = model.predictors
    plain = all(each.x is None and each.size and model.observed.weights is None for each in others)
    return type(model.family) in _KERNELS and plain and main.size <= WIDEST and model.aliased is None


def maximise_compiled(model: Model, start: Array) -> Maximum:
    main, observed = model.predictors[0], model.observed
    weights = 1 if observed.weights is None else observed.weights
    given = main.design, observed.y, trials_of(observed), weights, 0 if main.offset is None else main.offset
    theta, step, value = np.array(start, order="C"), np.zeros(start.shape), np.full(model.size, -np.inf)
    information = np.zeros((*start.shape, model.width))
    search = _search_with(*_KERNELS[type(model.family)])
    search(*(packed(each, observed.rows) for each in given), theta, step, information, value)
    covariance, pivot = invert(information)
    return Maximum(theta, value, covariance, step, np.isfinite(value), pivot > 0)


def compile_for(family: Family) -> None:
    """Call the kernels that a long run of this family's regressions will."""
    ones = np.ones((1, 1))
    for kind in (np.float64, np.float32) if family.single_precision else (np.float64,):
        normal_equations(np.ones((1, 1, 1), kind), None, ones)
    if isinstance(family, Normal):
        normal_equations_of(Columns((ones,), (2, 1, 1)), None, ones)
    if type(family) in _KERNELS:
        predictors = tuple(
            Predictor(each, each.scale, slice(i, i + 1)) for i, each in enumerate(family.estimated)
        )
        with np.errstate(all="ignore"):
            maximise_compiled(Model(family, Observed(ones), predictors, 1), np.ones((1, len(predictors))))


@kernel(inline=True)
def _solve(matrix: Array, vector: Array, factors: Array) -> float:
    """Put M⁻¹v in the vector, by Gaussian elimination. Gives vᵀM⁻¹v, or NaN unless M is positive definite."""
    size, form = len(vector), 0.0
    for j in range(size):
        for k in range(j, size):
            factors[j, k] = matrix[j, k]
    for j in range(size):
        factors[j, j] = 1 / factors[j, j] if factors[j, j] > 0 else math.nan
        form += vector[j] * vector[j] * factors[j, j]
        for i in range(j + 1, size):
            multiple = factors[j, i] * factors[j, j]
            vector[i] -= multiple * vector[j]
            for k in range(i, size):
                factors[i, k] -= multiple * factors[j, k]
    for j in range(size - 1, -1, -1):
        for k in range(j + 1, size):
            vector[j] -= factors[j, k] * vector[k]
        vector[j] *= factors[j, j]
    return form


@cache
def _search_with(derivatives: Derivatives, value_at: Value) -> Callable[..., None]:
    @kernel(reorder=True)
    def search(
        x: Array, y: Array, trials: Array, weights: Array, offset: Array,
        thetas: Array, steps: Array, information: Array, values: Array,
    ) -> None:  # fmt: skip
        n, width = y.shape[1], thetas.shape[1]
        room = np.empty(n), np.empty(n), np.empty(n), np.empty(n), np.empty(n)
        factors = np.empty((width, width))
        for b in range(len(thetas)):
            exceeding = count_exceeding(own(y, b)) if width > x.shape[1] else room[0]
            rows = Rows(
                own(x, b), own(y, b), own(trials, b), own(weights, b), own(offset, b), exceeding, *room
            )
            theta, step, previous, times_near = thetas[b], steps[b], math.inf, 0
            for _ in range(_EVALUATIONS):
                predict(rows, theta)
                derivatives(rows, theta, information[b], step)
                decrement = _solve(information[b], step, factors)
                if not decrement < max(previous, NEAR):
                    break
                has_arrived = decrement < DECREMENT and times_near >= 2
                if has_arrived and is_ordinary(rows):
                    values[b] = value_at(rows, theta)
                for j in range(width):
                    theta[j] += step[j]
                if has_arrived:
                    break
                previous, times_near = decrement, times_near + (decrement < NEAR)

    return search
