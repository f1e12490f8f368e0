"""Proper imputations of one column: its model's parameters are drawn first, and then the missing values.

Arrays hold `times` copies of each data set in turn. The algorithms are van Buuren's (2018, chapter 3).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simstudy.arrays import Array
from simstudy.numerics.linear_algebra import cross_products, dot, times

_ALIASED = 1e-11  # a pivot, relative to its diagonal, at which a column is taken to be collinear


@dataclass(frozen=True)
class RandomNumbers:
    """Random numbers for all the copies. Each data set has its own stream, and its own order of draws."""

    streams: Sequence[np.random.Generator]
    times: int

    def each(self, draw: Callable[[np.random.Generator, int], Array]) -> Array:
        """What `draw` gives for each data set's stream and position, end to end."""
        return np.concatenate([draw(rng, position) for position, rng in enumerate(self.streams)])

    def normals(self, width: int) -> Array:
        return self.each(lambda rng, _: rng.standard_normal((self.times, width)))

    def chi_squares(self, df: Array) -> Array:
        """On (R,) degrees of freedom. NumPy takes one number in a tenth of the time that it takes several."""
        df = df.reshape(-1, self.times)
        alike = (df == df[:, :1]).all(axis=1)
        return self.each(lambda rng, b: rng.chisquare(df[b, 0] if alike[b] else df[b], self.times))

    def for_gaps(self, counts: Array, draw: Callable[[np.random.Generator, int], Array]) -> Array:
        """One number for each missing value, of which the data sets have these `counts`."""
        return self.each(lambda rng, position: draw(rng, self.times * int(counts[position])))


@dataclass(frozen=True)
class MissingCells:
    """The `copies` and `rows` where a column is missing, and how many each data set has: (B,) `counts`.

    `observed` (R, n) is 1 where the column has a value, and otherwise 0.
    """

    observed: Array
    copies: Array
    rows: Array
    counts: Array

    @cached_property
    def cells(self) -> Array:
        """Their positions in a flat (R, n) array."""
        return np.asarray(self.copies * self.observed.shape[1] + self.rows)

    @cached_property
    def present(self) -> Array:
        """(R,): the rows that are observed."""
        return np.asarray(self.observed.sum(axis=1))

    def predict(self, x: Array, coefficients: Array) -> Array:
        """At the gaps, from (R, k, n) designs and (R, m, k) coefficients. Gives (m, G)."""
        return np.asarray(
            (coefficients @ x).swapaxes(0, 1).reshape(coefficients.shape[1], -1).take(self.cells, 1)
        )


def inverse_root(matrices: Array) -> tuple[Array, Array]:
    """For (R, k, k) matrices A, triangular T with TT′ = A⁻¹, and their ranks. Collinear columns get zeros."""
    work, width = matrices.transpose(1, 2, 0).copy(), matrices.shape[1]
    root = np.repeat(np.eye(width)[:, :, None], len(matrices), axis=2)
    rank = np.zeros(len(matrices))
    for j in range(width):
        sound = work[j, j] > _ALIASED * matrices[:, j, j]
        scale = np.where(sound, 1 / np.sqrt(np.where(sound, work[j, j], 1)), 0)
        row = work[j, j + 1 :] * scale
        root[:, j] *= scale
        root[:, j + 1 :] -= root[:, j, None] * row
        work[j + 1 :, j + 1 :] -= row[:, None] * row
        rank += sound
    return root.transpose(2, 0, 1), rank


def _posterior(x: Array, y: Array, gaps: MissingCells, random: RandomNumbers) -> tuple[Array, Array, Array]:
    """The least-squares coefficients, and a draw of them and of σ under the prior 1/σ² (Rubin 1987).

    `y` is 0 where it is not observed.
    """
    root, rank = inverse_root(cross_products(x, x, gaps.observed))
    estimate = times(root, times(root.mT, np.vecdot(x, y[:, None])))
    residuals = (estimate[:, None] @ x)[:, 0]
    residuals *= gaps.observed
    residuals -= y
    df = gaps.present - rank
    sd = np.sqrt(np.vecdot(residuals, residuals) / random.chi_squares(np.maximum(df, 1)))
    sd = np.where(df > 0, sd, np.nan)
    return estimate, estimate + sd[:, None] * times(root, random.normals(x.shape[1])), sd


def normal_values(x: Array, y: Array, gaps: MissingCells, random: RandomNumbers) -> Array:
    """NaN where there are no more observed rows than coefficients."""
    _, drawn, sd = _posterior(x, y, gaps, random)
    noise = random.for_gaps(gaps.counts, np.random.Generator.standard_normal)
    return np.asarray(gaps.predict(x, drawn[:, None])[0] + sd.take(gaps.copies) * noise)


def matched_values(x: Array, y: Array, gaps: MissingCells, random: RandomNumbers, donors: int) -> Array:
    """Predictive mean matching of type 1: the value of a row with a near prediction."""
    estimate, drawn, sd = _posterior(x, y, gaps, random)
    predicted = np.where(gaps.observed > 0, dot(x.transpose(0, 2, 1), estimate[:, None]), np.inf)
    order = np.argsort(predicted, axis=1, kind="stable")
    predicted, wanted = np.take_along_axis(predicted, order, axis=1), gaps.predict(x, drawn[:, None])[0]
    count, copies = gaps.present.astype(np.intp)[gaps.copies], gaps.copies[:, None]
    window = _place(predicted, gaps.copies, wanted)[:, None] + np.arange(-donors, donors)
    inside = (window >= 0) & (window < count[:, None])
    window = window.clip(0, predicted.shape[1] - 1)
    nearest = np.argsort(
        np.where(inside, np.abs(predicted[copies, window] - wanted[:, None]), np.inf), axis=1, kind="stable"
    )
    which, among_ties = (random.for_gaps(gaps.counts, np.random.Generator.random) for _ in range(2))
    everyone = np.arange(len(wanted))
    donor = predicted[
        gaps.copies, window[everyone, nearest[everyone, (which * np.minimum(donors, count)).astype(np.intp)]]
    ]
    # With categorical predictors many rows have one prediction, and all of them are as near as the donor.
    first, last = (_place(predicted, gaps.copies, end) for end in (donor, np.nextafter(donor, np.inf)))
    position = np.minimum(first + (among_ties * (last - first)).astype(np.intp), predicted.shape[1] - 1)
    return np.where(np.isnan(sd[gaps.copies]), np.nan, y[gaps.copies, order[gaps.copies, position]])


def _place(ordered: Array, copies: Array, values: Array) -> Array:
    """How many of its copy's (R, n) sorted numbers lie below each value, by bisection."""
    low, high = np.zeros(len(values), np.intp), np.full(len(values), ordered.shape[1])
    for _ in range(ordered.shape[1].bit_length()):
        middle = (low + high) // 2
        below = (ordered[copies, np.minimum(middle, ordered.shape[1] - 1)] < values) & (low < high)
        low, high = np.where(below, middle + 1, low), np.where(below, high, middle)
    return low
