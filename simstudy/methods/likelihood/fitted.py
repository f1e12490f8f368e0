"""A likelihood's fit as a fitted thing: with its estimator's corrections, and its estimating equations."""

from dataclasses import dataclass, replace

import numpy as np

from simstudy.arrays import Array
from simstudy.expressions import Expression, FitReference, Scope, Value
from simstudy.families.gamma import Gamma
from simstudy.inference.dual import Dual
from simstudy.inference.estimate import Estimate
from simstudy.inference.fitted import FittedModel
from simstudy.inference.sandwich import Equations, Gaps
from simstudy.inference.uncertainty import NO_RESIDUAL_DF, without_rounding
from simstudy.methods.likelihood.fit import Fit
from simstudy.methods.likelihood.model import Model
from simstudy.methods.likelihood.problem import Problem
from simstudy.methods.likelihood.quantity import Reader, quantity
from simstudy.numerics.linear_algebra import leverages, restricted_inverse
from simstudy.outcome import Status


@dataclass(frozen=True, kw_only=True)
class LikelihoodFit(FittedModel):
    """`problem` is in the coordinates of the `fit`, and `plain` is its model in the formula's own.

    `bread` is the inverse information, and `dispersion` (B|1,) scales deviances.
    """

    fit: Fit
    problem: Problem
    plain: Model
    estimator: str
    bread: Array
    dispersion: Array

    def read(self, reference: FitReference, scope: Scope, theta: Array) -> Value:
        return Reader(self.problem, theta, self.fit.limit, lambda: self.fit.noise).read(reference, scope)

    def evaluate(self, expression: Expression, scope: Scope, theta: Array) -> Dual:
        fit = self.fit  # a closure over self would keep the batch in a cycle
        return quantity(expression, self.problem, theta, fit.limit, scope, lambda: fit.noise)

    def rounding(self, chosen: Array) -> Array:
        return self.fit.rounding(chosen)

    def equations(self) -> Equations:
        fit, model = self.fit, self.fit.remaining
        weights = model.observed.weights
        kept = weights if weights is None or self.problem.weighted else weights > 0
        scores = np.empty((model.size, model.width, model.observed.rows))
        for part in model.tiles(model.size):
            some = model.take(part)
            for predictor, score in zip(some.predictors, some.terms(fit.theta[part]).score, strict=True):
                score = score if kept is None else score * np.broadcast_to(kept, scores.shape[::2])[part]
                np.multiply(predictor.design, score[:, None], out=scores[part, predictor.span])
        scores[np.isinf(fit.peak) | (model.observed.count[:, 0] == 0)] = 0  # a perfect fit has no residuals
        counted = self.problem.frequencies(model.family.informative_weights(fit.model.observed))
        return Equations(
            scores, self.bread, counted, self.residual_df, self._leverage, self.estimator == "ols", self._hat
        )

    def _hat(self) -> tuple[Array, Array]:
        fit, model = self.fit, self.fit.remaining
        main, weights = model.predictors[0], model.observed.weights
        working = np.ones((1, 1))  # which keeps one hat matrix for all the data sets that share a design
        if self.estimator != "ols" or model.predictors[-1].offset is not None:  # which holds any weights
            working = model.terms(fit.theta, expected=True).information[0, 0]
            working = np.where(np.isinf(fit.peak)[:, None], 1, working)
        working = working if weights is None else np.where(weights > 0, working * weights, 0)
        x = main.design * np.sqrt(working * np.ones(model.observed.rows))[:, None]
        return x, x

    def _leverage(self) -> Array:
        """The diagonal of the hat matrix of the main formula, with the working weights of Fisher scoring."""
        fit, model = self.fit, self.fit.remaining
        main, shape = model.predictors[0], (model.size, model.observed.rows)
        weights = np.broadcast_to(1.0 if model.observed.weights is None else model.observed.weights, shape)
        working = model.terms(fit.theta, expected=True).information[0, 0]
        working = np.broadcast_to(np.where(np.isinf(fit.peak)[:, None], 1, working), shape)
        x = np.broadcast_to(main.design, (len(main.design), main.size, shape[1]))
        pinned = fit.model.space.pinned
        if pinned is not None:
            pinned = (pinned if fit.limit is None else pinned + fit.limit.null)[:, main.span, main.span]
        own = working * weights if self.problem.weighted else working
        return np.where(weights > 0, own * leverages(x, working * weights, pinned), 0)


Estimated = Estimate[LikelihoodFit]


def corrected(fit: Fit, plain: Problem, estimator: str) -> LikelihoodFit:
    """`plain` has the model in the formula's own coordinates, which `fit.model` may not be in."""
    model, problem = fit.model, replace(plain, model=fit.model)
    used, rows = (
        replace(model.observed, weights=plain.frequencies(weights)).count[:, 0]
        for weights in (model.observed.weights, model.family.informative_weights(model.observed))
    )
    df = rows - model.rank(main=True)
    inflation = np.where(df > 0, rows / df, np.nan)
    theta, bread, peak, dispersion = fit.theta, fit.covariance, fit.peak, np.ones(1)
    covariance = bread
    gaps: Gaps = ()
    if estimator == "firth":
        point = replace(model, penalised=False).evaluate(theta)
        covariance = bread = restricted_inverse(point.information, model.space.pinned)[0]
        peak = point.value
    if estimator == "ols":  # the variance is e'e/(n − p)
        theta = theta.copy()
        theta[:, -1] += 0.5 * np.log(inflation)
    if estimator == "quasi" and isinstance(model.family, Gamma):  # R's glm uses the expected information
        expected = restricted_inverse(model.evaluate(theta, expected=True).information, model.space.pinned)[0]
        bread = np.where((fit.status == Status.OK)[:, None, None], expected, bread)
    if estimator == "quasi":
        dispersion, peak = _pearson(fit) * inflation / rows, np.full(model.size, np.nan)
    if estimator in ("ols", "quasi"):
        covariance = without_rounding(
            bread * (inflation if estimator == "ols" else dispersion)[:, None, None], bread
        )
        gaps = ((df <= 0, NO_RESIDUAL_DF),)
    return LikelihoodFit(
        batch=plain.batch,
        theta=theta,
        covariance=covariance,
        status=fit.status,
        used=problem.row_weights,
        n_used=used,
        n_parameters=model.rank(),
        residual_df=df,
        loglik=peak + model.constant(),
        gaps=gaps,
        fit=fit,
        problem=problem,
        plain=plain.model,
        estimator=estimator,
        bread=bread,
        dispersion=dispersion,
    )


def _pearson(fit: Fit) -> Array:
    terms = fit.remaining.terms(fit.theta, expected=True)
    information = terms.information[0, 0]
    return fit.remaining.observed.total(np.where(information > 0, terms.score[0] ** 2 / information, 0))[:, 0]
