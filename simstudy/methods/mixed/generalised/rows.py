"""Each row's log-likelihood with three derivatives in η, since Laplace's approximation holds the second."""

import math

import numpy as np

from simstudy.arrays import Array
from simstudy.numerics.compiled import kernel
from simstudy.numerics.quick_exp import quick_exp

LINKS = ("logit", "probit", "cloglog", "log")
LOGIT, PROBIT, CLOGLOG, LOG = range(4)
# The rows of `terms`: ℓ, ℓ′, w = −ℓ″ and w′, and the first three's slopes in the overdispersion α.
VALUE, SCORE, WEIGHT, SKEW, VALUE_SLOPE, SCORE_SLOPE, WEIGHT_SLOPE = range(7)
TERMS = 7
# To sixteen digits, up to 1/3. A loop over so long a tuple would not be vectorised.
_ARTANH = 1 / np.arange(31, 0, -2)

Four = tuple[float, float, float, float]


@kernel(borrows=True)
def row_terms(link: int, given: Array, alpha: float, eta: Array, whole: bool, terms: Array) -> None:
    """`given` (4, n) has y, the trials, the offset and 1 for the rows in use. Unless `whole`: ℓ′ and w."""
    y, trials, used = given[0], given[1], given[3]
    if link == LOGIT:
        _logistic(y, trials, used, eta, whole, terms)
    elif link == LOG:
        for i in range(len(eta)):
            _count(y[i], used[i], alpha, eta[i] * used[i], whole, terms, i)
    else:
        for i in range(len(eta)):
            success, failure = _log_chance(link, eta[i], 1.0), _log_chance(link, eta[i], -1.0)
            for order in range(4):
                total = used[i] * (y[i] * success[order] + (trials[i] - y[i]) * failure[order])
                terms[order, i] = total if order < WEIGHT else -total


@kernel(reorder=True, borrows=True)
def _logistic(y: Array, trials: Array, used: Array, eta: Array, whole: bool, terms: Array) -> None:
    odds = terms[VALUE]  # of the less likely side
    for i in range(len(eta)):
        odds[i] = quick_exp(-min(abs(eta[i]), 700.0))
    for i in range(len(eta)):
        likelier = 1 / (1 + odds[i])
        p = likelier if eta[i] > 0 else odds[i] * likelier
        terms[SCORE, i] = used[i] * (y[i] - trials[i] * p)
        terms[WEIGHT, i] = used[i] * trials[i] * odds[i] * likelier * likelier
        terms[SKEW, i] = terms[WEIGHT, i] * (1 - 2 * p)
    for i in range(len(eta) if whole else 0):
        # log(1 + odds) is 2 artanh t.
        t, series = odds[i] / (2 + odds[i]), 0.0
        for power in range(len(_ARTANH)):
            series = series * (t * t) + _ARTANH[power]
        odds[i] = used[i] * (y[i] * eta[i] - trials[i] * (max(eta[i], 0.0) + 2 * t * series))


@kernel(inline=True, borrows=True)
def _count(y: float, used: float, alpha: float, eta: float, whole: bool, terms: Array, i: int) -> None:
    """The negative binomial, less Σ log(1 + αj) and log y!. At α = 0 it is the Poisson."""
    mean = math.exp(eta)
    u = alpha * mean
    shrink = 1 / (1 + u)
    damped = mean * shrink
    score, weight = used * (y - mean) * shrink, used * damped * (1 + alpha * y) * shrink
    terms[SCORE, i], terms[WEIGHT, i] = score, weight
    if whole:
        log = math.log1p(u) if alpha else 0.0
        scaled = log / alpha if u > 0 else mean
        # The slope of `scaled` in α is a difference that cancels for a small u.
        series = 1 / 2 - u * (2 / 3 - u * (3 / 4 - u * (4 / 5 - u * 5 / 6)))
        slope = (damped - scaled) / alpha if u > 2e-3 else -mean * mean * series
        terms[VALUE, i], terms[SKEW, i] = used * (y * (eta - log) - scaled), weight * (1 - u) * shrink
        terms[VALUE_SLOPE, i], terms[SCORE_SLOPE, i] = -used * (y * damped + slope), -score * damped
        terms[WEIGHT_SLOPE, i] = damped * (used * y * shrink - 2 * weight)


@kernel
def _log_chance(link: int, eta: float, side: float) -> Four:
    """log p where `side` is 1, or log(1 − p) where it is −1, and three derivatives."""
    if link == PROBIT:
        z = max(side * eta, -37.0)  # past which the tail underflows
        tail = 0.5 * math.erfc(-z * math.sqrt(0.5))
        ratio = math.exp(-0.5 * z * z) / (math.sqrt(2 * math.pi) * tail)
        bend = -ratio * (z + ratio)
        return math.log(tail), side * ratio, bend, -side * (bend * (z + 2 * ratio) + ratio)
    hazard = math.exp(min(max(eta, -700.0), 100.0))
    if side < 0:
        return -hazard, -hazard, -hazard, -hazard
    ratio = hazard / math.expm1(hazard)
    bend = ratio * (1 - hazard - ratio)
    return math.log(-math.expm1(-hazard)), ratio, bend, bend * (1 - hazard - 2 * ratio) - ratio * hazard
