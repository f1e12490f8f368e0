"""Sandwich covariances (Huber 1967; White 1980), from any fit's estimating equations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simstudy.arrays import Array, any_in_row, cluster_sums, finite_or_zero, numbered
from simstudy.inference.few_clusters import CORRECTED, NO_ROOM, Correction, correction
from simstudy.numerics.linear_algebra import cross_products

Gaps = tuple[tuple[Array, str], ...]  # the replicates that have no standard error, each with the reason


@dataclass(frozen=True)
class Equations:
    """The equations Σ ψ_i(θ) = 0 at their solution: the rows' `scores` ψ (B, P, n), and the `bread`
    (B, P, P), which is the inverse of −Σ ∂ψ/∂θ′.

    `frequencies` (B|1, n) say how often each row counts, which is 0 for one that says nothing. `residual_df`
    is (B|1,). `leverage` gives the (B, n) diagonal of the hat matrix, where the model has one.
    `hat` gives two (B|1, k, n) designs, whose products in a cluster are its information on θ[:k].
    """

    scores: Array
    bread: Array
    frequencies: Array | None
    residual_df: Array
    leverage: Callable[[], Array] | None = None
    least_squares: bool = False
    hat: Callable[[], tuple[Array, Array]] | None = None


class Grouping(NamedTuple):
    """The rows' (B|1, n) `clusters`, or None for each row alone, and their (B, P, G) `totals` of scores."""

    clusters: Array | None
    totals: Array
    factor: Array


@dataclass(frozen=True)
class Sandwich:
    """bread · meat · bread′. The meat is a sum over `groupings` of the outer products of their totals, each
    times its (B|1,) factor."""

    bread: Array
    groupings: Sequence[Grouping]
    df: Array
    gaps: Gaps = ()
    correction: Correction | None = None

    def satterthwaite(self, rows: Array) -> Array:
        """Degrees of freedom for (B|1, q, P) contrasts. One that no coefficient moves has the usual ones."""
        assert self.correction is not None
        degrees = self.correction.degrees(rows)
        return np.where(np.isnan(degrees), self.df, degrees)

    @property
    def covariance(self) -> Array:
        meat = np.zeros(self.bread.shape)
        for _, totals, factor in self.groupings:
            meat += cross_products(totals, totals, None) * factor[:, None, None]
        return np.asarray(self.bread @ meat @ self.bread.transpose(0, 2, 1))

    def influence(self, gradients: Array, grouping: int = 0) -> Array:
        """(B, q, G): how each row or cluster moves functions of θ that have these (B|1, q, P) gradients."""
        return finite_or_zero(gradients @ self.bread @ self.groupings[grouping].totals)

    def variance(self, gradient: Array, further: Array) -> Array:
        """That of one such function, if the rows have these (B|1, n|1) `further` influences on it."""
        variance = np.zeros(len(self.bread))
        for position, (clusters, totals, factor) in enumerate(self.groupings):
            rows = totals.shape[2] if clusters is None else clusters.shape[1]
            whole = cluster_sums(np.broadcast_to(further, (len(further), rows))[:, None], clusters)[:, 0]
            whole = whole + self.influence(gradient[:, None], position)[:, 0] if totals.size else whole
            variance += np.vecdot(whole, whole) * factor
        return variance


def sandwich(equations: Equations, kind: str, clusters: Sequence[Array] = ()) -> Sandwich:
    """`kind` is an `se` without its brackets. `clusters` has one (B|1, n) numbering, or two that cross."""
    scores, counts = equations.scores, equations.frequencies
    counts = np.ones((1, scores.shape[2])) if counts is None else counts
    if clusters:
        return _by_cluster(equations, counts, kind, clusters)
    gaps: Gaps = ()
    weights = equations.frequencies
    if kind in ("hc2", "hc3"):  # MacKinnon and White (1985)
        assert equations.leverage is not None
        room = 1 - equations.leverage()
        gaps = (
            (any_in_row((room < NO_ROOM) & (counts > 0)), f"a row has leverage 1, so {kind} does not exist"),
        )
        weights = np.where(counts > 0, counts / (room if kind == "hc2" else room * room), 0)
    scores = scores if weights is None else scores * np.sqrt(weights)[:, None]
    factor = counts.sum(axis=1) / equations.residual_df if kind == "hc1" else np.ones(1)
    return Sandwich(equations.bread, [Grouping(None, scores, factor)], equations.residual_df, gaps)


def _by_cluster(equations: Equations, counts: Array, kind: str, clusters: Sequence[Array]) -> Sandwich:
    """`cluster` has Stata's factor G/(G − 1), times (n − 1)/(n − p) for least squares.

    Two ways are V_a + V_b − V_ab (Cameron, Gelbach and Miller 2011).
    """
    scores, rows = equations.scores, counts.shape[1]
    scores = scores if equations.frequencies is None else scores * counts[:, None]
    signed = [(each, 1) for each in clusters]
    if len(clusters) == 2:
        signed.append((numbered(clusters[0] * rows + clusters[1], rows), -1))
    groupings, sizes = [], []
    for numbers, sign in signed:
        in_use = counts * np.ones(numbers.shape)
        sizes.append(groups := (cluster_sums(in_use[:, None], numbers) > 0).sum(axis=(1, 2)))
        factor = groups / (groups - 1) if kind == "cluster" else np.ones(1)
        if kind == "cluster" and equations.least_squares:
            factor = factor * (counts.sum(axis=1) - 1) / equations.residual_df
        groupings.append(Grouping(numbers, cluster_sums(scores, numbers), sign * factor))
    fewest = np.minimum(sizes[0], sizes[len(clusters) - 1])
    gaps: Gaps = ((fewest < 2, "there is only one cluster, so no standard error"),)
    found = None
    if kind in CORRECTED:
        assert equations.hat is not None
        found = correction(kind, *equations.hat(), clusters[0])
        groupings = [each._replace(totals=found.corrected(each.totals)) for each in groupings]
        gaps += ((found.undefined, f"a cluster has leverage 1, so {kind} does not exist"),)
    return Sandwich(equations.bread, groupings, fewest - 1, gaps, found)
