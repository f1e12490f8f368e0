"""The likelihood of one estimand as a curve, maximised over any other parameters."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from simstudy.arrays import Array
from simstudy.design.matrix import column_of
from simstudy.errors import InputError
from simstudy.expressions import Expression
from simstudy.families.base import Observed
from simstudy.families.binomial import trials_of
from simstudy.inference.curve import LikelihoodCurve, Search
from simstudy.inference.estimate import Estimate
from simstudy.inference.reference import critical_value
from simstudy.inference.settings import Inference
from simstudy.inference.uncertainty import assess
from simstudy.methods.capabilities import CurveRequest, NoCurve
from simstudy.methods.likelihood.fitted import corrected
from simstudy.methods.likelihood.hypotheses import likelihood_test
from simstudy.methods.likelihood.maximum_likelihood import fit_model
from simstudy.methods.likelihood.problem import Problem
from simstudy.methods.likelihood.profile import Profile
from simstudy.methods.likelihood.profile_interval import profile_limits
from simstudy.methods.likelihood.profile_search import limit_of
from simstudy.methods.likelihood.quantity import quantity
from simstudy.methods.likelihood.ratios import equations
from simstudy.methods.likelihood.spec import ModelSpec
from simstudy.numerics.rounding import round_values

_POINTS = 81
_REACH = 3.2  # the curve runs until the likelihood has fallen to exp(−3.2²/2), or 0.6%, of its maximum
_GRID = 101
BATCH_ROWS = 200_000


def _average(observed: Observed) -> Array:
    return observed.mean(observed.y)


# The estimate of the first parameter, without covariates and with any second parameter held.
_CLOSED_FORMS: dict[str, tuple[str, Callable[[Observed], Array]]] = {
    **dict.fromkeys(
        ("bernoulli", "poisson", "normal", "gamma", "negative_binomial", "tweedie"), ("mean of y", _average)
    ),
    "binomial": ("sum of y / sum of trials", lambda o: o.total(o.y) / o.total(trials_of(o))),
    "lognormal": ("mean of log y", lambda o: o.mean(np.log(o.y))),
    "exponential": ("events / sum of y", lambda o: o.total(o.known["event"]) / o.total(o.y)),
}


def curve_of(
    spec: ModelSpec, problem: Problem, expression: Expression, asked: CurveRequest
) -> LikelihoodCurve:
    name, estimand, level, at = asked.method, asked.estimand, asked.level, asked.at
    profile = profile_of(problem, expression, 1)
    estimated, fit = profile.estimated, profile.estimated.fitted.fit
    estimate, peak = float(estimated.value[0]), float((fit.peak + fit.model.constant())[0])
    # Many values at once go as a batch of copies of the data, unless that would be large.
    many = profile_of(problem, expression, min(_POINTS, BATCH_ROWS // problem.batch.rows + 1))

    def loglik(values: Array) -> Array:
        deviances, _ = profiled_at(many if len(values) > 1 else profile, values)
        return np.where(values == estimate, peak, peak - deviances / 2)

    critical = float(critical_value(level, None)[0])
    low, high = own = span_of(profile, max(_REACH, critical + 0.8))
    if at is not None:
        if np.isnan(profile.positions(np.array([at]))[0]):
            raise InputError(f"--at: {estimand} cannot be {at:g} under {name}")
        low, high = min(low, at), max(high, at)
    if not np.isfinite(high - low):
        raise NoCurve(f"the data say nothing of {estimand} under {name}")
    values = np.linspace(*own, _POINTS)
    if (low, high) != own:
        values = np.union1d(values, np.linspace(low, high, _POINTS))
    alone = int(fit.model.rank()[0]) == 1
    return LikelihoodCurve(
        method=name,
        estimand=estimand,
        values=values,
        loglik=loglik(values),
        estimate=estimate,
        peak=peak,
        se=float(estimated.se[0]),
        level=level,
        cutoff=peak - critical**2 / 2,
        interval=_first(profile_limits(profile.estimated, np.array([critical]))),
        reported=asked.reported,
        profiled=not alone,
        penalised=problem.model.penalised,
        at=None if at is None else (at, float(loglik(np.array([at]))[0])),
        searches=(*_searches(loglik, *own), *_closed_form(spec, problem, expression))
        if asked.search and np.isfinite(estimate)
        else (),
        p_value=np.nan if at is None else float(likelihood_test(estimated, np.array([at]))[0]),
    )


def profile_of(problem: Problem, expression: Expression, copies: int) -> Profile:
    """It belongs to the model, whatever corrections the method makes to estimates and standard errors."""
    problem = problem.take(np.zeros(copies, np.intp))
    _, fit = fit_model(problem.model)[-1]
    if not (fit.succeeded & np.isfinite(fit.peak)).all():
        raise NoCurve(f"the {problem.model.family.name} likelihood has no maximum on these data")
    fitted = corrected(fit, problem, "firth" if problem.model.penalised else "ml")
    plain = Inference({}, test="lr")
    return Profile(Estimate(expression, fitted, plain, assess(fitted, plain)))


def profiled_at(profile: Profile, values: Array) -> tuple[Array, Array]:
    """The deviance at each of (G,) values, and the (G, P) parameters that attain it."""

    def of_batch(batch: Array) -> tuple[Array, Array]:
        ways = [
            (profile if each is profile.estimated else Profile(each), h)
            for each, h in equations(profile.estimated, batch)
        ]
        found = [way.at(way.positions(h)) for way, h in ways]
        deviances = np.array([np.where(np.isfinite(s.position), s.deviance, np.inf) for s in found])
        best = deviances.argmin(axis=0), np.arange(len(batch))
        return deviances[best], np.array([s.theta for s in found])[best]

    size = profile.model.size
    batches = np.resize(values.astype(float), (-(-len(values) // size), size))
    deviance, theta = (np.concatenate(each) for each in zip(*map(of_batch, batches), strict=True))
    return deviance[: len(values)], theta[: len(values)]


def _first(limits: tuple[Array, Array]) -> tuple[float, float]:
    return float(limits[0][0]), float(limits[1][0])


def span_of(profile: Profile, reach: float) -> tuple[float, float]:
    """The values worth drawing. Where the likelihood levels off, a stretch of that side."""
    if np.isfinite(ends := _first(profile_limits(profile.estimated, np.array([reach])))).all():
        return ends
    lower, upper = (limit_of(profile, side, np.array([reach])) for side in (-1, 1))
    stretch = 3 * reach * profile.scale
    lower = np.where(np.isfinite(lower), lower, np.fmin(upper, profile.middle) - stretch)
    upper = np.where(np.isfinite(upper), upper, np.fmax(lower, profile.middle) + stretch)
    low, high = _first(profile.natural(lower, upper))
    return ends[0] if np.isfinite(ends[0]) else low, ends[1] if np.isfinite(ends[1]) else high


def _searches(loglik: Callable[[Array], Array], low: float, high: float) -> list[Search]:
    from scipy.optimize import minimize_scalar  # slow to import

    grid, step = round_values(low, high, _GRID)
    best = grid[np.nanargmax(loglik(grid))]
    # On the unit interval, because the search's tolerance is absolute.
    brent = minimize_scalar(
        lambda share: -loglik(np.array([low + share * (high - low)]))[0],
        bounds=(0, 1),
        method="bounded",
        options={"xatol": 1e-8},
    )
    return [
        Search("grid search", float(best), f"{len(grid)} values, {step:g} apart"),
        Search("Brent's method", float(low + brent.x * (high - low)), f"{brent.nfev} values"),
    ]


def _closed_form(spec: ModelSpec, problem: Problem, expression: Expression) -> list[Search]:
    model, (main, *held) = problem.model, problem.model.predictors
    same_in_all_rows = (
        main.columns is None
        and main.offset is None
        and all(np.ptp(each.offset) == 0 for each in held if each.offset is not None)
    )
    if model.width > 1 or model.penalised or not same_in_all_rows or model.family.name not in _CLOSED_FORMS:
        return []
    words, formula = _CLOSED_FORMS[model.family.name]
    # From the response as given, since a family may keep its logarithm. A row left out has weight 0.
    y = np.nan_to_num(column_of(spec.response, problem.batch.scope).array, nan=1)
    value = formula(replace(model.observed, y=y))
    estimate = quantity(expression, problem, main.link.forward(value)).value
    return [Search("closed form", float(estimate[0, 0]), f"fit.{main.parameter.name} = {words}")]
