"""The Weibull and the exponential, with right censoring. The hazard is λk·t^(k−1), and k = 1 is exponential.

ℓ = δ(log λ + log k + (k − 1) log t) − λt^k, where δ is 1 for an event.

Working scales: log λ and k, in which ℓ is concave. Coefficients are log hazard ratios.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from simstudy.arrays import Array
from simstudy.families.base import Escape, Family, Guide, Observed, Parameter, Terms
from simstudy.families.domains import POSITIVE
from simstudy.families.links import IDENTITY, LOG
from simstudy.families.normal import residual_variance

RATE = Parameter("rate", POSITIVE, LOG, (LOG,))
_EVERY_ROW = np.ones((1, 1), bool)


def _log_rate(observed: Observed, guide: Guide, shape: Array | float) -> Array:
    """Regress −k log t, then make the expected number of events the observed one."""
    fitted = guide.regress(-shape * observed.y)
    events = np.maximum(observed.total(observed.known["event"]), 0.5)
    matched: Array = fitted + np.log(events / observed.total(np.exp(fitted + shape * observed.y)))
    return matched


class Exponential(Family):
    name = "exponential"
    parameters: tuple[Parameter, ...] = (RATE,)
    support = POSITIVE
    censored = True
    single_precision = True

    def sample(self, rng: np.random.Generator, shape: tuple[int, int], given: Mapping[str, Array]) -> Array:
        values: Array = rng.standard_exponential(shape) / given["rate"]
        return values

    def response(self, y: Array, levels: int | None) -> Array:
        logs: Array = np.log(y)
        return logs

    def terms(self, observed: Observed, eta: Sequence[Array]) -> Terms:
        event, exposure = observed.known["event"], np.exp(eta[0] + observed.y)
        return Terms(event * eta[0] - exposure, (event - exposure,), {(0, 0): exposure})

    def constant(self, observed: Observed) -> Array:
        return np.zeros((1, 1))

    def expected(self, observed: Observed, eta: Sequence[Array]) -> Mapping[tuple[int, int], Array]:
        # With censoring, the expectation would need the censoring times of the rows that had an event.
        uncensored = observed.mean(observed.known["event"]) == 1
        seen = self.terms(observed, eta).information
        return {
            pair: np.where(uncensored, whole, seen[pair]) for pair, whole in self._uncensored(eta).items()
        }

    def _uncensored(self, eta: Sequence[Array]) -> Mapping[tuple[int, int], Array]:
        return {(0, 0): np.ones((1, 1))}

    def guess(self, observed: Observed, guide: Guide) -> Sequence[Array]:
        return (_log_rate(observed, guide, 1),)

    def escapes(self, observed: Observed) -> Sequence[Escape]:
        return [Escape((1,), rising=observed.known["event"] > 0, falling=_EVERY_ROW)]


class Weibull(Exponential):
    name = "weibull"
    parameters = (RATE, Parameter("shape", POSITIVE, IDENTITY, (LOG,)))
    keywords_only = True

    def sample(self, rng: np.random.Generator, shape: tuple[int, int], given: Mapping[str, Array]) -> Array:
        values: Array = super().sample(rng, shape, given) ** (1 / given["shape"])
        return values

    def terms(self, observed: Observed, eta: Sequence[Array]) -> Terms:
        event, log_time, k = observed.known["event"], observed.y, eta[1]
        log_exposure = eta[0] + k * log_time
        exposure = np.exp(log_exposure)
        surplus = event - exposure
        cross = exposure * log_time
        return Terms(
            event * (log_exposure + np.log(k)) - exposure,
            (surplus, event / k + surplus * log_time),
            {(0, 0): exposure, (0, 1): cross, (1, 1): event / k**2 + cross * log_time},
        )

    def constant(self, observed: Observed) -> Array:
        constant: Array = -observed.known["event"] * observed.y
        return constant

    def _uncensored(self, eta: Sequence[Array]) -> Mapping[tuple[int, int], Array]:
        cross = (1 - np.euler_gamma - eta[0]) / eta[1]
        return {(0, 0): np.ones((1, 1)), (0, 1): cross, (1, 1): cross**2 + np.pi**2 / 6 / eta[1] ** 2}

    def guess(self, observed: Observed, guide: Guide) -> Sequence[Array]:
        k = guide.held("shape")
        if k is None:
            # Without censoring, log t has variance π²/6k². Censoring narrows it.
            variance = residual_variance(observed, -observed.y, guide.regress(-observed.y), guide)
            share = np.maximum(observed.mean(observed.known["event"]), 0.1)
            k = np.where(variance > 0, np.sqrt(np.pi**2 / 6 * share / variance), 1)
        return _log_rate(observed, guide, k), k

    def escapes(self, observed: Observed) -> Sequence[Escape]:
        events = observed.known["event"] > 0
        # The shape runs off when the covariates predict every event's time exactly.
        no_event = observed.total(observed.known["event"]) == 0
        return [
            Escape((1, observed.y), rising=events, falling=_EVERY_ROW),
            Escape((0, 1), rising=_EVERY_ROW, falling=no_event, unbounded=True),
        ]
