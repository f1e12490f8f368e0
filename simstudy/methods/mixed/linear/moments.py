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
from simstudy.numerics.lanes import Lanes, in_lanes, lanes_for, load, store
from simstudy.numerics.normal_equations import plus

_VALUES = 1_000_000  # in the products that are held at once while dense effects are absorbed
_CACHED = 96  # groups at a time, over all the lanes
_ONE_LOG = 12  # groups share one logarithm, since their product cannot overflow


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
    products = np.empty((len(sets), blocks, 1 + m, width, 1 + m, width))
    traces = np.empty((len(sets), blocks, 1 + m, 1 + m))
    jobs, lanes = (
        (sets[:, None] * blocks + np.arange(blocks)).ravel(),
        lanes_for(sums.between[0, 0].size + products[0, 0].size),
    )
    _absorb_groups(
        sums.between, sums.within, pairs, jobs, psi.repeat(blocks, axis=0), products, traces, lanes
    )
    return products, traces


@kernel(reorder=True)
def _absorb_groups(
    between: Array,
    within: Array,
    pairs: Array,
    jobs: Array,
    psi: Array,
    products: Array,
    traces: Array,
    lanes: Lanes,
) -> None:
    """A job is one block of one data set. Its groups are taken some at a time, which stay in cache."""
    columns, q, groups = between.shape[2:]
    width, m, places = columns - q, len(pairs), np.arange(len(jobs))
    size = (1 + m) * width
    some = groups // (groups // max(_CACHED // len(lanes), width) + 1) + 1
    sums, rest = in_lanes((columns, q, groups), lanes), in_lanes((width, width), lanes)
    root, crossed = in_lanes((q, q, some), lanes), in_lanes((columns, q, some), lanes)
    rows, entries = in_lanes((q + size, q, some), lanes), in_lanes((m,), lanes)
    total, trace = in_lanes((size, size), lanes), in_lanes((1 + m, 1 + m), lanes)
    for job in range(0, len(jobs), len(lanes)):
        load(sums, between, jobs, job)
        load(rest, within, jobs, job)
        load(entries, psi, places, job)
        for j in range(size):
            for c in range(size):
                total[j, c] = rest[j, c] if max(j, c) < width else 0.0
        for i in range(1 + m):
            for other in range(1 + m):
                trace[i, other] = 0.0
        for first in range(0, groups, some):
            count = min(some, groups - first)
            trace[0, 0] += _whiten(sums, first, count, pairs, entries, root, rows)
            for j in range(columns):  # Z′V⁻¹ times each column
                for c in range(q):
                    for a in range(q):
                        for g in range(count):
                            crossed[j, c, g] = rows[c, a, g] * rows[j, a, g] + (
                                crossed[j, c, g] if a else 0.0
                            )
            for i in range(m):
                c, d = pairs[i, 0], pairs[i, 1]
                half = 0.5 if c == d else 1.0
                for j in range(q, columns):
                    for a in range(q):
                        for g in range(count):
                            both = rows[c, a, g] * crossed[j, d, g] + rows[d, a, g] * crossed[j, c, g]
                            rows[j + (1 + i) * width, a, g] = half * both
                for other in range(i + 1):
                    e, f, single, double = pairs[other, 0], pairs[other, 1], 0.0, 0.0
                    for g in range(count):
                        single += crossed[c, d, g]
                        double += crossed[c, e, g] * crossed[d, f, g] + crossed[c, f, g] * crossed[d, e, g]
                    trace[1 + i, 1 + other] += half * double * (1 if e == f else 2)
                    trace[1 + other, 1 + i] = trace[1 + i, 1 + other]
                trace[0, 1 + i] = trace[1 + i, 0] = trace[0, 1 + i] + 2 * half * single
            _add_products(rows, count, total)
        store(total, products, places, job)
        store(trace, traces, places, job)


@kernel(reorder=True, borrows=True)
def _whiten(sums: Array, first: int, count: int, pairs: Array, psi: Array, root: Array, rows: Array) -> float:
    """With LL′ = I + RΨR′ in each group, the first `rows` become L⁻¹ times the sums. Gives log det V."""
    columns, q, _ = sums.shape
    log_det, first = 0.0, max(first, 0)  # which spares a test for negative indexes
    for a in range(q):
        for c in range(a + 1):
            for g in range(count):
                root[a, c, g] = a == c
            for i in range(len(pairs)):
                e, f = pairs[i, 0], pairs[i, 1]
                weight = psi[i] * (0.5 if e == f else 1.0)
                for g in range(count):
                    h = first + g
                    root[a, c, g] += weight * (sums[e, a, h] * sums[f, c, h] + sums[f, a, h] * sums[e, c, h])
            for d in range(c):
                for g in range(count):
                    root[a, c, g] -= root[a, d, g] * root[c, d, g]
            for g in range(count if c < a else 0):
                root[a, c, g] *= root[c, c, g]
        product = 1.0
        for g in range(count):
            product *= root[a, a, g]
            root[a, a, g] = 1 / math.sqrt(root[a, a, g])
            if g + 1 == count or g % _ONE_LOG == _ONE_LOG - 1:
                log_det, product = log_det + math.log(product), 1.0
        for j in range(columns):
            for g in range(count):
                rows[j, a, g] = sums[j, a, first + g] * root[a, a, g]
            for c in range(a):
                for g in range(count):
                    rows[j, a, g] -= root[a, c, g] * rows[j, c, g] * root[a, a, g]
    return log_det


@kernel(reorder=True, borrows=True)
def _add_products(rows: Array, count: int, total: Array) -> None:
    """Those of the rows after Z's, four against four, so that sixteen sums stay in registers."""
    q, last = rows.shape[1], len(total) - 1
    for top in range(0, len(total), 4):
        i, j, k, n = top, min(top + 1, last), min(top + 2, last), min(top + 3, last)
        for left in range(0, top + 1, 4):
            them = left, min(left + 1, last), min(left + 2, last), min(left + 3, last)
            w, x, y, z = them
            a = total[i, w], total[i, x], total[i, y], total[i, z]
            b = total[j, w], total[j, x], total[j, y], total[j, z]
            c = total[k, w], total[k, x], total[k, y], total[k, z]
            d = total[n, w], total[n, x], total[n, y], total[n, z]
            for e in range(q):
                for g in range(count):
                    terms = rows[q + w, e, g], rows[q + x, e, g], rows[q + y, e, g], rows[q + z, e, g]
                    a, b = plus(a, rows[q + i, e, g], terms), plus(b, rows[q + j, e, g], terms)
                    c, d = plus(c, rows[q + k, e, g], terms), plus(d, rows[q + n, e, g], terms)
            for at in range(4):
                w = them[at]
                total[i, w] = total[w, i] = a[at]
                total[j, w] = total[w, j] = b[at]
                total[k, w] = total[w, k] = c[at]
                total[n, w] = total[w, n] = d[at]
