"""The Cramér-Rao bound g′I⁻¹g, for the methods whose model is the one that the data are drawn from.

I is the expected information at the true parameters, and g the gradient there of the estimate's expression.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from simstudy.arrays import Array
from simstudy.draw.batch import Batch
from simstudy.draw.datasets import draw
from simstudy.draw.seeds import Block
from simstudy.draw.truths import truths
from simstudy.errors import InputError
from simstudy.exact.response import Drawn, drawn_from
from simstudy.expressions import Expression, evaluate, names
from simstudy.families.base import Family
from simstudy.families.binomial import Binomial
from simstudy.keys import key
from simstudy.methods.likelihood.model import Model
from simstudy.methods.likelihood.predictor import Predictor
from simstudy.methods.likelihood.problem import Problem, build_problem
from simstudy.methods.likelihood.quantity import quantity
from simstudy.study.plan import BuiltIn, ModelSpec, Scenario

# For a method and an estimand: the bound, and its relative SE.
Bounds = dict[tuple[str, str], tuple[float, float]]

_PILOT_ROWS, _MOST_ROWS = 20_000, 1_000_000
_COMPARED_ROWS = 1000  # enough that data sets of counts are not all alike by chance
_FEWEST_DATA_SETS = 20  # enough to tell how precise an average is
_MOST_VALUES = 20_000_000
_AIM, _WORST = 0.005, 0.02  # relative SEs of a bound whose information is averaged over draws


def cramer_rao(scenario: Scenario) -> dict[tuple[str, str], float]:
    """The least variance of an unbiased estimate, for each method and estimand that has one."""
    if scenario.process.function:
        return {}
    alike: dict[str, dict[str, BuiltIn]] = {}
    for name, method in scenario.methods.items():
        if isinstance(method.procedure, BuiltIn):
            likelihood = replace(method.procedure.model, estimator="ml")
            alike.setdefault(key(likelihood), {})[name] = method.procedure
    bounds: Bounds = {}
    for procedures in alike.values():
        try:
            with np.errstate(all="ignore"):
                bounds |= _bounds(scenario, procedures)
        except InputError:  # a parameter is itself drawn within the call, or these extra draws met a bad one
            continue
    return {series: bound for series, (bound, error) in bounds.items() if error <= _WORST}


def _bounds(scenario: Scenario, procedures: Mapping[str, BuiltIn]) -> Bounds:
    """For methods that share one likelihood."""
    spec = replace(next(iter(procedures.values())).model, estimator="ml")
    assert spec.formula.response is not None
    given = _conditioned_on(spec, scenario)
    drawn = drawn_from(spec.formula.response, scenario, given)
    if drawn is None or not _same_family(drawn.family, spec.family):
        return {}

    def over(size: int) -> Bounds:
        batch = draw(scenario, Block(0, size))
        found = _at_truth(spec, drawn, batch)
        return _evaluate(*found, procedures, truths(scenario, batch)) if found else {}

    # Two data sets show cheaply that most wrong models are wrong.
    probe = draw(scenario, Block(0, 2))
    if not (found := _at_truth(spec, drawn, probe)):
        return {}
    expressions = [Expression(node) for node in drawn.arguments.values()]
    expressions += [each for procedure in procedures.values() for each in procedure.estimates.values()]
    if probe.redrawn.isdisjoint([*given, *names(*expressions)]):
        # Some families only estimate part of their information. Then it differs between data sets.
        bounds = over(max(_COMPARED_ROWS // probe.rows, 2))
        if bounds and all(error < 1e-9 for _, error in bounds.values()):
            return bounds
    width = len(found[1])
    most = min(_MOST_ROWS // probe.rows, _MOST_VALUES // (max(probe.rows, width) * width))
    size = max(_PILOT_ROWS // probe.rows, _FEWEST_DATA_SETS)
    if size > most:
        return {}
    bounds = over(size)
    error = max((error for _, error in bounds.values()), default=0)
    return over(min(int(size * (error / _AIM) ** 2), most)) if error > _AIM else bounds


def _evaluate(
    problem: Problem, true: Array, procedures: Mapping[str, BuiltIn], truth: Mapping[str, Array]
) -> Bounds:
    theta = np.tile(true, (problem.batch.size, 1))
    information = problem.model.evaluate(theta, expected=True).information
    mean = information.mean(axis=0)
    scale = np.sqrt(np.diag(mean))
    correlation = mean / scale / scale[:, None]
    if not np.isfinite(correlation).all() or np.linalg.eigvalsh(correlation)[0] < 1e-10:
        return {}
    bounds = {}
    for method, procedure in procedures.items():
        for name, expression in procedure.estimates.items():
            dual = quantity(expression, problem, theta)
            gradient = dual.gradient[:, 0]
            direction = np.linalg.solve(correlation, gradient[0] / scale) / scale
            # These average to g′I⁻¹g, and their spread gives its error by the delta method.
            shares = information @ direction @ direction
            bound = float(shares.mean())
            aims_at_truth = np.allclose(dual.value[:, 0], truth[name], 1e-10, 1e-7 * np.sqrt(bound))
            if 0 < bound < np.inf and aims_at_truth and _agree(gradient, gradient[0]):
                bounds[method, name] = bound, float(shares.std(ddof=1) / np.sqrt(len(shares)) / bound)
    return bounds


def _conditioned_on(spec: ModelSpec, scenario: Scenario) -> set[str]:
    """The names that the model takes as given, and all that they are made from."""
    given = set(names(*(each for each in spec.expressions if each is not spec.formula.response)))
    for name, expression in reversed([*scenario.process.data.items()]):
        if name in given:
            given.update(names(expression))
    return given


def _same_family(one: Family, other: Family) -> bool:
    """A user's likelihood cannot be drawn from, whatever its function is called."""
    named_alike = one.name == other.name and other.drawable
    return named_alike or (isinstance(one, Binomial) and isinstance(other, Binomial))


