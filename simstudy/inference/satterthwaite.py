"""t and F tests of coefficients whose covariance depends on estimated variance parameters."""

from dataclasses import dataclass

import numpy as np

from simstudy.arrays import Array, Index
from simstudy.inference.reference import upper_tail
from simstudy.inference.wald import wald_statistic
from simstudy.numerics.linear_algebra import dot, invert, times


@dataclass(frozen=True)
class EstimatedCovariance:
    """The (B, p, p) `covariance` of the coefficients, and its (B, m, p, p) `slopes` in m variance parameters.

    `spread` (B, m, m) is the covariance of those: from the observed information for Satterthwaite's
    method, and from the expected for Kenward and Roger's. Restrictions are (B|1, q, p) `rows`, with (B, q)
    `values` that are 0 under the hypothesis.
    """

    covariance: Array
    slopes: Array
    spread: Array

    def take(self, index: Index) -> "EstimatedCovariance":
        return EstimatedCovariance(self.covariance[index], self.slopes[index], self.spread[index])

    def degrees(self, gradient: Array, besides: Array | float = 0) -> Array:
        """2v²/var(v) for one (B|1, p) contrast, in both methods. v may have a known part `besides`."""
        variance = dot(times(self.covariance, gradient), gradient) + besides
        slopes = dot(times(self.slopes, gradient[:, None]), gradient[:, None])
        doubt = dot(times(self.spread, slopes), slopes)
        return np.where(doubt == 0, np.inf, 2 * variance**2 / doubt)

    def satterthwaite_test(self, rows: Array, values: Array) -> Array:
        """The p-value of F, whose mean matches that of independent contrasts (Fai and Cornelius 1996)."""
        covariance, count = rows @ self.covariance @ rows.mT, rows.shape[1]
        contrasts = np.linalg.eigh(np.nan_to_num(covariance, posinf=0, neginf=0))[1].mT @ rows
        each = np.stack([self.degrees(contrasts[:, i]) for i in range(count)], axis=1)
        mean = (1 + 2 / (each - 2)).sum(axis=1)
        df = np.where((each <= 2).any(axis=1), 2, 2 * mean / (mean - count))  # at 2 or less, F has no mean
        df = np.where(np.ptp(each, axis=1) < 1e-8, each[:, 0], df)
        return upper_tail(wald_statistic(values, covariance), np.array([count]), df)

    def adjusted(self, products: Array) -> Array:
        """Kenward and Roger's (1997) covariance, where that of the data, V, is linear in the parameters.

        `products` (B, m, m, p, p) are their Q: X′V⁻¹V_iV⁻¹V_jV⁻¹X.
        """
        plain = self.covariance
        outer = plain @ np.einsum("bij,bijpq->bpq", self.spread, products) @ plain
        weighted = np.einsum("bij,bjpq->bipq", self.spread, self.slopes)
        inner = (self.slopes @ invert(plain)[0][:, None] @ weighted).sum(axis=1)
        return np.asarray(plain + 2 * (outer - inner))

    def kenward_roger_test(self, rows: Array, values: Array, adjusted: Array) -> Array:
        """The p-value of their scaled F, in the symbols of their section 4."""
        q, rows_t = rows.shape[1], rows.mT
        relative = invert(rows @ self.covariance @ rows_t)[0][:, None] @ (
            rows[:, None] @ self.slopes @ rows_t[:, None]
        )
        traces = np.einsum("biqq->bi", relative)
        a1 = dot(times(self.spread, traces), traces)
        a2 = np.einsum("bij,bipq,bjqp->b", self.spread, relative, relative)
        b, g = (a1 + 6 * a2) / (2 * q), ((q + 1) * a1 - (q + 4) * a2) / ((q + 2) * a2)
        c1, c2, c3 = (top / (3 * q + 2 * (1 - g)) for top in (g, q - g, q + 2 - g))
        rho = (1 + c1 * b) * ((1 - a2 / q) / (1 - c2 * b)) ** 2 / (q * (1 - c3 * b))
        df = 4 + (q + 2) / (q * rho - 1)
        # Where F is exact, the general formulas give the same, but are 0/0 at 2 degrees of freedom.
        exact = np.abs(a1 - q * a2) < 1e-9 * a1
        scale = np.where(exact, 1, df * (1 - a2 / q) / (df - 2))
        statistic = scale * wald_statistic(values, rows @ adjusted @ rows_t)
        df = np.where(exact, 2 * q / a2, df)
        return np.where((scale > 0) & (df > 0), upper_tail(statistic, np.array([q]), df), np.nan)
