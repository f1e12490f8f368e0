"""A fitted thing: all that the delta method, the sandwiches, and Wald and t inference need of a model."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from simstudy.arrays import Array
from simstudy.draw.batch import Batch
from simstudy.errors import InputError, at
from simstudy.expressions import Expression, FitReference, Scope, Value, evaluate
from simstudy.inference.averaging import Averages
from simstudy.inference.dual import Dual
from simstudy.inference.sandwich import Equations, Gaps, Sandwich, sandwich


@dataclass(frozen=True, kw_only=True)
class FittedModel(ABC):
    """One model, fitted to each data set of a `batch`.

    `theta` is (B, P), and `covariance` (B, P, P) is its covariance if the model is right. `status` is (B,).
    `used` (B|1, n) is 1 in the rows that were fitted and 0 in the others, or None for all. The counts and
    `loglik` are (B|1,), and NaN where there is no such thing. `gaps` are the fits with no standard error.
    """

    batch: Batch
    theta: Array
    covariance: Array
    status: Array
    used: Array | None
    n_used: Array
    n_parameters: Array
    residual_df: Array
    loglik: Array
    gaps: Gaps = ()

    @abstractmethod
    def read(self, reference: FitReference, scope: Scope, theta: Array) -> Value:
        """`coef.x`, `fit.mean(x=1)` and the like at these parameters, as a Dual with its gradient in them.

        `prediction.py` has the parts. What the model does not have raises InputError.
        """

    def equations(self) -> Equations:
        """Needed only by a kind that accepts a robust `se`, or estimates that average the response."""
        raise NotImplementedError

    def sandwich(self, kind: str, clusters: list[Array]) -> Sandwich:
        return sandwich(self.equations(), kind, clusters)

    def degrees(self, rule: str, gradient: Array) -> Array:
        """(B|1,) degrees of freedom under a rule of the model's own, for an estimate with this gradient."""
        raise NotImplementedError

    def rounding(self, chosen: Array) -> Array:
        """(b, P): the rounding error of θ in those of the fits that have no variance."""
        return 1e-12 * np.abs(self.theta[chosen])

    def evaluate(self, expression: Expression, scope: Scope, theta: Array) -> Dual:
        """One number for each replicate, with its gradient in θ. It is not yet settled at any limit."""
        return one_number(
            expression, replace(scope, fitted=lambda node, inner: self.read(node, inner, theta)), theta
        )

    def scope(self, averages: Averages | None = None, all_rows: bool = False) -> Scope:
        """In which estimates are evaluated. Their averages run over the fitted rows, or else over all."""
        scope = replace(self.batch.scope, reduce=averages)
        return scope if all_rows else replace(scope, weights=self.used)


def one_number(expression: Expression, scope: Scope, theta: Array) -> Dual:
    """An estimate, in a scope that reads a fit at `theta`."""
    with at(expression.place):
        value = evaluate(expression.root, scope)
        if value.column:
            raise InputError(
                f'"{expression.text}" differs from row to row. Set every covariate, as in fit.NAME(x=1), '
                "or average over the rows with mean(...)"
            )
        if value.rank or value.is_text:
            raise InputError(
                f'"{expression.text}" must be one number, but is {"text" if value.is_text else "a vector"}'
            )
        if isinstance(value.array, Dual):
            return value.array
        if theta.shape[1]:
            raise InputError(f'"{expression.text}" names nothing fitted in this scenario')
    return Dual(value.array, np.zeros((1, 1, 0)))
