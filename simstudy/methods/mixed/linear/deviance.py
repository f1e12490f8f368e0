"""The deviance with β and σ profiled out, and its derivatives in ψ (Harville 1977).

It is log det V + ν log RSS, and under REML also log det X′V⁻¹X. ν is n, or under REML n − p.
"""

import math
from dataclasses import dataclass

import numpy as np

from simstudy.arrays import Array
from simstudy.numerics.compiled import kernel


@dataclass(frozen=True)
class Deviance:
    """`information` (b, 1 + m, 1 + m) is twice the expected information on log σ² and ψ.

    `shares` (b, m) are the slopes of −log RSS. `whitening` (b, k, k) is the inverse of the Cholesky factor of
    D′V⁻¹D, so that its last row is (−β, 1)/√RSS.
    """

    value: Array
    gradient: Array
    hessian: Array
    information: Array
    shares: Array
    whitening: Array


def profiled(products: Array, traces: Array, nu: Array, reml: bool) -> Deviance:
    size, count, k = products.shape[:3]
    m = count - 1
    shapes = (), (m,), (m, m), (count, count), (m,), (k, k)
    value, gradient, hessian, information, shares, whitening = (np.zeros((size, *each)) for each in shapes)
    _profile(products, traces, nu, float(reml), value, gradient, hessian, information, shares, whitening)
    return Deviance(value, gradient, hessian, information, shares, whitening)


@kernel
def _profile(
    products: Array,
    traces: Array,
    nu: Array,
    reml: float,
    value: Array,
    gradient: Array,
    hessian: Array,
    information: Array,
    shares: Array,
    whitening: Array,
) -> None:
    size, count, k = products.shape[:3]
    p = k - 1
    root, phi, relative = np.empty((k, k)), np.empty((k, k)), np.empty((count, k, k))
    pulls, shifts = np.empty((count, k)), np.empty((count, k))
    for b in range(size):
        inverse, info = whitening[b], information[b]
        value[b], info[0, 0] = traces[b, 0, 0], nu[b]
        for j in range(k):
            for c in range(j + 1):
                rest = products[b, 0, j, 0, c]
                for d in range(c):
                    rest -= root[j, d] * root[c, d]
                if c < j:
                    root[j, c] = rest * inverse[c, c]
                else:
                    inverse[j, j] = 1 / math.sqrt(rest)
                    value[b] += (reml if j < p else nu[b]) * math.log(rest)
            for c in range(j):
                for d in range(c, j):
                    inverse[j, c] -= root[j, d] * inverse[d, c] * inverse[j, j]
        for j in range(k):  # Φ = (X′V⁻¹X)⁻¹, with a border of zeros
            for c in range(j + 1):
                total = 0.0
                for d in range(j, p):
                    total += inverse[d, j] * inverse[d, c]
                phi[j, c] = phi[c, j] = total
        for i in range(1, count):
            slope, share = traces[b, 0, i], 0.0
            for j in range(k):
                pull = shift = 0.0
                for c in range(k):
                    total = 0.0
                    for d in range(p):
                        total += phi[j, d] * products[b, 0, d, i, c]
                    relative[i, j, c] = total
                    pull += products[b, 0, j, i, c] * inverse[p, c]
                    shift += total * inverse[p, c]
                pulls[i, j], shifts[i, j] = pull, shift
                slope -= reml * relative[i, j, j]
                share += inverse[p, j] * pull
            info[0, i] = info[i, 0] = slope
            shares[b, i - 1], gradient[b, i - 1] = share, slope - nu[b] * share
            for h in range(1, i + 1):
                expected, form = traces[b, i, h], 0.0
                for j in range(k):
                    form -= pulls[i, j] * shifts[h, j]
                    for c in range(k):
                        entry = products[b, i, j, h, c]
                        expected += reml * (relative[i, j, c] * relative[h, c, j] - 2 * phi[j, c] * entry)
                        form += inverse[p, j] * inverse[p, c] * entry
                info[i, h] = info[h, i] = expected
                observed = nu[b] * (2 * form - share * shares[b, h - 1]) - expected
                hessian[b, i - 1, h - 1] = hessian[b, h - 1, i - 1] = observed
