"""The covariance of the random effects, Ψ = ΛΛ′, with a lower triangle in Λ for each term.

θ and ψ are the entries of Λ and of Ψ in those triangles. θ is not bounded: the signs of Λ's columns are
immaterial, so that a variance of 0 is an ordinary stationary point.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simstudy.arrays import Array
from simstudy.numerics.compiled import kernel


@dataclass(frozen=True)
class Pattern:
    """`widths` are the numbers of effects in the terms."""

    widths: tuple[int, ...]

    @cached_property
    def spans(self) -> list[slice]:
        ends = np.cumsum(self.widths, dtype=int).tolist()
        return [slice(end - width, end) for end, width in zip(ends, self.widths, strict=True)]

    @cached_property
    def firsts(self) -> Array:
        """For each effect, the first of its term."""
        return np.array([span.start for span in self.spans], np.intp).repeat(self.widths)

    @cached_property
    def pairs(self) -> Array:
        """(m, 2): the row and the column of each entry."""
        found = [(a, b) for s in self.spans for a in range(s.start, s.stop) for b in range(s.start, a + 1)]
        return np.array(found, np.int64).reshape(-1, 2)

    @property
    def size(self) -> int:
        return len(self.pairs)

    @cached_property
    def diagonal(self) -> Array:
        return np.asarray(self.pairs[:, 0] == self.pairs[:, 1])

    def psi(self, theta: Array) -> tuple[Array, Array]:
        """ψ, and its (B, m, m) derivatives in θ."""
        psi, jacobian = np.zeros(theta.shape), np.zeros((*theta.shape, self.size))
        _square(self.pairs, np.ascontiguousarray(theta), psi, jacobian)
        return psi, jacobian

    def in_theta(self, gradient: Array, hessian: Array, jacobian: Array) -> tuple[Array, Array]:
        """The chain rule, for a function's derivatives in ψ."""
        slopes, curvatures = np.zeros(gradient.shape), np.zeros(hessian.shape)
        _chain(self.pairs, gradient, hessian, jacobian, slopes, curvatures)
        return slopes, curvatures

    def triangle(self, entries: Array) -> Array:
        """Λ from θ, or the lower half of Ψ from ψ."""
        matrix = np.zeros((len(entries), sum(self.widths), sum(self.widths)))
        matrix[:, *self.pairs.T] = entries
        return matrix

    def root(self, psi: Array, least: float) -> Array:
        """θ from a ψ that need not be a covariance. The diagonal of Λ is kept at or above `least`."""
        root = self.triangle(psi)
        for a, b in self.pairs:
            rest = root[:, a, b] - np.einsum("bi,bi->b", root[:, a, :b], root[:, b, :b])
            if a == b:
                root[:, a, a] = np.sqrt(np.fmax(rest, least**2))
            else:
                bound = np.sqrt(np.fmax(root[:, a, a], 0))
                root[:, a, b] = np.clip(np.nan_to_num(rest / root[:, b, b]), -bound, bound)
        return np.ascontiguousarray(root[:, *self.pairs.T])

    def other_starts(self, sds: Sequence[float]) -> Iterator[Array]:
        """Small and large variances, each term alone, and all, none or one of the correlations negative."""
        row, column = self.pairs.T
        yield from (scale * self.diagonal for scale in sds)
        if len(self.widths) > 1:
            for span in self.spans:
                inside = (row >= span.start) & (row < span.stop)
                yield self.diagonal * np.where(inside, 2.0, 0.05)
        if not self.diagonal.all():
            first = column == self.firsts[column]
            slopes = np.flatnonzero(first & ~self.diagonal)
            several = len(slopes) > 1  # which have many more maxima
            for negative in [slopes, slopes[:0], *(slopes[:, None] if several else ())]:
                start = np.where(first, 2.0, 0.1 * self.diagonal)
                start[negative] *= -1
                yield from (start, start * max(sds))[: 1 + several]


@kernel
def _square(pairs: Array, theta: Array, psi: Array, jacobian: Array) -> None:
    """Two entries of one column of Λ add to the entry of Ψ that their rows name."""
    for j in range(len(pairs)):
        for k in range(j + 1):
            if pairs[j, 1] == pairs[k, 1]:
                i = j + pairs[k, 0] - pairs[j, 1]
                for b in range(len(theta)):
                    psi[b, i] += theta[b, j] * theta[b, k]
                    jacobian[b, i, j] += theta[b, k]
                    jacobian[b, i, k] += theta[b, j]


@kernel
def _chain(
    pairs: Array, gradient: Array, hessian: Array, jacobian: Array, slopes: Array, bends: Array
) -> None:
    size, m = gradient.shape
    for b in range(size):
        for i in range(m):
            for j in range(m):
                slopes[b, j] += gradient[b, i] * jacobian[b, i, j]
                total = 0.0
                for k in range(m):
                    total += hessian[b, i, k] * jacobian[b, k, j]
                for k in range(m):
                    bends[b, k, j] += jacobian[b, i, k] * total
            for k in range(i + 1):
                if pairs[i, 1] == pairs[k, 1]:
                    bends[b, i, k] += gradient[b, i + pairs[k, 0] - pairs[i, 1]]
                    bends[b, k, i] += gradient[b, i + pairs[k, 0] - pairs[i, 1]]
