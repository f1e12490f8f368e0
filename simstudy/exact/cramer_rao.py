"""The Cramér-Rao bound g′I⁻¹g, for the methods whose model is the one that the data are drawn from.

I is the expected information at the true parameters, and g the gradient there of the estimate's expression.
"""

from collections.abc import Callable, Mapping

import numpy as np

from simstudy.arrays import Array, agree
from simstudy.draw.batch import Batch
from simstudy.draw.datasets import draw
from simstudy.draw.seeds import Block
from simstudy.draw.truths import truths
from simstudy.errors import InputError
from simstudy.exact.response import drawn_from
from simstudy.expressions import Expression, evaluate, names
from simstudy.inference.dual import Dual
from simstudy.keys import key
from simstudy.measures.rows import Cell
from simstudy.methods.capabilities import Information
from simstudy.study.plan import Scenario

# For a method and an estimand: the bound, and its relative SE.
Bounds = dict[Cell, tuple[float, float]]
Estimates = dict[Cell, Expression]

_PILOT_ROWS, _MOST_ROWS = 20_000, 1_000_000
_COMPARED_ROWS = 1000  # enough that data sets of counts are not all alike by chance
_FEWEST_DATA_SETS = 20  # enough to tell how precise an average is
_MOST_VALUES = 20_000_000
_MOST_PRODUCTS = 4_000_000_000  # about half a second of matrix products
# The relative SE of a bound whose information is averaged over draws: that aimed at, and the most allowed.
_TARGET_ERROR, _MOST_ERROR = 0.005, 0.02


def cramer_rao(scenario: Scenario) -> dict[Cell, float]:
    """The least variance of an unbiased estimate, for each method and estimand that has one."""
    if scenario.process.function:
        return {}
    alike: dict[str, tuple[Information, Estimates]] = {}
    for name, method in scenario.methods.items():
        if likelihood := method.procedure.information:
            estimates = {(name, estimand): each for estimand, each in method.procedure.estimates.items()}
            alike.setdefault(key(likelihood), (likelihood, {}))[1].update(estimates)
    bounds: Bounds = {}
    for likelihood, estimates in alike.values():
        try:
            with np.errstate(all="ignore"):
                bounds |= _bounds(scenario, likelihood, estimates)
        except InputError:  # a parameter is itself drawn within the call, or these extra draws met a bad one
            continue
    return {cell: bound for cell, (bound, error) in bounds.items() if error <= _MOST_ERROR}


def _bounds(scenario: Scenario, likelihood: Information, estimates: Estimates) -> Bounds:
    """For methods that share one likelihood."""
    given = scenario.process.ancestors(names(*likelihood.given))
    if (drawn := drawn_from(likelihood.response, scenario, given)) is None:
        return {}

    def at_truth(batch: Batch) -> tuple[Array, Callable[[Expression], Dual]] | None:
        true = {name: evaluate(node, batch.scope).array for name, node in drawn.arguments.items()}
        return likelihood.at_truth(drawn.family, true, batch)

    def averaged_over(size: int) -> Bounds:
        found = at_truth(batch := draw(scenario, Block(0, size)))
        return _from_information(*found, estimates, truths(scenario, batch)) if found else {}

    # Two data sets show cheaply that most wrong models are wrong.
    if not (found := at_truth(probe := draw(scenario, Block(0, 2)))):
        return {}
    expressions = [*map(Expression, drawn.arguments.values()), *estimates.values()]
    if probe.redrawn.isdisjoint([*given, *names(*expressions)]):
        # Some families only estimate part of their information. Then it differs between data sets.
        bounds = averaged_over(max(_COMPARED_ROWS // probe.rows, 2))
        if bounds and all(error < 1e-9 for _, error in bounds.values()):
            return bounds
    most = _affordable(probe.rows, found[0].shape[1])
    size = max(_PILOT_ROWS // probe.rows, _FEWEST_DATA_SETS)
    if size > most:
        return {}
    bounds = averaged_over(size)
    error = max((error for _, error in bounds.values()), default=0)
    return (
        averaged_over(min(int(size * (error / _TARGET_ERROR) ** 2), most))
        if error > _TARGET_ERROR
        else bounds
    )


def _affordable(rows: int, parameters: int) -> int:
    """The most data sets whose information there is the memory and the time for."""
    values, products = max(rows, parameters) * parameters, rows * parameters**2
    return min(_MOST_ROWS // rows, _MOST_VALUES // values, _MOST_PRODUCTS // products)


def _from_information(
    information: Array,
    value_of: Callable[[Expression], Dual],
    estimates: Estimates,
    truth: Mapping[str, Array],
) -> Bounds:
    mean = information.mean(axis=0)
    scale = np.sqrt(np.diag(mean))
    correlation = mean / scale / scale[:, None]
    if not np.isfinite(correlation).all() or np.linalg.eigvalsh(correlation)[0] < 1e-10:
        return {}
    bounds = {}
    for (method, name), expression in estimates.items():
        dual = value_of(expression)
        gradient = dual.gradient[:, 0]
        direction = np.linalg.solve(correlation, gradient[0] / scale) / scale
        # These average to g′I⁻¹g, and their spread gives its error by the delta method.
        shares = information @ direction @ direction
        bound = float(shares.mean())
        aims_at_truth = name in truth and np.allclose(
            dual.value[:, 0], truth[name], 1e-10, 1e-7 * np.sqrt(bound)
        )
        if 0 < bound < np.inf and aims_at_truth and agree(gradient, gradient[0]):
            bounds[method, name] = bound, float(shares.std(ddof=1) / np.sqrt(len(shares)) / bound)
    return bounds
