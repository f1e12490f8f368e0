"""The lognormal: log y is normal. The density is that of y, so it has the factor 1/y."""

from collections.abc import Mapping

import numpy as np

from simstudy.arrays import Array
from simstudy.families.base import Observed, Parameter
from simstudy.families.domains import NON_NEGATIVE, POSITIVE, REAL
from simstudy.families.links import IDENTITY, LOG
from simstudy.families.normal import Normal


class Lognormal(Normal):
    name = "lognormal"
    always_finite = False
    parameters = (
        Parameter("meanlog", REAL, IDENTITY, (IDENTITY,), default=0),
        Parameter("sdlog", NON_NEGATIVE, LOG, (LOG,), default=1),
    )
    support = POSITIVE

    def sample(self, rng: np.random.Generator, shape: tuple[int, int], given: Mapping[str, Array]) -> Array:
        values: Array = np.exp(super().sample(rng, shape, given))
        return values

    def response(self, y: Array, levels: int | None) -> Array:
        logs: Array = np.log(y)
        return logs

    def constant(self, observed: Observed) -> Array:
        constant: Array = super().constant(observed) - observed.y
        return constant
