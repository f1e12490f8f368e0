"""The normal: ℓ = −log σ − (y − μ)²/2σ² − ½ log 2π. Working scales: μ and log σ."""

from collections.abc import Mapping, Sequence

import numpy as np

from simstudy.arrays import Array
from simstudy.families.base import Family, Guide, Observed, Parameter, Terms
from simstudy.families.domains import NON_NEGATIVE, REAL
from simstudy.families.links import IDENTITY, LOG


def residual_variance(observed: Observed, y: Array, fitted: Array, guide: Guide) -> Array:
    """The mean squared residual, (B, 1): exactly 0 where the residuals are only rounding error."""
    variance = observed.mean((y - fitted) ** 2)
    return np.where(variance > guide.rounding() ** 2 * observed.mean(y * y), variance, 0.0)


class Normal(Family):
    name = "normal"
    always_finite = True
    parameters: tuple[Parameter, ...] = (
        Parameter("mean", REAL, IDENTITY, (IDENTITY, LOG), default=0),
        Parameter("sd", NON_NEGATIVE, LOG, (LOG,), default=1),
    )
    estimators: tuple[str, ...] = ("ml", "ols")

    def sample(self, rng: np.random.Generator, shape: tuple[int, int], given: Mapping[str, Array]) -> Array:
        values = rng.standard_normal(shape)
        mean, sd = (given[parameter.name] for parameter in self.parameters)
        if sd.size > 1 or sd.item() != 1:
            values *= sd
        if mean.size > 1 or mean.item() != 0:
            values += mean
        return values

    def terms(self, observed: Observed, eta: Sequence[Array]) -> Terms:
        precision = np.exp(-2 * eta[1])
        residual = observed.y - eta[0]
        pull = residual * precision
        square = residual * pull
        information = {(0, 0): precision, (0, 1): 2 * pull, (1, 1): 2 * square}
        return Terms(-0.5 * square - eta[1], (pull, square - 1), information)

    def constant(self, observed: Observed) -> Array:
        return np.array([[-0.5 * np.log(2 * np.pi)]])

    def expected(self, observed: Observed, eta: Sequence[Array]) -> Mapping[tuple[int, int], Array]:
        return {(0, 0): np.exp(-2 * eta[1]), (0, 1): np.zeros((1, 1)), (1, 1): np.full((1, 1), 2.0)}

    def guess(self, observed: Observed, guide: Guide) -> Sequence[Array]:
        variance = residual_variance(observed, observed.y, guide.regress(observed.y), guide)
        return observed.y, 0.5 * np.log(variance)
