"""The binomial: ℓ = yη − N log(1 + e^η) + log C(N, y), with η = logit p. Bernoulli has N = 1."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import special

from simstudy.arrays import Array
from simstudy.families.base import Escape, Family, Guide, Observed, Parameter, Terms
from simstudy.families.counting import from_table, log_choose
from simstudy.families.domains import BINARY, COUNT, PROBABILITY
from simstudy.families.links import CLOGLOG, IDENTITY, LOG, LOGIT, PROBIT
from simstudy.families.row import Row, RowFormulas
from simstudy.families.saddle_point import HUGE, half_deviance, saturated
from simstudy.numerics.compiled import Real, formula
from simstudy.numerics.quick_exp import quick_exp, quick_log

TRIALS = Parameter("trials", COUNT, known=True)
P = Parameter("p", PROBABILITY, LOGIT, (LOGIT, PROBIT, CLOGLOG, LOG, IDENTITY))
_ONE = np.ones((1, 1), np.float32)  # the narrowest type, which never widens another


def trials_of(observed: Observed) -> Array:
    return observed.known.get("trials", _ONE)


class Successes(Family):
    """What every model of y successes in N trials shares."""

    support = COUNT
    discrete = always_finite = True

    def faults(self, observed: Observed) -> list[tuple[Array, str]]:
        faults = super().faults(observed)
        if "trials" in observed.known and (over := observed.y > trials_of(observed)).any():
            faults.append((over, "the response must be at most trials, which is 1 unless it is given"))
        return faults

    def informs(self, observed: Observed) -> Array:
        return trials_of(observed) > 0

    def constant(self, observed: Observed) -> Array:
        y, trials = observed.y, trials_of(observed)
        usual = log_choose(trials, y)
        if trials.max() <= HUGE:
            return usual
        return np.where(trials > HUGE, saturated(y) + saturated(trials - y) - saturated(trials), usual)

    def guess(self, observed: Observed, guide: Guide) -> Sequence[Array]:
        y, trials = observed.y, trials_of(observed)
        total = observed.total(trials)
        margin = 0.25 * np.minimum(total, 1)  # small weights can total less than one trial
        p = np.clip(observed.total(y), margin, total - margin) / total
        # One scoring step from the pooled proportion.
        share = y if trials is _ONE else np.where(trials > 0, y / trials, p)
        step = share / (p * (1 - p)) + (special.logit(p) - 1 / (1 - p))
        if trials is _ONE:
            # Stretched by the share of variance explained, that is the discriminant function.
            slope, variance = guide.regress(step) - special.logit(p), p * (1 - p)
            explained = np.minimum(observed.mean(slope * slope) * variance, 0.5)
            centre = special.logit(p) + explained * (p - 0.5) / variance / (1 - explained)
            return (slope / (1 - explained) + centre,)
        if trials.max() <= 30:
            return (step,)
        # Over many trials, groups can lie too far apart for one step.
        own = special.logit((y + 0.5) / (trials + 1))
        return (np.where(observed.mean(trials) > 30, own, step),)

    def escapes(self, observed: Observed) -> Sequence[Escape]:
        return [Escape((1,), rising=observed.y > 0, falling=observed.y < trials_of(observed))]


@formula
def _row(y: Real, trials: Real, eta: Real, _: Real) -> Row:
    odds = quick_exp(eta)
    total = odds + 1
    failing = 1 / total
    mean = odds * failing * trials
    return Row(y * eta - quick_log(total) * trials, y - mean, mean * failing)


@formula
def _start(y: Real, trials: Real) -> tuple[Real, Real]:
    """For p between 0.1 and 0.9, logit p is about 5(p − ½)."""
    return trials / 5, y - trials / 2


def _huge_terms(y: Array, trials: Array, log_odds: Array) -> Terms:
    """The successes and the failures as two Poisson counts, given their total."""
    log_p, log_q, log_trials = special.log_expit(log_odds), special.log_expit(-log_odds), np.log(trials)
    p, q = np.exp(log_p), np.exp(log_q)
    fall = half_deviance(y, log_trials + log_p) + half_deviance(trials - y, log_trials + log_q)
    return Terms(-fall, (y * q - (trials - y) * p,), {(0, 0): trials * p * q})


class Binomial(Successes):
    name = "binomial"
    parameters: tuple[Parameter, ...] = (TRIALS, P)
    estimators = ("ml", "quasi", "firth")
    sum_is_sufficient = True
    single_precision = True
    formulas = RowFormulas(_row, _start)

    def sample(self, rng: np.random.Generator, shape: tuple[int, int], given: Mapping[str, Array]) -> Array:
        trials, p = given["trials"], given["p"]
        if trials.size == p.size == 1 and trials.item() <= 1000:
            y = np.arange(trials.item() + 1)
            log_mass = log_choose(trials, y) + special.xlogy(y, p) + special.xlog1py(trials - y, -p)
            return from_table(rng, shape, np.exp(log_mass[0]))
        return rng.binomial(trials.astype(np.int64), p, shape).astype(float)

    def terms(self, observed: Observed, eta: Sequence[Array]) -> Terms:
        trials = trials_of(observed)
        # Beyond 700, e^η overflows and p is 1 to the last bit.
        extreme = not eta[0].max() <= 700
        log_odds = np.minimum(eta[0], 700.0) if extreme else eta[0]
        row = _row(observed.y, trials, log_odds, None)
        value = row.value - (trials - observed.y) * (eta[0] - log_odds) if extreme else row.value
        terms = Terms(value, (row.score,), {(0, 0): row.information})
        if trials.max() > HUGE:
            return terms.replaced(trials > HUGE, _huge_terms(observed.y, trials, eta[0]))
        return terms

    def cumulants(self, observed: Observed, eta: Sequence[Array]) -> tuple[Array, Array]:
        p, q = special.expit(eta[0]), special.expit(-eta[0])
        variance = trials_of(observed) * p * q
        return variance * (q - p), variance * (1 - 6 * p * q)


class Bernoulli(Binomial):
    name = "bernoulli"
    parameters = (P,)
    support = BINARY

    def sample(self, rng: np.random.Generator, shape: tuple[int, int], given: Mapping[str, Array]) -> Array:
        values = rng.random(shape)
        return np.less(values, given["p"], out=values)

    def levels(self, given: Mapping[str, Array]) -> int:
        return 2

    def constant(self, observed: Observed) -> Array:
        return np.zeros((1, 1))
