"""Deciding whether a method's results in a scenario depend on the data through one total alone."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from simstudy.arrays import Array
from simstudy.exact.response import drawn_from, numbers_of
from simstudy.exact.totals import Total
from simstudy.execution.methods import has_timeout
from simstudy.expressions import (
    BUILT_IN_NAMES,
    Expression,
    Literal,
    Name,
    Node,
    Scope,
    Value,
    constant,
    names,
)
from simstudy.families.base import Family
from simstudy.families.binomial import Binomial
from simstudy.families.domains import COUNT
from simstudy.families.poisson import Poisson
from simstudy.study.plan import BuiltIn, Method, Scenario


@dataclass(frozen=True)
class FitByTotal:
    """All that the fit of a given total depends on.

    `values` and `columns` are what the method reads besides the response. `unknown` are the results that
    depend on more than the total.
    """

    method: Method
    response: str
    total: Total
    values: Mapping[str, object]
    columns: Mapping[str, float]
    h0: Mapping[str, float]
    level: float
    unknown: tuple[str, ...]


@dataclass(frozen=True)
class Case:
    """An analysis at G true rates, with each estimand's (G,) truth.

    `untested` are the estimands whose h0 is not one number throughout.
    """

    by_total: FitByTotal
    rate: Array
    truths: Mapping[str, Array]
    untested: frozenset[str]


def find_cases(scenario: Scenario, sweep: Mapping[str, Array]) -> dict[str, Case]:
    """The methods that can be enumerated. `sweep` may give a factor G values in place of its own."""
    candidates = {
        name: found for name, each in scenario.methods.items() if (found := _needs_only_total(each))
    }
    if not candidates or scenario.process.function:
        return {}
    known = {name: constant(value) for name, value in scenario.values.items()}
    known |= {name: Value(values[:, None]) for name, values in sweep.items()}
    for name, expression in (*scenario.process.fixed.items(), *scenario.process.data.items()):
        if (numbers := numbers_of(expression.root, Scope(known))) is not None:
            known[name] = Value(numbers[:, None])
    if (scenario.keys.keys() - known.keys()) & BUILT_IN_NAMES.keys():
        return {}  # a drawn column named pi would be taken for the number
    cases = {name: _case(*found, scenario, Scope(known), sweep) for name, found in candidates.items()}
    return {name: case for name, case in cases.items() if case}


def _procedures(method: Method) -> list[BuiltIn]:
    return [link.procedure for link in method.chain if isinstance(link.procedure, BuiltIn)]


def _needs_only_total(method: Method) -> tuple[Method, tuple[str, ...]] | None:
    """The part of a method that needs only the total, and the results which that leaves unknown."""
    procedures = _procedures(method)
    if len(procedures) < len(method.chain) or has_timeout(method):
        return None
    if not all(
        each.model.family.sum_is_sufficient and each.model.formula.terms == ((),) for each in procedures
    ):
        return None
    reads_spread = any(each.se != "model" or each.model.estimator == "quasi" for each in procedures)
    if not reads_spread and all(each.interval != "bootstrap" for each in procedures):
        return method, ()
    first = procedures[0]
    if method.fallback or first.cluster:  # a missing cluster would drop its rows
        return None
    if not reads_spread:
        return replace(method, procedure=replace(first, interval="wald")), ("lower", "upper")
    model = replace(first.model, estimator="firth" if first.model.estimator == "firth" else "ml")
    plain = replace(first, model=model, se="model", interval="wald", test="wald")
    return replace(method, procedure=plain), ("se", "lower", "upper", "p_value")


def _case(
    method: Method, unknown: tuple[str, ...], scenario: Scenario, scope: Scope, sweep: Mapping[str, Array]
) -> Case | None:
    procedures = _procedures(method)
    response = procedures[0].model.formula.response
    if response is None or not isinstance(response.root, Name) or scenario.rows is None:
        return None
    drawn = drawn_from(response, scenario)
    if drawn is None or not isinstance(drawn.family, Binomial | Poisson) or drawn.switches & sweep.keys():
        return None
    parameter = drawn.family.estimated[0]
    rate = numbers_of(drawn.arguments[parameter.name], scope)
    trials = _trials(drawn.family, drawn.arguments.get("trials"), scope)
    if rate is None or trials is None or not parameter.domain.contains_all(rate):
        return None
    reads: list[str] = []
    for each in procedures:
        own = each.model.formula.response
        known = each.model.known.get("trials")
        most = _trials(each.model.family, known.root if known else None, scope)
        # Where a row can exceed the method's trials, whether the fit fails depends on more than the total.
        if own != response or most is None or (most < trials and scenario.rows > 1):
            return None
        reads += names(*(expression for expression in each.expressions if expression is not own))
    reads = [name for name in reads if name in scope.values or name not in BUILT_IN_NAMES]
    if any(name not in scope.values or len(scope.values[name].array) > 1 for name in reads):
        return None

    points = max((len(values) for values in sweep.values()), default=1)
    truths, h0, untested = {}, {}, set()
    for name in method.estimands:
        estimand = scenario.estimands.get(name)
        # A simulated truth has Monte Carlo error of its own.
        if estimand is None or estimand.mcse is not None or not isinstance(estimand.truth, Expression):
            continue
        if (truth := numbers_of(estimand.truth.root, scope)) is not None and np.isfinite(truth).all():
            truths[name] = np.broadcast_to(truth, points)
        if estimand.h0 and (tested := numbers_of(estimand.h0.root, scope)) is not None and len(tested) == 1:
            h0[name] = tested.item()
        elif estimand.h0:
            untested.add(name)
    by_total = FitByTotal(
        method,
        response.root.name,
        Total(scenario.rows, trials),
        {name: scenario.values[name] for name in reads if name in scenario.values},
        {name: scope.values[name].array.item() for name in reads if name not in scenario.values},
        h0,
        scenario.level,
        unknown,
    )
    return Case(by_total, np.broadcast_to(rate, points), truths, frozenset(untested))


def _trials(family: Family, given: Node | None, scope: Scope) -> float | None:
    """The largest count that a row can have, if that is one number."""
    if isinstance(family, Poisson):
        return np.inf
    trials = numbers_of(given or Literal(1.0), scope)
    return trials.item() if trials is not None and len(trials) == 1 and COUNT.contains_all(trials) else None
