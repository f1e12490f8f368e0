"""Newton's method in a kernel, for the regressions of a long run. It is given the family's own formulas.

In NumPy each step of a likelihood is a pass over a whole batch. Here a data set stays in the processor's
cache until it is fitted, which is several times as fast. Every step is taken whole, so a data set that needs
any care is left as not stationary.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from simstudy.arrays import Array
from simstudy.families.base import Family, Observed
from simstudy.families.binomial import trials_of
from simstudy.families.normal import Normal
from simstudy.families.row import RowFormulas
from simstudy.methods.likelihood.model import Model
from simstudy.methods.likelihood.predictor import Predictor
from simstudy.methods.likelihood.start import find_start
from simstudy.numerics.columns import blocks_of, stack, sums_of_products
from simstudy.numerics.compiled import kernel
from simstudy.numerics.linear_algebra import invert
from simstudy.numerics.newton import Maximum
from simstudy.numerics.normal_equations import WIDEST, add_up, normal_equations, own, packed, scratch, solve
from simstudy.numerics.quick_exp import LARGEST_EXPONENT

# A decrement of 1e-9 standard errors. Two searches that both reach it have the same covariance to 1e-8.
CLOSE = 1e-18
AT_REST = 1e-3  # the last step's move in η, where separation gives about 1 and a maximum about 1e-7
WELL_CONDITIONED = 1e-4  # a pivot. Below it, the normal equations would lose more than four digits
_EVALUATIONS = 12  # an ordinary fit takes four or five
_LARGEST_COUNT = 1000  # past which a tally is long, and soon a log-likelihood cancels


def has_kernel(model: Model) -> bool:
    main, *others = model.predictors
    plain = main.link is main.parameter.scale and not model.penalised and model.aliased is None
    constant = all(each.columns is None and each.size for each in others)
    narrow = main.columns is not None and main.size <= WIDEST
    return model.family.formulas is not None and plain and constant and narrow


def maximise_compiled(model: Model) -> Maximum:
    main, observed, formulas = model.predictors[0], model.observed, model.family.formulas
    assert formulas and main.columns is not None
    weights = 1 if observed.weights is None else observed.weights
    given = observed.y, trials_of(observed), weights, 0 if main.offset is None else main.offset
    theta = np.zeros((model.size, model.width)) if formulas.start else find_start(model).theta
    information, value = np.zeros((*theta.shape, model.width)), np.full(model.size, -np.inf)
    arrays = (packed(each, observed.rows) for each in given)
    _search_with(formulas)(blocks_of(main.columns, observed.rows), *arrays, theta, information, value)
    covariance, pivot = invert(information)
    settled = np.isfinite(value) & (pivot > WELL_CONDITIONED)
    return Maximum(theta, value, covariance, np.zeros(theta.shape), settled, settled.copy())


def compile_for(family: Family) -> None:
    """Call the kernels that a long run of this family's regressions will."""
    ones, design = np.ones((1, 1)), np.ones((1, 1, 1))
    for kind in (np.float64, np.float32) if family.single_precision else (np.float64,):
        normal_equations(design.astype(kind), None, ones)
    if isinstance(family, Normal):
        sums_of_products(design, None, ones)
    if family.formulas:
        predictors = tuple(
            Predictor(each, each.scale, slice(i, i + 1), None if i else design)
            for i, each in enumerate(family.estimated)
        )
        with np.errstate(all="ignore"):
            maximise_compiled(Model(family, Observed(ones), predictors, 1))


@kernel(inline=True, reorder=True, borrows=True)
def _predict(x: Array, theta: Array, offset: Array, eta: Array) -> None:
    for i in range(len(eta)):
        eta[i] = offset[i]
    for j in range(len(x)):
        coefficient = theta[j]
        for i in range(len(eta)):
            eta[i] += coefficient * x[j, i]


@kernel(inline=True)
def _exceeding(y: Array, weights: Array) -> Array:
    """The weight of the counts above each j, which makes Σ_i Σ_{j<y_i} f(j) one short sum."""
    top, left = 0, 0.0
    for i in range(len(y)):
        top, left = max(top, min(int(y[i]), _LARGEST_COUNT)), left + weights[i]
    counts = np.zeros(top + 1)
    for i in range(len(y)):
        counts[max(min(int(y[i]), top), 0)] += weights[i]
    for j in range(top + 1):
        counts[j] = left = left - counts[j]
    return counts[:top]


@cache
def _search_with(formulas: RowFormulas) -> Callable[..., None]:
    row_of, start_of, each_count = formulas

    @kernel(reorder=True)
    def search(
        blocks: tuple[Array, ...], ys: Array, all_trials: Array, all_weights: Array, offsets: Array,
        thetas: Array, informations: Array, values: Array,
    ) -> None:  # fmt: skip
        n, width = ys.shape[1], thetas.shape[1]
        last = width - 1
        x = scratch(width if each_count is None else last, n)
        eta, score, curvature, cross = scratch(1, n)[0], scratch(1, n)[0], scratch(1, n)[0], scratch(1, n)[0]
        step, factors = np.empty(width), np.empty((width, width))
        for b in range(len(thetas)):
            stack(blocks, b, x)
            y, trials, weights, offset = own(ys, b), own(all_trials, b), own(all_weights, b), own(offsets, b)
            theta, information = thetas[b], informations[b]
            if start_of is not None:
                for i in range(n):
                    weight, weighted = start_of(y[i], trials[i])
                    curvature[i], score[i] = weights[i] * weight, weights[i] * (weighted - weight * offset[i])
                add_up(x, curvature, score, information, theta)
                solve(information, theta, factors)
            if each_count is not None:
                exceeding = _exceeding(y, weights)
            decrement = math.inf
            for _ in range(_EVALUATIONS):
                _predict(x, theta, offset, eta)
                alpha, second_score, second_information = theta[last], 0.0, 0.0
                for i in range(n):
                    row = row_of(y[i], trials[i], eta[i], alpha)
                    score[i], curvature[i] = weights[i] * row.score, weights[i] * row.information
                    if each_count is not None:
                        cross[i] = weights[i] * row.cross
                        second_score += weights[i] * row.second_score
                        second_information += weights[i] * row.second_information
                add_up(x, curvature, score, information, step)
                if each_count is not None:
                    for j in range(len(exceeding)):
                        _, slope, bend = each_count(alpha, float(j))
                        second_score += exceeding[j] * slope
                        second_information -= exceeding[j] * bend
                    step[last], information[last, last] = second_score, second_information
                    for j in range(last):
                        total = 0.0
                        for i in range(n):
                            total += x[j, i] * cross[i]
                        information[j, last] = information[last, j] = total
                previous, decrement = decrement, solve(information, step, factors)
                for j in range(width):
                    theta[j] += step[j]
                if not CLOSE <= decrement < previous:
                    break
            if decrement < CLOSE:
                _predict(x, theta, offset, score)
                total, unusual = 0.0, 0
                for i in range(n):
                    total += weights[i] * row_of(y[i], trials[i], eta[i], alpha).value
                    unusual += (abs(score[i] - eta[i]) > AT_REST) | (abs(eta[i]) > LARGEST_EXPONENT)
                    unusual += max(y[i], trials[i]) > _LARGEST_COUNT
                if each_count is not None:
                    for j in range(len(exceeding)):
                        total += exceeding[j] * each_count(alpha, float(j))[0]
                values[b] = -math.inf if unusual else total

    return search
