"""The beta-binomial, with variance Np(1 − p)(1 + Nγ)/(1 + γ).

ℓ = Σ_{j<y} log(p + γj) + Σ_{j<N−y} log(1 − p + γj) − Σ_{j<N} log(1 + γj) + log C(N, y)

Working scales: logit p and γ. The binomial is the limit γ = 0, which an estimate can reach.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from simstudy.arrays import Array
from simstudy.families.base import Guide, Observed, Parameter, Terms
from simstudy.families.binomial import TRIALS, Binomial, P, Successes, trials_of
from simstudy.families.counting import OVERDISPERSIONS, from_table, log_rising
from simstudy.families.domains import NON_NEGATIVE
from simstudy.families.links import IDENTITY, LOG, LOGIT
from simstudy.families.saddle_point import HUGE, negative_binomial_terms

_MOST_SUMMED = 50  # trials, up to which the expected information is a sum over every outcome


def shares(log_odds: Array) -> tuple[Array, Array]:
    odds = np.exp(np.clip(log_odds, -100, 100))
    return odds / (1 + odds), 1 / (1 + odds)


def _huge_terms(y: Array, trials: Array, p: Array, q: Array, gamma: Array) -> Terms:
    """The successes and the failures as two negative binomial counts, given their total, which is a third."""

    def side(count: Array, share: Array, rest: Array, sign: int) -> Terms:
        # The chain rule, from log μ = log(N·share) and α = γ/share.
        part = negative_binomial_terms(count, np.log(trials * share), gamma / share)
        (in_mean, in_alpha), bend, alpha = part.score, part.information, gamma / share
        mixed, own = bend[0, 1] - alpha * bend[1, 1], bend[0, 0] - alpha * bend[0, 1]
        information = {
            (0, 0): rest * (rest * (own - alpha * mixed) + share * in_mean - alpha * in_alpha),
            (0, 1): sign * rest * (mixed + in_alpha) / share,
            (1, 1): bend[1, 1] / share**2,
        }
        return Terms(part.value, (sign * rest * (in_mean - alpha * in_alpha), in_alpha / share), information)

    both = side(y, p, q, 1).plus(side(trials - y, q, p, -1), 1)
    return both.plus(side(trials, np.ones((1, 1)), np.zeros((1, 1)), 1), -1)


class BetaBinomial(Successes):
    name = "beta_binomial"
    parameters = (
        TRIALS,
        P,
        Parameter("gamma", NON_NEGATIVE, IDENTITY, (LOG,), bounds=(0, np.inf), probes=OVERDISPERSIONS),
    )
    levels_off = True

    def sample(self, rng: np.random.Generator, shape: tuple[int, int], given: Mapping[str, Array]) -> Array:
        trials, p, gamma = given["trials"], given["p"], given["gamma"]
        if trials.size == p.size == gamma.size == 1 and trials.item() <= 1000 and 1e-40 < p.item() < 1:
            every = Observed(np.arange(trials.item() + 1)[None], {"trials": trials})
            log_mass = self.terms(every, (LOGIT.forward(p), gamma)).value + self.constant(every)
            return from_table(rng, shape, np.exp(log_mass[0]))
        mixed = (gamma > 0) & (p > 0) & (p < 1)
        a, b = (np.where(mixed, share / gamma, 1) for share in (p, 1 - p))
        return Binomial().sample(
            rng, shape, {"trials": trials, "p": np.where(mixed, rng.beta(a, b, shape), p)}
        )

    def terms(self, observed: Observed, eta: Sequence[Array]) -> Terms:
        y, trials, gamma = observed.y, trials_of(observed), eta[1]
        p, q = shares(eta[0])
        s, t = gamma / p, gamma / q
        a, a1, a2 = log_rising(s, y)
        b, b1, b2 = log_rising(t, trials - y)
        c, c1, c2 = log_rising(gamma, trials)
        # ds/dη = −sq and dt/dη = tp.
        sq, tp = s * q, t * p
        value = y * np.log(p) + (trials - y) * np.log(q) + a + b - c
        terms = Terms(
            value,
            (y - trials * p - a1 * sq + b1 * tp, a1 / p + b1 / q - c1),
            {
                (0, 0): trials * (p * q) - (a2 * sq + a1) * sq - (b2 * tp + b1) * tp,
                (0, 1): (a2 * s + a1) * (q / p) - (b2 * t + b1) * (p / q),
                (1, 1): c2 - a2 / p**2 - b2 / q**2,
            },
        )
        if trials.max() > HUGE:
            return terms.replaced(trials > HUGE, _huge_terms(y, trials, p, q, gamma))
        return terms

    def expected(self, observed: Observed, eta: Sequence[Array]) -> Mapping[tuple[int, int], Array]:
        trials, information = trials_of(observed), self.terms(observed, eta).products()
        few = trials <= _MOST_SUMMED
        summed = dict.fromkeys(information, np.zeros((1, 1)))
        for count in range(int(min(trials.max(), _MOST_SUMMED)) + 1):
            possible = Observed(np.minimum(count, trials), {"trials": trials})
            terms = self.terms(possible, eta)
            chance = np.exp(terms.value + self.constant(possible)) * (count <= trials)
            summed = {
                pair: summed[pair] + np.where(chance > 0, chance * each, 0)
                for pair, each in terms.products().items()
            }
        return {pair: np.where(few, summed[pair], information[pair]) for pair in information}

    def guess(self, observed: Observed, guide: Guide) -> Sequence[Array]:
        (log_odds,) = super().guess(observed, guide)
        trials = trials_of(observed)
        p, q = shares(guide.regress(log_odds))
        excess = observed.total((observed.y - trials * p) ** 2 - trials * p * q)
        correlation = np.nan_to_num(
            excess / observed.total(trials * (trials - 1) * p * q), posinf=0, neginf=0
        )
        correlation = np.clip(correlation, 0, 0.8)
        return log_odds, correlation / (1 - correlation)
