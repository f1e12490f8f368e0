"""A fitted thing with no parameters. All the variance of its estimates comes from their averaging."""

from dataclasses import dataclass

import numpy as np

from simstudy.arrays import Array
from simstudy.expressions import FitReference, Scope, Value
from simstudy.inference.fitted import FittedModel
from simstudy.inference.sandwich import Equations


@dataclass(frozen=True, kw_only=True)
class NoModel(FittedModel):
    def read(self, reference: FitReference, scope: Scope, theta: Array) -> Value:
        raise AssertionError("a statistic that names a fit of its own is refused when it is read")

    def equations(self) -> Equations:
        scores = np.zeros((self.batch.size, 0, self.batch.rows))
        return Equations(scores, self.covariance, self.used, self.residual_df)
