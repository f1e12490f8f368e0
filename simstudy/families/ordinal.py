"""Ordered categories, by proportional odds (McCullagh, 1980): logit P(y ≤ k) = thresholds[k] − location.

A fit has a threshold between each two neighbours among the categories that its data set has, as if the
others did not exist. The formula's intercept stands in for the lowest, which is held at 0. Predictor k ≥ 1
is the threshold above category k; where a data set has no use for it, it is idle and stays at its start.
"""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import special

from simstudy import limits
from simstudy.arrays import Array
from simstudy.families.base import Escape, Family, Guide, Observed, Parameter, Terms
from simstudy.families.domains import EXTENDED_REAL, NON_NEGATIVE, REAL, Domain
from simstudy.families.links import LOGIT

_CATEGORY = Domain(
    f"a category from 0 to {limits.CATEGORIES - 1}", 0, limits.CATEGORIES, closed_below=True, whole=True
)


@dataclass(frozen=True)
class Categories:
    """How many rows each data set has in each category, (B|1, K)."""

    counts: Array

    @classmethod
    def of(cls, observed: Observed, size: int) -> "Categories":
        return cls(np.hstack([observed.total(1.0 * (observed.y == k)) for k in range(size)]))

    @property
    def share_up_to(self) -> Array:
        """The share of the rows with y ≤ k."""
        running = np.cumsum(self.counts, axis=1)
        return np.asarray(running / running[:, -1:])

    @property
    def latest(self) -> Array:
        """The highest category up to k that occurs, or −1."""
        return np.maximum.accumulate(np.where(self.counts > 0, np.arange(self.counts.shape[1]), -1), axis=1)

    @property
    def free(self) -> Array:
        """Which categories have a threshold that is a parameter: those that occur, but for the two ends."""
        occurs = self.counts > 0
        place = np.cumsum(occurs, axis=1)
        return np.asarray(occurs & (place > 1) & (place < place[:, -1:]))

    def thresholds(self, eta: Sequence[Array]) -> Array:
        """(B, n|1, K): each category's upper threshold, from predictors for all but the first and last."""
        nothing = np.zeros((len(self.counts), 1))
        given = np.stack(np.broadcast_arrays(nothing, *eta[1:], nothing), axis=2)
        own, latest = np.where(self.free[:, None], given, 0), self.latest[:, None]
        found = np.take_along_axis(own, np.maximum(latest, 0), axis=2)
        return np.where(latest < 0, -np.inf, np.where(latest == latest[..., -1:], np.inf, found))

    def beside(self, y: Array) -> tuple[list[Array], list[Array]]:
        """For each predictor k ≥ 1, the rows for which it is the lower threshold, and the upper."""
        below, free = np.take_along_axis(self.latest, np.maximum(y - 1, 0).astype(np.intp), axis=1), self.free
        inner = range(1, free.shape[1] - 1)
        lower, upper = ([(of == k) & free[:, k, None] for k in inner] for of in (below, y))
        return lower, upper


