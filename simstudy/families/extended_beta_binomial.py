"""The beta-binomial's formula with γ down to −min(p, 1 − p)/(N − 1), which allows under-dispersion."""

from collections.abc import Mapping, Sequence

import numpy as np

from simstudy.arrays import Array
from simstudy.errors import InputError
from simstudy.families.base import Observed, Parameter, Terms
from simstudy.families.beta_binomial import BetaBinomial, shares
from simstudy.families.binomial import TRIALS, P, trials_of
from simstudy.families.counting import OVERDISPERSIONS
from simstudy.families.domains import REAL
from simstudy.families.links import IDENTITY, LOG


class ExtendedBetaBinomial(BetaBinomial):
    name = "extended_beta_binomial"
    parameters = (TRIALS, P, Parameter("gamma", REAL, IDENTITY, (LOG,), probes=OVERDISPERSIONS))
    constrained = True

    def check(self, given: Mapping[str, Array]) -> None:
        super().check(given)
        trials, p, gamma = np.broadcast_arrays(given["trials"], given["p"], given["gamma"])
        room = np.minimum(p, 1 - p)
        if (wrong := -gamma * np.maximum(trials - 1, 0) > room * (1 + 1e-12)).any():
            least = -room[wrong][0] / (trials[wrong][0] - 1)
            raise InputError(
                f"gamma must be at least -min(p, 1 - p)/(trials - 1) = {least:.4g}, "
                f"but is {gamma[wrong][0]:.10g}"
            )

    def sample(self, rng: np.random.Generator, shape: tuple[int, int], given: Mapping[str, Array]) -> Array:
        trials, p, gamma = given["trials"], given["p"], given["gamma"]
        if gamma.min() >= 0:
            return super().sample(rng, shape, given)
        # Pólya's urn: each success raises the chance of the next by γ.
        successes = np.zeros(shape)
        for j in range(int(trials.max())):
            successes += (rng.random(shape) * (1 + gamma * j) < p + gamma * successes) & (j < trials)
        return successes

    def terms(self, observed: Observed, eta: Sequence[Array]) -> Terms:
        terms = super().terms(observed, eta)
        inside = np.minimum(*shares(eta[0])) + eta[1] * np.maximum(trials_of(observed) - 1, 0) >= 0
        return Terms(np.where(inside, terms.value, np.nan), terms.score, terms.information)

    def log_barrier(self, observed: Observed, eta: Sequence[Array]) -> Terms:
        """Each distance is over 1 + γ(N − 1), since a barrier that grew with γ would have no maximum."""
        p, q = shares(eta[0])
        reach = np.maximum(trials_of(observed) - 1, 0)
        a, b, c = (1 / (share + eta[1] * reach) for share in (p, q, 1))
        slope = p * q
        # a − c = qac and b − c = pbc, which do not cancel where γ is large.
        information = {
            (0, 0): slope * slope * (a * a + b * b) - slope * (q - p) * (a - b),
            (0, 1): slope * reach * (a * a - b * b),
            (1, 1): reach * reach * c * (q * a * (a + c) + p * b * (b + c)),
        }
        return Terms(
            np.log(c / a) + np.log(c / b), (slope * (a - b), reach * c * (q * a + p * b)), information
        )
