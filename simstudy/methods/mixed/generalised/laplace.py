"""The deviance by Laplace's approximation or adaptive Gauss-Hermite quadrature, with its exact gradient.

With effects Λu, each row has η = x′β + v′u, where v = Λ′z. At the mode of u, with H = I + Σ w·vv′,

    deviance = −2 Σ ℓ + u′u + log det H.

The mode moves with the parameters. One solve with H carries that into every slope (Skaug and Fournier 2006).
"""

import math

import numpy as np

from simstudy.arrays import Array
from simstudy.methods.mixed.generalised.rows import (
    SCORE,
    SCORE_SLOPE,
    SKEW,
    TERMS,
    VALUE,
    VALUE_SLOPE,
    WEIGHT,
    WEIGHT_SLOPE,
    row_terms,
)
from simstudy.methods.mixed.generalised.tree import factorise, select_inverse, solve
from simstudy.numerics.compiled import kernel
from simstudy.numerics.normal_equations import own

_AT_MODE = 1e-9  # the largest move of any η
_STEPS = 200


@kernel(reorder=True)
def laplace(
    link: int,
    designs: Array,
    effects: Array,
    given: Array,
    tree: tuple[Array, Array, Array, Array],
    pairs: Array,
    rule: Array,
    sets: Array,
    points: Array,
    modes: Array,
    found: Array,
) -> None:
    """A point has β, θ and α. Each row of `found` gets the deviance, its slopes in those, the least w of any
    row, and the least ℓ of any trial. `modes` keeps each data set's u, from which the next search starts.

    The `rule` (2, nodes) has the nodes and the weights of the quadrature, which with one node is Laplace's.
    """
    p, rows = designs.shape[1:]
    count, m, total = effects.shape[1], len(pairs), modes.shape[1]
    v, pull, terms = np.empty((count, rows)), np.empty((count, rows)), np.zeros((TERMS, rows))
    eta, leverage, rho = np.empty(rows), np.empty(rows), np.empty(rows)
    adjoint, direct = np.empty(total), np.empty((3, rows))
    for job in range(len(sets)):
        b, point, out = sets[job], points[job], found[job]
        x, z, data, u = own(designs, b), own(effects, b), own(given, b), modes[b]
        columns, slots, parent, starts = own(tree[0], b), own(tree[1], b), own(tree[2], b), own(tree[3], b)
        factor, inverse = np.empty(starts[total]), np.empty(starts[total])
        for i in range(rows):
            eta[i], leverage[i] = data[2, i], 0.0
        for j in range(p):
            for i in range(rows):
                eta[i] += point[j] * x[j, i]
        for c in range(count):
            for i in range(rows):
                v[c, i] = pull[c, i] = 0.0
        for j in range(m):
            for i in range(rows):
                v[pairs[j, 1], i] += point[p + j] * z[pairs[j, 0], i]
        alpha = point[p + m]
        settled = _find_mode(
            link, data, alpha, v, columns, slots, parent, starts, u, eta, terms, factor, adjoint, rho
        )
        select_inverse(factor, parent, starts, inverse)

        deviance, least_weight, least_value = 0.0 if settled else math.nan, math.inf, 0.0
        for j in range(total):
            deviance += u[j] * u[j] + math.log(factor[starts[j]])
            adjoint[j] = 0.0
        for i in range(rows):
            deviance -= 2 * terms[VALUE, i]
            direct[0, i], direct[1, i], direct[2, i] = terms[SCORE, i], 0.0, terms[VALUE_SLOPE, i]
            if data[3, i]:
                least_weight = min(least_weight, terms[WEIGHT, i])
                least_value = min(least_value, terms[VALUE, i] / data[1, i])
        if rule.shape[1] > 1:
            deviance += _integrate(
                link, data, alpha, v[0], columns[0], rule, u, eta, terms, inverse, adjoint, direct
            )

        for c in range(count):  # H⁻¹v and v′H⁻¹v
            for d in range(count):
                for i in range(rows):
                    pull[c, i] += inverse[slots[c, d, i]] * v[d, i]
            for i in range(rows):
                leverage[i] += pull[c, i] * v[c, i]
        for i in range(rows):
            rho[i], eta[i] = terms[SKEW, i] * leverage[i], 0.0
        for c in range(count):
            _scatter(rho, v[c], columns[c], adjoint)
        solve(factor, parent, starts, adjoint)
        _gather(adjoint, v, columns, eta)
        slope = 0.0
        for i in range(rows):  # ρ is the deviance's whole slope in the row's η
            rho[i] -= 2 * direct[0, i] + terms[WEIGHT, i] * eta[i]
            slope += terms[WEIGHT_SLOPE, i] * leverage[i] + terms[SCORE_SLOPE, i] * eta[i] - 2 * direct[2, i]
        out[0], out[1 + p + m], out[2 + p + m], out[3 + p + m] = deviance, slope, least_weight, least_value
        for c in range(count):  # and this is its slope in the row's v
            for i in range(rows):
                moved = terms[SCORE, i] * adjoint[columns[c, i]] + rho[i] * u[columns[c, i]]
                pull[c, i] = 2 * (terms[WEIGHT, i] * pull[c, i] - direct[1, i]) + moved
        for j in range(p + m):
            left, right = (x[j], rho) if j < p else (z[pairs[j - p, 0]], pull[pairs[j - p, 1]])
            slope = 0.0
            for i in range(rows):
                slope += left[i] * right[i]
            out[1 + j] = slope
        for j in range(0 if math.isfinite(deviance) else total):
            u[j] = 0.0


