"""The Poisson: ℓ = yη − e^η − log y!, with η = log mean."""

from collections.abc import Mapping, Sequence

import numpy as np

from simstudy.arrays import Array
from simstudy.families.base import Escape, Family, Guide, Observed, Parameter, Terms
from simstudy.families.counting import by_recursion, from_table, log_factorial, rough_log_mean, zeros_escape
from simstudy.families.domains import COUNT, NON_NEGATIVE, Domain
from simstudy.families.links import IDENTITY, LOG
from simstudy.families.row import Row, RowFormulas
from simstudy.families.saddle_point import HUGE, half_deviance, saturated
from simstudy.numerics.compiled import Real, formula
from simstudy.numerics.quick_exp import quick_exp, quick_log

MEAN = Parameter("mean", Domain("between 0 and 1e15", 0, 1e15, closed_below=True), LOG, (LOG, IDENTITY))


class Counts(Family):
    """What every model of an unbounded count shares."""

    support = COUNT
    discrete = always_finite = True
    single_precision = True

    def constant(self, observed: Observed) -> Array:
        y, usual = observed.y, -log_factorial(observed.y)
        return np.where(y > HUGE, saturated(y), usual) if y.max() > HUGE else usual

    def guess(self, observed: Observed, guide: Guide) -> Sequence[Array]:
        return (rough_log_mean(observed, guide),)

    def escapes(self, observed: Observed) -> Sequence[Escape]:
        return zeros_escape(observed)


@formula
def _row(y: Real, trials: Real, eta: Real, _: Real) -> Row:
    mean = quick_exp(eta)
    return Row(y * eta - mean, y - mean, mean)


@formula
def _start(y: Real, trials: Real) -> tuple[Real, Real]:
    """One scoring step from a mean of y + ½."""
    return y + 0.5, (y + 0.5) * quick_log(y + 0.5) - 0.5


class Poisson(Counts):
    name = "poisson"
    parameters = (MEAN,)
    estimators = ("ml", "quasi", "firth")
    sum_is_sufficient = True
    formulas: RowFormulas | None = RowFormulas(_row, _start)

    def sample(self, rng: np.random.Generator, shape: tuple[int, int], given: Mapping[str, Array]) -> Array:
        mean = given["mean"]
        if mean.size == 1 and 0 < mean.item() <= 500:
            y = np.arange(mean.item() + 10 * np.sqrt(mean.item()) + 30)  # the tail beyond is below 1e-20
            return from_table(rng, shape, np.exp(y * np.log(mean.item()) - mean.item() - log_factorial(y)))
        if mean.mean() <= 15 and mean.max() <= 500:
            return by_recursion(rng, shape, np.exp(-mean), mean, np.inf)
        return rng.poisson(mean, shape).astype(float)

    def terms(self, observed: Observed, eta: Sequence[Array]) -> Terms:
        y, row = observed.y, _row(observed.y, None, eta[0], None)
        value = np.where(y > HUGE, -half_deviance(y, eta[0]), row.value) if y.max() > HUGE else row.value
        return Terms(value, (row.score,), {(0, 0): row.information})

    def cumulants(self, observed: Observed, eta: Sequence[Array]) -> tuple[Array, Array]:
        mean = np.exp(eta[0])
        return mean, mean

    def for_quasi(self) -> Family:
        return _QuasiPoisson()


class _QuasiPoisson(Poisson):
    """The objective has the units of y, so a tiny or huge y is rescaled. The dispersion undoes that."""

    support = NON_NEGATIVE
    formulas = None

    def terms(self, observed: Observed, eta: Sequence[Array]) -> Terms:
        terms, top = super().terms(observed, eta), observed.y.max(axis=1, keepdims=True)
        if top.min() >= 1 and top.max() <= 100:
            return terms
        scale = np.clip(top, 1, 100) / np.where(top > 0, top, 1)
        return Terms(terms.value * scale, [terms.score[0] * scale], {(0, 0): terms.information[0, 0] * scale})
