"""Starting values, from the data alone: each family's guess, regressed on each formula."""

from dataclasses import dataclass, field

import numpy as np

from simstudy.arrays import Array
from simstudy.methods.likelihood.model import Model
from simstudy.methods.likelihood.predictor import Predictor
from simstudy.numerics.linear_algebra import cross_products, diagonal_of, invert, restricted_inverse, times
from simstudy.numerics.newton import Space
from simstudy.numerics.normal_equations import normal_equations


@dataclass(frozen=True)
class Start:
    """`pivot` (B,) is near 0 for a nearly collinear design. `norms` (B, P) are its columns' lengths."""

    theta: Array
    pivot: Array
    norms: Array


@dataclass
class _Regressions:
    """Least squares on each of a model's designs. It is the `Guide` that families see."""

    model: Model
    solvers: dict[int, tuple[Array, Array, Array]] = field(default_factory=dict)
    latest: tuple[Array, Array] | None = None

    def solver(self, predictor: Predictor, gram: Array | None = None) -> tuple[Array, Array, Array]:
        """The inverse of XᵀWX, its least pivot, and its diagonal."""
        x = predictor.design
        if id(x) not in self.solvers:
            gram = cross_products(x, x, self.model.observed.weights) if gram is None else gram
            if self.model.aliased is not None:
                gram = gram + self.model.aliased[:, predictor.span, None] * np.eye(predictor.size)
            self.solvers[id(x)] = *invert(gram), diagonal_of(gram)
        return self.solvers[id(x)]

    def solve(self, predictor: Predictor, linear: Array) -> Array:
        observed, weights = self.model.observed, self.model.observed.weights
        target = linear if predictor.offset is None else linear - predictor.offset
        if predictor.columns is None:
            return target if target.shape[1] == 1 else observed.mean(target)
        if id(predictor.design) in self.solvers:
            gram, sums = None, predictor.sums(target, weights, observed.rows)
        else:
            gram, sums = normal_equations(
                predictor.design, weights, target if weights is None else target * weights
            )
        return times(self.solver(predictor, gram)[0], sums)

    def coefficients(self, predictor: Predictor, guess: Array) -> Array:
        if self.latest and self.latest[0] is guess and predictor is self.model.predictors[0]:
            return self.latest[1]
        if predictor.link is predictor.parameter.scale:
            return self.solve(predictor, guess)
        natural = predictor.parameter.scale.inverse(guess)
        if predictor.parameter is not self.model.predictors[0].parameter:
            # A second formula is on the log scale, which cannot start at the parameter's limit. Within
            # a factor of 100 of 1, the likelihood has not yet levelled off.
            limited = np.isfinite(predictor.parameter.bounds[0]) or self.model.family.constrained
            low, high = (1e-2, 1e2) if limited else (0, np.inf)
            return self.solve(predictor, predictor.link.forward(np.clip(natural, low, high)))
        linear = predictor.link.forward(natural)
        if not predictor.edges and np.isfinite(linear.sum()):
            return self.solve(predictor, linear)
        level = self.model.observed.mean(natural)
        flat = predictor.link.forward(
            np.where(np.isfinite(predictor.link.forward(level)), level, np.abs(level) + 1e-300)
        )
        own = self.solve(predictor, np.where(np.isfinite(linear), linear, flat))
        # A link that can leave the domain starts flat if the regression would leave it.
        outside = np.zeros((1, 1), bool)
        for edge, inwards in predictor.edges:
            outside = outside | (inwards * (predictor.linear(own) - edge) <= 0).any(axis=1, keepdims=True)
        return np.where(outside, self.solve(predictor, flat), own) if outside.any() else own

    def regress(self, values: Array) -> Array:
        main = self.model.predictors[0]
        self.latest = values, self.coefficients(main, values)
        return main.working(self.latest[1])

    def rounding(self) -> Array:
        main = self.model.predictors[0]
        pivot = np.ones(1) if main.columns is None else self.solver(main)[1]
        # A hundred roundings in the sums, and ten that the normal equations magnify by their condition.
        return np.asarray(3e-14 + 2e-15 / pivot[:, None])

    def held(self, name: str) -> Array | None:
        return next(
            (each.offset for each in self.model.predictors if each.parameter.name == name and not each.size),
            None,
        )


def find_start(model: Model) -> Start:
    regressions = _Regressions(model)
    start = Start(
        np.empty((model.size, model.width)), np.ones(model.size), np.ones((model.size, model.width))
    )
    for predictor, guess in zip(
        model.predictors, model.family.guess(model.observed, regressions), strict=True
    ):
        if predictor.size:
            start.theta[:, predictor.span] = regressions.coefficients(predictor, guess)
        if predictor.columns is not None:
            _, pivot, squares = regressions.solver(predictor)
            np.minimum(start.pivot, pivot, out=start.pivot)
            start.norms[:, predictor.span] = np.sqrt(squares)
    np.clip(start.theta, model.space.lower, model.space.upper, out=start.theta)
    return start


def gram_inverse(predictor: Predictor, model: Model, space: Space) -> Array:
    """(XᵀWX)⁻¹ of a predictor's design, in the directions that are free."""
    pinned = None if space.pinned is None else space.pinned[:, predictor.span, predictor.span]
    gram = cross_products(predictor.design, predictor.design, model.observed.weights)
    return restricted_inverse(gram, pinned)[0]


def moved_to(values: Array, predictor: Predictor, theta: Array, model: Model, space: Space) -> Array:
    """θ with one linear predictor as near to (B|1, n|1) values as its formula allows."""
    observed, move = model.observed, np.zeros(theta.shape)
    gap = values - predictor.linear(theta)
    if predictor.columns is None:
        move[:, predictor.span] = observed.mean(gap)
    else:
        sums = predictor.sums(gap, observed.weights, observed.rows)
        move[:, predictor.span] = times(gram_inverse(predictor, model, space), sums)
    move = move if space.pinned is None else move - times(space.pinned, move)
    return np.clip(theta + move, space.lower, space.upper)