@kernel(borrows=True)
def _find_mode(
    link: int,
    data: Array,
    alpha: float,
    v: Array,
    columns: Array,
    slots: Array,
    parent: Array,
    starts: Array,
    u: Array,
    eta: Array,
    terms: Array,
    factor: Array,
    step: Array,
    change: Array,
) -> bool:
    """Newton's method. It adds the effects to `eta`, and leaves the `terms` and the `factor` of H there.

    `step` and `change` are room to work in.
    """
    largest = math.inf
    _gather(u, v, columns, eta)
    for _ in range(_STEPS):
        last = largest * largest < _AT_MODE * 0.3  # the next step is about the square of this one
        row_terms(link, data, alpha, eta, last, terms)
        for at in range(starts[len(u)]):
            factor[at] = 0.0
        for j in range(len(u)):
            factor[starts[j]], step[j] = 1.0, -u[j]
        for c in range(len(v)):
            _scatter(terms[SCORE], v[c], columns[c], step)
            for i in range(len(eta)):
                change[i] = terms[WEIGHT, i] * v[c, i]
            for d in range(c + 1):
                _scatter(change, v[d], slots[c, d], factor)
        factorise(factor, parent, starts)
        solve(factor, parent, starts, step)
        for i in range(len(eta)):
            change[i] = 0.0
        _gather(step, v, columns, change)
        bits = 0  # those of the sizes have their order, with NaN last, and a maximum that is vectorised
        for i in range(len(eta)):
            bits = max(bits, int(np.float64(abs(change[i])).view(np.int64)))
        largest = float(np.int64(bits).view(np.float64))
        if not math.isfinite(largest):
            return False
        # Since |w′| ≤ w, a step of this length always gains (Sun and Tran-Dinh 2019).
        share = math.log1p(largest) / largest if largest > 1 else 1.0
        for j in range(len(u)):
            u[j] += share * step[j]
        for i in range(len(eta)):
            eta[i] += share * change[i]
        if last and largest < _AT_MODE:
            for i in range(len(eta)):  # with large counts, even this step matters to the slopes
                terms[VALUE, i] += terms[SCORE, i] * change[i]
                terms[SCORE, i] -= terms[WEIGHT, i] * change[i]
            return True
    return False


@kernel(reorder=True, borrows=True)
def _scatter(left: Array, right: Array, places: Array, sums: Array) -> None:
    """Eight distant rows take turns, since neighbours mostly share a sum and would wait for each other."""
    stride = len(places) // 8
    for first in range(stride):
        for part in range(8):
            i = first + part * stride
            sums[places[i]] += left[i] * right[i]
    for i in range(8 * stride, len(places)):
        sums[places[i]] += left[i] * right[i]


@kernel(borrows=True)
def _gather(vector: Array, v: Array, columns: Array, sums: Array) -> None:
    for c in range(len(v)):
        for i in range(len(sums)):
            sums[i] += v[c, i] * vector[columns[c, i]]


@kernel
def _integrate(
    link: int,
    data: Array,
    alpha: float,
    v: Array,
    group: Array,
    rule: Array,
    u: Array,
    eta: Array,
    terms: Array,
    inverse: Array,
    adjoint: Array,
    direct: Array,
) -> float:
    """What quadrature adds to Laplace's deviance, for one scalar effect (Liu and Pierce 1994).

    `direct` becomes the posterior means of ℓ′, of ℓ′ times the distance from the mode, and of ℓ's slope in α.
    The nodes move with the mode and with H, which enter through `adjoint` and by rescaling `inverse`.
    """
    groups, rows = len(u), len(eta)
    moved, there = np.empty(rows), np.zeros((TERMS, rows))
    away, share, slope = np.empty(groups), np.empty(groups), np.empty(groups)
    mass, stretch = np.zeros(groups), np.zeros(groups)
    for i in range(rows):
        direct[0, i] = direct[2, i] = 0.0
    for k in range(rule.shape[1]):
        for j in range(groups):
            away[j] = rule[0, k] * math.sqrt(inverse[j])
            share[j], slope[j] = (rule[0, k] ** 2 + u[j] ** 2 - (u[j] + away[j]) ** 2) / 2, -u[j] - away[j]
        for i in range(rows):
            moved[i] = eta[i] + v[i] * away[group[i]]
        row_terms(link, data, alpha, moved, True, there)
        for i in range(rows):
            share[group[i]] += there[VALUE, i] - terms[VALUE, i]
            slope[group[i]] += there[SCORE, i] * v[i]
        for j in range(groups):
            share[j] = rule[1, k] * math.exp(share[j])
            mass[j] += share[j]
            adjoint[j] -= 2 * share[j] * slope[j]
            stretch[j] += share[j] * slope[j] * away[j]
        for i in range(rows):
            direct[0, i] += share[group[i]] * there[SCORE, i]
            direct[1, i] += share[group[i]] * there[SCORE, i] * away[group[i]]
            direct[2, i] += share[group[i]] * there[VALUE_SLOPE, i]
    for i in range(rows):
        for row in range(3):
            direct[row, i] /= mass[group[i]]
    added = 0.0
    for j in range(groups):
        adjoint[j] /= mass[j]
        inverse[j] *= 1 + stretch[j] / mass[j]
        added -= 2 * math.log(mass[j])
    return added