def _agree(values: Array, wanted: Array) -> bool:
    return bool(np.allclose(values, wanted, 1e-10, 1e-12 * np.abs(wanted).max()))


def _at_truth(spec: ModelSpec, drawn: Drawn, batch: Batch) -> tuple[Problem, Array] | None:
    """The problem and its true parameters θ (P,), if one interior θ gives every row its true distribution."""
    problem, faults = build_problem(spec, batch)
    model, family = problem.model, spec.family
    if faults or model.observed.weights is not None:
        return None
    true = {name: evaluate(node, batch.scope).array for name, node in drawn.arguments.items()}
    if (
        isinstance(family, Binomial)
        and "trials" not in model.observed.known
        and np.any(true.get("trials", 1) != 1)
    ):
        return None
    # A draw without trials has one, and no draw is censored.
    if any(np.any(values != true.get(name, 1)) for name, values in model.observed.known.items()):
        return None
    if family.estimated[0].rank:
        p = true["p"]
        if p.shape[2] != len(model.predictors) + 1:
            return None
        wanted = [p[:, :, k] / (p[:, :, k] + p[:, :, 0]) for k in range(1, p.shape[2])]
    else:
        wanted = [true[each.parameter.name] for each in model.predictors]
    parts = []
    for predictor, values in zip(model.predictors, wanted, strict=True):
        if (part := _coefficients(predictor, values)) is None:
            return None
        parts.append(part)
    theta = np.concatenate(parts)
    return (problem, theta) if _is_interior(model, theta) else None


def _coefficients(predictor: Predictor, wanted: Array) -> Array | None:
    """The coefficients that give a parameter its (B|1, n|1) true values, if any do."""
    eta = predictor.link.forward(wanted) - (0 if predictor.offset is None else predictor.offset)
    if not np.isfinite(eta).all():
        return None
    coefficients = np.zeros(0)
    if predictor.size:
        x, eta = np.broadcast_arrays(predictor.design, eta[:, None])
        stacked = x.transpose(1, 0, 2).reshape(predictor.size, -1)
        scale = np.maximum(np.abs(stacked).max(axis=1), np.finfo(float).tiny)
        coefficients = np.linalg.lstsq(stacked.T / scale, eta[:, 0].ravel())[0] / scale
    alone = replace(predictor, span=slice(0, predictor.size))
    return coefficients if _agree(predictor.link.inverse(alone.linear(coefficients[None])), wanted) else None


def _is_interior(model: Model, theta: Array) -> bool:
    working = model.working(theta[None])
    for predictor, values in zip(model.predictors, working, strict=True):
        lowest, highest = predictor.parameter.bounds
        if predictor.size and not np.all((values > lowest) & (values < highest)):
            return False
    return not model.family.constrained or bool(
        np.all(model.family.log_barrier(model.observed, working).value > -25)
    )
