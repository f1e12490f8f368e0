"""The multinomial, with baseline logits η_k = log(p_k/p_0). Categorical is one trial.

ℓ = Σ y_k η_k − N log(1 + Σ e^η_k) + log N! − Σ log y_k!
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import combinations

import numpy as np

from simstudy import limits
from simstudy.arrays import Array
from simstudy.errors import InputError
from simstudy.families.base import Escape, Family, Guide, Observed, Parameter, Terms
from simstudy.families.binomial import TRIALS
from simstudy.families.counting import log_factorial
from simstudy.families.domains import COUNT, PROBABILITY
from simstudy.families.links import LOGIT
from simstudy.families.saddle_point import HUGE, half_deviance, saturated

P = Parameter("p", PROBABILITY, LOGIT, (LOGIT,), rank=1)


def _softmax(eta: Sequence[Array]) -> tuple[list[Array], Array]:
    """Every category's probability, and log(1 + Σ e^η_k)."""
    top = reduce(np.maximum, eta, np.zeros((1, 1)))
    odds = [np.exp(-top), *(np.exp(value - top) for value in eta)]
    total = reduce(np.add, odds)
    return [each / total for each in odds], top + np.log(total)


def _huge_terms(y: Array, eta: Sequence[Array]) -> Terms:
    """The categories as Poisson counts, given their total. 1 − p is a sum, since p may be all but 1."""
    trials, counts = y.sum(axis=2), y.transpose(2, 0, 1)
    p, normaliser = _softmax(eta)
    rest = [reduce(np.add, p[:k] + p[k + 1 :]) for k in range(len(p))]
    falls = (
        half_deviance(c, np.log(trials) - normaliser + e) for c, e in zip(counts, [0, *eta], strict=True)
    )
    inner = range(1, len(p))
    return Terms(
        -reduce(np.add, falls),
        [counts[k] * rest[k] - (trials - counts[k]) * p[k] for k in inner],
        {(j - 1, k - 1): trials * p[j] * (rest[k] if j == k else -p[k]) for k in inner for j in inner[:k]},
    )


class Multinomial(Family):
    name = "multinomial"
    parameters: tuple[Parameter, ...] = (TRIALS, P)
    support = COUNT
    discrete = True

    def check(self, given: Mapping[str, Array]) -> None:
        super().check(given)
        total = given["p"].sum(axis=2)
        if (wrong := np.abs(total - 1) > 1e-8).any():
            raise InputError(f"p must sum to 1, but sums to {total[wrong][0]:.10g}")

    def sample(self, rng: np.random.Generator, shape: tuple[int, int], given: Mapping[str, Array]) -> Array:
        p = given["p"] / given["p"].sum(axis=2, keepdims=True)
        return rng.multinomial(given["trials"].astype(np.int64), p, shape).astype(float)

    def faults(self, observed: Observed) -> list[tuple[Array, str]]:
        if observed.y.ndim != 3 or not 2 <= observed.y.shape[2] <= limits.CATEGORIES:
            raise InputError(
                f"the response is a count for each of 2 to {limits.CATEGORIES} categories, as in "
                "cbind(a, b, c) ~ x. For one category a row, use the categorical family"
            )
        faults = super().faults(observed)
        if "trials" in observed.known and (wrong := observed.y.sum(axis=2) != observed.known["trials"]).any():
            faults.append((wrong, "the counts must sum to trials"))
        return faults

    def width(self, observed: Observed) -> int:
        return int(observed.y.shape[2]) - 1

    def informs(self, observed: Observed) -> Array:
        return np.asarray(observed.y.any(axis=2))

    def natural(self, eta: Sequence[Array]) -> dict[str, Array]:
        return {"p": np.stack(_softmax(eta)[0], axis=2)}

    def given(self, observed: Observed, eta: Sequence[Array]) -> dict[str, Array]:
        return self.natural(eta) | {"trials": observed.y.sum(axis=2)}

    def terms(self, observed: Observed, eta: Sequence[Array]) -> Terms:
        trials = np.einsum("bnk->bn", observed.y)
        (_, *p), normaliser = _softmax(eta)
        counts = [observed.y[:, :, k + 1] for k in range(len(eta))]
        means = [trials * share for share in p]
        terms = Terms(
            sum((y * value for y, value in zip(counts, eta, strict=True)), -trials * normaliser),
            [y - mean for y, mean in zip(counts, means, strict=True)],
            {(j, k): means[j] * ((j == k) - p[k]) for k in range(len(eta)) for j in range(k + 1)},
        )
        return terms.replaced(trials > HUGE, _huge_terms(observed.y, eta)) if trials.max() > HUGE else terms

    def constant(self, observed: Observed) -> Array:
        y, trials = observed.y, observed.y.sum(axis=2)
        usual: Array = log_factorial(trials) - log_factorial(y).sum(axis=2)
        if trials.max() <= HUGE:
            return usual
        return np.where(trials > HUGE, saturated(y).sum(axis=2) - saturated(trials), usual)

    def guess(self, observed: Observed, guide: Guide) -> Sequence[Array]:
        totals = [np.maximum(observed.total(counts), 0.25) for counts in observed.y.transpose(2, 0, 1)]
        return [np.log(total / totals[0]) for total in totals[1:]]

    def escapes(self, observed: Observed) -> Sequence[Escape]:
        # A category that occurs in a row must not lose ground to any other.
        unit, occurs = np.eye(observed.y.shape[2])[:, 1:], observed.y > 0
        pairs = combinations(range(len(unit)), 2)
        return [Escape(tuple(unit[j] - unit[k]), occurs[:, :, j], occurs[:, :, k]) for j, k in pairs]


class Categorical(Multinomial):
    name = "categorical"
    parameters = (P,)

    def sample(self, rng: np.random.Generator, shape: tuple[int, int], given: Mapping[str, Array]) -> Array:
        uniform, values = rng.random(shape), np.zeros(shape)
        edges = np.cumsum(given["p"], axis=2)
        for edge in (edges[:, :, :-1] / edges[:, :, -1:]).transpose(2, 0, 1):
            values += uniform >= edge
        return values

    def levels(self, given: Mapping[str, Array]) -> int:
        return int(given["p"].shape[2])

    def faults(self, observed: Observed) -> list[tuple[Array, str]]:
        if observed.y.ndim != 2:
            raise InputError("the response is one category a row. For counts, use the multinomial family")
        wrong = ~COUNT.contains(observed.y) | (observed.y >= limits.CATEGORIES)
        message = f"the response must be a category from 0 to {limits.CATEGORIES - 1}"
        return [(wrong, message)] if wrong.any() else []

    def response(self, y: Array, levels: int | None) -> Array:
        if levels is None and y.min() > 0:
            raise InputError(
                "categories count from 0, but none is 0. If they count from 1, write I(y - 1) ~ ..."
            )
        return np.asarray(y[:, :, None] == np.arange(levels or max(y.max() + 1, 2)), float)