class Ordinal(Family):
    name = "ordinal"
    parameters = (
        Parameter("location", REAL, LOGIT, (LOGIT,)),
        Parameter("thresholds", EXTENDED_REAL, LOGIT, rank=1),
    )
    support = _CATEGORY
    discrete = True
    derived = ("p",)
    size = 2  # the categories that a batch is laid out for, from 0

    def sized_for(self, observed: Observed) -> Family:
        sized = copy.copy(self)
        sized.size = max(int(observed.y.max()) + 1, 2)
        return sized

    def check(self, given: Mapping[str, Array]) -> None:
        super().check(given)
        lower, upper = given["thresholds"][:, :, :-1], given["thresholds"][:, :, 1:]
        rise = np.subtract(upper, lower, out=np.zeros(upper.shape), where=upper != lower)
        NON_NEGATIVE.require("the rise from one threshold to the next", np.minimum(rise, 0))

    def sample(self, rng: np.random.Generator, shape: tuple[int, int], given: Mapping[str, Array]) -> Array:
        latent, values = rng.logistic(size=shape) + given["location"], np.zeros(shape)
        for threshold in given["thresholds"].transpose(2, 0, 1):
            values += latent > threshold
        return values

    def levels(self, given: Mapping[str, Array]) -> int:
        return int(given["thresholds"].shape[2]) + 1

    def width(self, observed: Observed) -> int:
        return self.size - 2

    def idle(self, observed: Observed) -> Array:
        return np.asarray(self.size - 2 - Categories.of(observed, self.size).free.sum(axis=1))

    def given(self, observed: Observed, eta: Sequence[Array]) -> dict[str, Array]:
        thresholds = Categories.of(observed, self.size).thresholds(eta)
        return {"location": eta[0], "thresholds": thresholds[:, :, :-1]}

    def terms(self, observed: Observed, eta: Sequence[Array]) -> Terms:
        """Between thresholds a and b: ℓ = log F(η − a) + log F(b − η) + log(1 − e^(a − b)), F logistic."""
        categories = Categories.of(observed, len(eta) + 1)
        edges = np.insert(categories.thresholds(eta), 0, -np.inf, axis=2)
        y = observed.y.astype(np.intp)[:, :, None]
        a, b = (np.take_along_axis(edges, y + side, axis=2)[:, :, 0] for side in (0, 1))
        # A row that is left out may be of a category that no other has.
        absent = np.take_along_axis(categories.counts, y[:, :, 0], axis=1) == 0
        a, b = np.where(absent, -np.inf, a), np.where(absent, np.inf, b)
        log_over, log_under = special.log_expit(eta[0] - a), special.log_expit(b - eta[0])
        below, above = -np.expm1(log_over), -np.expm1(log_under)
        at_a, at_b = below * np.exp(log_over), above * np.exp(log_under)
        apart = 1 / np.expm1(b - a)
        stiff = apart * (1 + apart)
        lower, upper = categories.beside(observed.y)
        score, information = [below - above], {(0, 0): at_a + at_b}
        for k, (low, high) in enumerate(zip(lower, upper, strict=True), 1):
            score.append(high * (above + apart) - low * (below + apart))
            information[0, k] = -(low * at_a + high * at_b)
            information[k, k] = (low | high) * stiff - information[0, k] + ~categories.free[:, k, None]
        for j, k in combinations(range(1, len(eta)), 2):
            between = lower[j - 1] & upper[k - 1]
            information[j, k] = between * -stiff if between.any() else np.zeros((1, 1))
        return Terms(log_over + log_under + np.log(-np.expm1(a - b)), score, information)

    def constant(self, observed: Observed) -> Array:
        return np.zeros((1, 1))

    def guess(self, observed: Observed, guide: Guide) -> Sequence[Array]:
        categories = Categories.of(observed, self.size)
        shares = categories.share_up_to
        logits = special.logit(np.where((shares > 0) & (shares < 1), shares, 0.5))
        lowest = np.take_along_axis(logits, (shares > 0).argmax(axis=1)[:, None], axis=1)
        return -lowest, *np.where(categories.free, logits - lowest, 0).T[1:-1, :, None]

    def escapes(self, observed: Observed) -> Sequence[Escape]:
        categories = Categories.of(observed, self.size)
        lower, upper = categories.beside(observed.y)
        occurs, never = categories.counts > 0, np.zeros((1, 1), bool)
        lowest, highest = occurs.argmax(axis=1)[:, None], categories.latest[:, -1:]
        idle = ~categories.free.T[:, :, None]
        return [
            Escape((1, *(-1.0 * each for each in lower)), rising=observed.y > lowest, falling=never),
            Escape((1, *(-1.0 * each for each in upper)), rising=never, falling=observed.y < highest),
            # This anchors every row, so that none drops out and takes its category with it.
            Escape((0,), ~never, ~never),
            *(Escape((*[0] * k, 1), idle[k], idle[k]) for k in range(1, self.size - 1)),
        ]
