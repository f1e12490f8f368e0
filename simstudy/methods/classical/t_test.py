"""The t tests: Student's (1908) for one sample or two, and Welch's (1947) for unequal variances."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simstudy.arrays import Array
from simstudy.design.frame import ModelFrame
from simstudy.design.matrix import variables_of
from simstudy.draw.batch import Batch
from simstudy.errors import InputError
from simstudy.expressions import Expression, FitReference, Scope, Value, names
from simstudy.inference.estimate import Estimate
from simstudy.inference.fitted import FittedModel
from simstudy.inference.prediction import DesignRows, settings_of
from simstudy.methods.classical.estimator import Estimator
from simstudy.methods.classical.samples import ONE_GROUP, Samples, sample_frame, samples_of
from simstudy.numerics.linear_algebra import diagonal_of
from simstudy.outcome import Outcome, Status


@dataclass(frozen=True, kw_only=True)
class Means(FittedModel):
    """θ has the mean of each of the one or two `samples`, whose sizes are `counts` (B, P)."""

    frame: ModelFrame
    samples: Samples
    counts: Array

    def read(self, reference: FitReference, scope: Scope, theta: Array) -> Value:
        variables = self.frame.formulas["y"].variables
        if reference.prefix == "coef":
            weights = np.array([[1.0, 0.0], [-1.0, 1.0]])[self._position(reference), : theta.shape[1]]
            return Value(DesignRows(weights[None, :, None]).linear(theta, slice(None)))
        if (reference.prefix, reference.name, reference.category) != ("fit", "mean", None):
            offered = f'coef["{variables[0].label}"], the difference, and ' if variables else ""
            raise InputError(f"a t test has no {reference.prefix}.{reference.name}. It has {offered}fit.mean")
        settings = settings_of(reference, scope, names(*(each.expression for each in variables)))
        rows = self._group(Scope({**scope.values, **settings}, observed=self.batch.scope))
        return rows.value(rows.linear(theta, slice(None)))

    def _position(self, reference: FitReference) -> int:
        """0 for the intercept. The difference goes by the variable's name too, whatever its levels."""
        variables = self.frame.formulas["y"].variables
        own = [name for each in variables for name in (each.label, *names(each.expression))]
        if reference.name in own and reference.category is None:
            return 1
        return min(self.frame.layouts["y"].position(reference.indexed_name), 1)

    def _group(self, scope: Scope) -> DesignRows:
        """Which mean each row of the scope has. It is NaN for a group that the data lack."""
        for variable, value in variables_of(self.frame.formulas["y"], scope).items():
            own, groups = self.frame.filled(self.frame.variables["y"][variable].array), self.samples.groups
            if value.rank or value.is_text != (own.dtype.kind == "U"):
                raise InputError(f"{variable.label} must be set to one of its values")
            examples = np.column_stack([groups.argmin(axis=1), groups.argmax(axis=1)])
            levels = np.take_along_axis(np.broadcast_to(own, groups.shape), examples, axis=1)
            x = value.array[:, None] == levels[:, :, None]
            return DesignRows(
                np.where(x.any(axis=1, keepdims=True), x, np.nan), None, value.column, value.missing
            )
        return DesignRows(np.ones((1, 1, 1)))

    def degrees(self, rule: str, gradient: Array) -> Array:
        """Satterthwaite's (1946)."""
        parts = gradient**2 * diagonal_of(self.covariance)
        total = parts.sum(axis=1)
        return np.where(
            total > 0, 1 / ((parts / total[:, None]) ** 2 / (self.counts - 1)).sum(axis=1), self.residual_df
        )


@dataclass(frozen=True)
class TTest(Estimator[Means]):
    def frame(self, batch: Batch) -> ModelFrame:
        return sample_frame(batch, self.formula, two_groups=True)

    def fit(self, frame: ModelFrame) -> Means:
        samples, width = samples_of(frame, two_groups=True), 1 + len(self.covariates)
        means, gaps = samples.centred(samples.y)
        squares, counts = samples.totals(gaps * gaps), samples.counts
        if means.shape[1] < width:  # no data set has the second group
            means, squares, counts = (np.pad(each, ((0, 0), (0, 1))) for each in (means, squares, counts))
        df = frame.count - width
        variances = squares / (counts - 1) if self.name == "welch" else (squares.sum(axis=1) / df)[:, None]
        too_few = counts.min(axis=1) < 2 if self.name == "welch" else df < 1
        status = np.select(
            [counts.min(axis=1) == 0, ~squares.any(axis=1) & ~too_few], [Status.SINGULAR, Status.BOUNDARY]
        )
        return Means(
            batch=frame.batch,
            theta=means,
            covariance=(variances / counts)[:, :, None] * np.eye(width),
            status=status,
            used=frame.used,
            n_used=frame.count,
            n_parameters=np.full(1, np.nan),
            residual_df=df,
            loglik=np.full(1, np.nan),
            gaps=((too_few, "a group has too few rows for a variance, so no standard error"),),
            frame=frame,
            samples=samples,
            counts=counts,
        )

    def judge(self, outcome: Outcome, fitted: Means, estimates: Sequence[Estimate[Means]]) -> None:
        outcome.fail(fitted.status == Status.SINGULAR, Status.SINGULAR, ONE_GROUP)

    @property
    def words(self) -> tuple[str, dict[str, str]]:
        if not self.covariates:
            name, se = "the one-sample t test", "the sample's own variance"
        elif self.name == "welch":
            name, se = "Welch's t test", "a variance for each group"
        else:
            name, se = "Student's t test", "a pooled variance"
        df = self.inference.df
        rule = "Satterthwaite's" if df == "satterthwaite" and self.covariates else "the residual"
        details = {"se": f"standard errors from {se}"}
        if df is None:
            return name, details | {"interval": "normal intervals", "test": "two-sided z tests"}
        degrees = f"{df.text if isinstance(df, Expression) else rule} degrees of freedom"
        return name, details | {"interval": "t intervals", "test": f"two-sided tests on {degrees}"}
