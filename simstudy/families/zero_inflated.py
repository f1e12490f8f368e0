"""Counts with extra zeros (Lambert, 1992): P(y) = π·[y = 0] + (1 − π)f(y), with f a family of counts.

`mean` is that of f, and `zero` is π. Its working scale is π itself, so that an estimate can reach 0.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from simstudy.arrays import Array
from simstudy.families.base import Guide, Observed, Parameter, Terms
from simstudy.families.domains import PROBABILITY
from simstudy.families.links import IDENTITY, LOGIT
from simstudy.families.poisson import Counts

ZERO = Parameter("zero", PROBABILITY, IDENTITY, (LOGIT,), bounds=(0, 1))
_LARGEST = 150.0  # log mean of a zero, which is then surely an extra one. Its fourth power must be finite
_LEAST = -300.0  # log-probability whose reciprocal can still be squared


class ZeroInflated(Counts):
    """The predictors are those of `counts`, with π in second place."""

    single_precision = False
    levels_off = True

    def __init__(self, counts: Counts) -> None:
        self.counts, self.name = counts, f"zero_inflated_{counts.name}"
        self.keywords_only = counts.keywords_only
        mean, *others = counts.parameters
        self.parameters = (mean, ZERO, *others)

    def sample(self, rng: np.random.Generator, shape: tuple[int, int], given: Mapping[str, Array]) -> Array:
        return np.where(rng.random(shape) < given["zero"], 0.0, self.counts.sample(rng, shape, given))

    def _parts(self, observed: Observed, eta: Sequence[Array]) -> tuple[Terms, Array, Array, Array]:
        """The terms of f; log P(y); the chance that y came from f; and f(y)/P(y)², for the zeros."""
        log_mean, zero, *others = eta
        nought = observed.y == 0
        plain = self.counts.terms(
            observed, [np.where(nought, np.minimum(log_mean, _LARGEST), log_mean), *others]
        )
        counted = np.log1p(-zero) + plain.value
        value = np.where(nought, np.logaddexp(np.log(zero), counted), counted)
        share = np.where(nought, np.exp(counted - value), 1)
        return plain, value, share, np.where(nought, np.exp(plain.value - 2 * np.maximum(value, _LEAST)), 0)

    def terms(self, observed: Observed, eta: Sequence[Array]) -> Terms:
        plain, value, share, cross = self._parts(observed, eta)
        at_zero = -np.expm1(plain.value) * np.exp(-np.maximum(value, _LEAST))
        in_zero = np.where(observed.y == 0, at_zero, -1 / (1 - eta[1]))
        first, *others = (share * each for each in plain.score)
        within = {
            pair: share * (plain.information[pair] - (1 - share) * each)
            for pair, each in plain.products().items()
        }
        information = _interleaved(within, [cross * each for each in plain.score], in_zero * in_zero)
        return Terms(value, (first, in_zero, *others), information)

    def expected(self, observed: Observed, eta: Sequence[Array]) -> Mapping[tuple[int, int], Array]:
        log_mean, zero, *others = eta
        nought = replace(observed, y=np.zeros((1, 1)))
        plain, value, share, cross = self._parts(nought, eta)
        chance, whole = np.exp(np.maximum(value, _LEAST)), self.counts.expected(observed, [log_mean, *others])
        within = {
            pair: (1 - zero) * whole[pair] - chance * share * (1 - share) * each
            for pair, each in plain.products().items()
        }
        if others:  # the information on the size has no closed form, and the squared score estimates it
            within[1, 1] = self.terms(observed, eta).score[2] ** 2
        in_zero = -np.expm1(plain.value) / (chance * (1 - zero))
        return _interleaved(within, [chance * cross * each for each in plain.score], in_zero)

    def guess(self, observed: Observed, guide: Guide) -> Sequence[Array]:
        """As if the zeros said nothing of the mean, and most of them were extra."""
        positive = observed.y > 0
        typical = np.maximum(observed.total(observed.y), 1) / np.maximum(observed.total(1.0 * positive), 1)
        log_mean, *others = self.counts.guess(
            replace(observed, y=np.where(positive, observed.y, typical)), guide
        )
        return log_mean, np.clip(0.8 * observed.mean(1.0 * ~positive), 0.02, 0.8), *others


def _interleaved(
    within: Mapping[tuple[int, int], Array], between: Sequence[Array], zero: Array
) -> dict[tuple[int, int], Array]:
    """The whole information, from its parts: among the parameters of f, between them and π, and on π."""
    information = {(2 * i, 2 * j): each for (i, j), each in within.items()}
    return information | dict(zip([(0, 1), (1, 2)], between, strict=False)) | {(1, 1): zero}
