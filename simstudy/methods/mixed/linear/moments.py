"""All that the likelihood and its derivatives need of V = I + ZΨZ′, the covariance of y over σ².

V is linear in ψ, with slopes V_i = ZE_iZ′. For the columns D = [X y], counting i and j from 1:

    products[0, :, 0] = D′V⁻¹D      products[0, :, i] = D′V⁻¹V_iV⁻¹D    products[i, :, j] = D′V⁻¹V_iV⁻¹V_jV⁻¹D
    traces[0, 0] = log det V        traces[0, i] = tr V⁻¹V_i            traces[i, j] = tr V⁻¹V_iV⁻¹V_j
"""

import math

import numpy as np

from simstudy.arrays import Array
from simstudy.methods.mixed.linear.dense import absorb_dense
from simstudy.methods.mixed.linear.sums import Sums
from simstudy.numerics.compiled import kernel
from simstudy.numerics.normal_equations import gram

_VALUES = 1_000_000  # in the products that are held at once while dense effects are absorbed


def moments(sums: Sums, pairs: Array, sets: Array, psi: Array) -> tuple[Array, Array]:
    """The (b, 1 + m, k, 1 + m, k) products and the (b, 1 + m, 1 + m) traces of some data sets."""
    if not sums.spans:
        products, traces = _leading(sums, pairs, sets, psi)
        return products[:, 0], traces[:, 0]
    leading = sums.leads[pairs[:, 0]]
    renumbered = (np.cumsum(sums.leads) - 1)[pairs[leading]]
    count, parts = max(1, _VALUES // (sums.within[0].size * (1 + len(renumbered)) ** 2)), []
    for part in (slice(first, first + count) for first in range(0, len(sets), count)):
        found = _leading(sums, renumbered, sets[part], psi[part, leading])
        parts.append(absorb_dense(*found, sums.spans, pairs[~leading], psi[part, ~leading]))
    products, traces = map(np.concatenate, zip(*parts, strict=True))
    order = np.append(0, 1 + np.argsort(np.argsort(~leading, kind="stable")))
    return products.take(order, axis=1).take(order, axis=3), traces.take(order, axis=1).take(order, axis=2)


def _leading(sums: Sums, pairs: Array, sets: Array, psi: Array) -> tuple[Array, Array]:
    """The same for each block, under the leading effects alone, with the dense ones among the columns."""
    (_, blocks, width, _), m = sums.within.shape, len(pairs)
    products = np.empty((len(sets), blocks, (1 + m) * width, (1 + m) * width))
    traces = np.empty((len(sets), blocks, 1 + m, 1 + m))
    _absorb_groups(sums.between, sums.within, pairs, sets, np.ascontiguousarray(psi), products, traces)
    return products.reshape(len(sets), blocks, 1 + m, width, 1 + m, width), traces


@kernel(reorder=True)
def _absorb_groups(
    between: Array, within: Array, pairs: Array, sets: Array, psi: Array, products: Array, traces: Array
) -> None:
    """Every innermost loop runs over the groups, so that it is vectorised however few the effects are."""
    _, blocks, columns, q, groups = between.shape
    width, m = columns - q, len(pairs)
    root, crossed = np.empty((q, q, groups)), np.empty((columns, q, groups))
    rows = np.empty((columns + m * width, q, groups))
    flat = rows[q:].reshape((1 + m) * width, q * groups)
    for job in range(len(sets)):
        for block in range(blocks):
            trace = traces[job, block]
            trace[0, 0] = _whiten(between[sets[job], block], pairs, psi[job], root, rows)
            for j in range(columns):  # Z′V⁻¹ times each column
                for c in range(q):
                    for g in range(groups):
                        crossed[j, c, g] = rows[c, 0, g] * rows[j, 0, g]
                    for a in range(1, q):
                        for g in range(groups):
                            crossed[j, c, g] += rows[c, a, g] * rows[j, a, g]
            for i in range(m):
                c, d = pairs[i, 0], pairs[i, 1]
                half = 0.5 if c == d else 1.0
                for j in range(q, columns):
                    for a in range(q):
                        into = rows[j + (1 + i) * width, a]
                        for g in range(groups):
                            into[g] = half * (
                                rows[c, a, g] * crossed[j, d, g] + rows[d, a, g] * crossed[j, c, g]
                            )
                for other in range(i + 1):
                    e, f, single, double = pairs[other, 0], pairs[other, 1], 0.0, 0.0
                    for g in range(groups):
                        single += crossed[c, d, g]
                        double += crossed[c, e, g] * crossed[d, f, g] + crossed[c, f, g] * crossed[d, e, g]
                    trace[0, 1 + i] = trace[1 + i, 0] = 2 * half * single
                    trace[1 + i, 1 + other] = trace[1 + other, 1 + i] = half * double * (1 if e == f else 2)
            gram(flat, products[job, block])
            for j in range(width):
                for c in range(width):
                    products[job, block, j, c] += within[sets[job], block, j, c]


@kernel(reorder=True)
def _whiten(sums: Array, pairs: Array, psi: Array, root: Array, rows: Array) -> float:
    """With LL′ = I + RΨR′ in each group, the first `rows` become L⁻¹ times the sums. Gives log det V."""
    columns, q, groups = sums.shape
    log_det = 0.0
    for a in range(q):
        for c in range(a + 1):
            entry = root[a, c]
            for g in range(groups):
                entry[g] = a == c
            for i in range(len(pairs)):
                e, f = pairs[i, 0], pairs[i, 1]
                weight = psi[i] * (0.5 if e == f else 1.0)
                for g in range(groups):
                    entry[g] += weight * (sums[e, a, g] * sums[f, c, g] + sums[f, a, g] * sums[e, c, g])
            for d in range(c):
                for g in range(groups):
                    entry[g] -= root[a, d, g] * root[c, d, g]
            for g in range(groups if c < a else 0):
                entry[g] *= root[c, c, g]
        inverse = root[a, a]
        for first in range(0, groups, 12):  # twelve groups share one logarithm, and cannot overflow
            product = 1.0
            for g in range(first, min(first + 12, groups)):
                product *= inverse[g]
            log_det += math.log(product)
        for g in range(groups):
            inverse[g] = 1 / math.sqrt(inverse[g])
        for j in range(columns):
            into = rows[j, a]
            for g in range(groups):
                into[g] = sums[j, a, g] * inverse[g]
            for c in range(a):
                for g in range(groups):
                    into[g] -= root[a, c, g] * rows[j, c, g] * inverse[g]
    return log_det
