"""Corrections of the cluster sandwich for few clusters, and the degrees of freedom that go with them.

CR2 (Bell and McCaffrey 2002) and CR3 (Mancl and DeRouen 2001) multiply a cluster's residuals by (I − H)^-½
and (I − H)⁻¹, for its block H of the hat matrix. Where the information is I, that multiplies its total score
by the same power of I − S, for its share S of the information. So no matrix grows with a cluster.
"""

from dataclasses import dataclass

import numpy as np

from simstudy.arrays import FEW_CLUSTERS, Array, any_in_row, cluster_sums, finite_or_zero
from simstudy.numerics.linear_algebra import cross_products, diagonal_of, dot, invert

CORRECTED = ("cr2", "cr3")
NO_ROOM = 1e-9  # 1 − leverage, below which it is rounding error
_NO_INFORMATION = 1e-13  # an eigenvalue of a correlation matrix that rounding alone does not reach


@dataclass(frozen=True)
class Correction:
    """For the first k parameters. In the `basis` (B|1, k, k) their `information` is I, and the clusters have
    `shares` of it and `multipliers` of their scores, both (B|1, G, k, k). `undefined` is (B|1,)."""

    information: Array
    basis: Array
    shares: Array
    multipliers: Array
    undefined: Array

    def corrected(self, totals: Array) -> Array:
        """The clusters' (B, P, G) total scores."""
        width = self.basis.shape[1]
        scaled = (self.basis.mT @ totals[:, :width]).mT
        wanted = self.information @ self.basis @ dot(self.multipliers, scaled[:, :, None]).mT
        return np.concatenate([wanted, totals[:, width:]], axis=1)

    def degrees(self, rows: Array) -> Array:
        """Those of the Wishart that best matches the sandwich of (B|1, q, P) contrasts if the model is right.

        For one contrast they are Satterthwaite's (Pustejovsky and Tipton 2018).
        """
        contrasts = rows[:, :, : self.basis.shape[1]] @ self.basis
        spread = self.shares - self.shares @ self.shares
        expected = (self.multipliers @ spread @ self.multipliers).sum(axis=1)
        contrasts = _whitening(contrasts @ expected @ contrasts.transpose(0, 2, 1))[0].mT @ contrasts
        moved = contrasts[:, None] @ self.multipliers
        leaked = moved @ self.shares
        own, lost = leaked @ moved.mT, leaked @ leaked.mT
        pooled = np.einsum("bgsi,bgtj->bstij", leaked, leaked, optimize=True)
        variance = (
            np.einsum("bgst,bgst->b", own, own - 2 * lost)
            + np.einsum("bgss,bgtt->b", own, own - 2 * lost)
            + np.einsum("bstij,bstij->b", pooled, pooled + pooled.mT)
        )
        count = contrasts.any(axis=2).sum(axis=1)
        return np.asarray(count * (count + 1) / variance)


def correction(kind: str, left: Array, right: Array, clusters: Array) -> Correction:
    """A cluster's information is Σ left·right′ over its rows, of two (B|1, k, n) designs."""
    products = _products_by_cluster(left, right, clusters)
    information, width = products.sum(axis=1), left.shape[1]
    basis, indefinite = _whitening(information)
    shares = finite_or_zero(basis.mT[:, None] @ products @ basis[:, None])
    room = np.eye(width) - shares
    if kind == "cr3":
        inverse, pivot = invert(room.reshape(-1, width, width))
        sound = (pivot > 0) & (diagonal_of(inverse).max(axis=1) < 1 / NO_ROOM)
        multipliers, undefined = inverse.reshape(room.shape), ~sound.reshape(room.shape[:2])
    else:  # Moore and Penrose's inverse, so that clusters may have coefficients of their own
        values, vectors = np.linalg.eigh(room)
        roots = np.where(values > NO_ROOM, values**-0.5, 0)
        multipliers, undefined = (vectors * roots[:, :, None]) @ vectors.mT, values < -NO_ROOM
    return Correction(information, basis, shares, multipliers, any_in_row(undefined) | indefinite)


def _products_by_cluster(left: Array, right: Array, clusters: Array) -> Array:
    """(B|1, G, k, k)."""
    if len(clusters) == 1 and clusters.max() < FEW_CLUSTERS:
        order, ends = np.argsort(clusters[0], kind="stable"), np.bincount(clusters[0]).cumsum()[:-1]
        lefts = np.split(left.take(order, axis=2), ends, axis=2)
        rights = lefts if right is left else np.split(right.take(order, axis=2), ends, axis=2)
        return np.stack([cross_products(*pair, None) for pair in zip(lefts, rights, strict=True)], axis=1)
    sums = [cluster_sums(left * right[:, [j]], clusters) for j in range(left.shape[1])]
    return np.stack(sums, axis=1).transpose(0, 3, 1, 2)


def _whitening(matrices: Array) -> tuple[Array, Array]:
    """T with T′MT = I, but 0 in the directions where M has nothing; and whether M is indefinite."""
    scale = np.sqrt(np.abs(diagonal_of(matrices)))
    scale = np.where(scale > 0, 1 / scale, 0)[:, :, None]
    values, vectors = np.linalg.eigh(np.nan_to_num(matrices * scale * scale.mT, posinf=0, neginf=0))
    roots = np.where(values > _NO_INFORMATION, values**-0.5, 0)
    return scale * vectors * roots[:, None], values[:, 0] < -NO_ROOM
