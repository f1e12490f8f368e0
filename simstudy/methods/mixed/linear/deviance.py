"""The deviance with β and σ profiled out, and its derivatives in ψ (Harville 1977).

It is log det V + ν log RSS, and under REML also log det X′V⁻¹X. ν is n, or under REML n − p.
"""

import math
from dataclasses import dataclass

import numpy as np

from simstudy.arrays import Array
from simstudy.numerics.compiled import kernel
from simstudy.numerics.lanes import Lanes, in_lanes, lanes_for, load, store


@dataclass(frozen=True)
class Deviance:
    """`information` (b, 1 + m, 1 + m) is twice the expected information on log σ² and ψ.

    `shares` (b, m) are the slopes of −log RSS. `unscaled` (b, p, p) is Φ = (X′V⁻¹X)⁻¹, and `last`
    (b, k) is (−β, 1)/√RSS.
    """

    value: Array
    gradient: Array
    hessian: Array
    information: Array
    shares: Array
    unscaled: Array
    last: Array


def profiled(products: Array, traces: Array, nu: Array, reml: bool) -> Deviance:
    size, count, k = products.shape[:3]
    m = count - 1
    shapes = (), (m,), (m, m), (count, count), (m,), (k - 1, k - 1), (k,)
    found = [np.empty((size, *shape)) for shape in shapes]
    _profile(products, traces, nu, float(reml), lanes_for((count * k) ** 2), *found)
    return Deviance(*found)


@kernel(reorder=True)
def _profile(
    all_products: Array,
    all_traces: Array,
    all_nu: Array,
    reml: float,
    lanes: Lanes,
    values: Array,
    gradients: Array,
    hessians: Array,
    information: Array,
    all_shares: Array,
    unscaled: Array,
    last: Array,
) -> None:
    size, count, k = all_products.shape[:3]
    p, m, jobs = k - 1, count - 1, np.arange(size)
    products, traces = in_lanes((count, k, count, k), lanes), in_lanes((count, count), lanes)
    root, inverse, phi = in_lanes((k, k), lanes), in_lanes((k, k), lanes), in_lanes((p, p), lanes)
    pulls, shifts = in_lanes((count, k), lanes), in_lanes((count, k), lanes)
    value, gradient, shares = in_lanes((1,), lanes), in_lanes((m,), lanes), in_lanes((m,), lanes)
    hessian, info = in_lanes((m, m), lanes), in_lanes((count, count), lanes)
    relative = in_lanes((count, k, k), lanes)
    for job in range(0, size, len(lanes)):
        load(products, all_products, jobs, job)
        load(traces, all_traces, jobs, job)
        load(value, all_nu, jobs, job)
        nu = value[0]
        value[0], info[0, 0] = traces[0, 0], nu
        for j in range(k):
            for c in range(j + 1):
                rest = products[0, j, 0, c]
                for d in range(c):
                    rest -= root[j, d] * root[c, d]
                if c < j:
                    root[j, c] = rest * inverse[c, c]
                else:
                    inverse[j, j] = 1 / math.sqrt(rest)
                    value[0] += (reml if j < p else nu) * math.log(rest)
            for c in range(j):
                inverse[j, c] = 0.0
                for d in range(c, j):
                    inverse[j, c] -= root[j, d] * inverse[d, c] * inverse[j, j]
        for j in range(p):
            for c in range(j + 1):
                total = 0.0
                for d in range(j, p):
                    total += inverse[d, j] * inverse[d, c]
                phi[j, c] = phi[c, j] = total
        for i in range(1, count):
            slope, share = traces[0, i], 0.0
            for j in range(k):
                pull = shift = 0.0
                for c in range(k):
                    total = 0.0
                    for d in range(p if j < p else 0):
                        total += phi[j, d] * products[0, d, i, c]
                    relative[i, j, c] = total
                    pull += products[0, j, i, c] * inverse[p, c]
                    shift += total * inverse[p, c]
                pulls[i, j], shifts[i, j] = pull, shift
                slope -= reml * relative[i, j, j]
                share += inverse[p, j] * pull
            info[0, i] = info[i, 0] = slope
            shares[i - 1], gradient[i - 1] = share, slope - nu * share
            for h in range(1, i + 1):
                expected, form = traces[i, h], 0.0
                for j in range(k):
                    form -= pulls[i, j] * shifts[h, j]
                    for c in range(k):
                        entry = products[i, j, h, c]
                        form += inverse[p, j] * inverse[p, c] * entry
                        if max(j, c) < p:
                            expected += reml * (relative[i, j, c] * relative[h, c, j] - 2 * phi[j, c] * entry)
                info[i, h] = info[h, i] = expected
                observed = nu * (2 * form - share * shares[h - 1]) - expected
                hessian[i - 1, h - 1] = hessian[h - 1, i - 1] = observed
        store(value, values, jobs, job)
        store(gradient, gradients, jobs, job)
        store(hessian, hessians, jobs, job)
        store(info, information, jobs, job)
        store(shares, all_shares, jobs, job)
        store(phi, unscaled, jobs, job)
        store(inverse[p], last, jobs, job)
