"""Deciding whether a method's results in a scenario depend on the data through one total alone."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from simstudy.arrays import Array
from simstudy.exact.response import drawn_from, numbers_of
from simstudy.exact.totals import Total
from simstudy.expressions import (
    BUILT_IN_NAMES,
    Expression,
    Literal,
    Name,
    Node,
    Scope,
    Value,
    names,
)
from simstudy.families.binomial import Binomial
from simstudy.families.domains import COUNT
from simstudy.families.poisson import Poisson
from simstudy.methods.capabilities import ByTotal
from simstudy.methods.protocol import Method
from simstudy.study.grid import scope_of
from simstudy.study.plan import Scenario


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
    candidates = {name: parts for name, each in scenario.methods.items() if (parts := _parts_by_total(each))}
    if not candidates or scenario.process.function:
        return {}
    known = dict(scope_of(scenario.values).values)
    known |= {name: Value(values[:, None]) for name, values in sweep.items()}
    for name, expression in (*scenario.process.fixed.items(), *scenario.process.data.items()):
        if (numbers := numbers_of(expression.root, Scope(known))) is not None:
            known[name] = Value(numbers[:, None])
    if (scenario.keys.keys() - known.keys()) & BUILT_IN_NAMES.keys():
        return {}  # a drawn column named pi would be taken for the number
    cases = {
        name: _case(scenario.methods[name], parts, scenario, Scope(known), sweep)
        for name, parts in candidates.items()
    }
    return {name: case for name, case in cases.items() if case}


def _parts_by_total(method: Method) -> list[ByTotal]:
    """Those of the method and of its fallbacks, if they all have one, and of one response."""
    if method.reads_test_rows:
        return []
    parts = [part for link in method.chain if (part := link.procedure.by_total)]
    # Whether a fallback stands in may depend on the results that are unknown.
    whole = len(parts) == len(method.chain) and not (method.fallback and any(part.unknown for part in parts))
    return parts if whole and not method.has_timeout and len({part.response for part in parts}) == 1 else []


def _case(
    method: Method, parts: list[ByTotal], scenario: Scenario, scope: Scope, sweep: Mapping[str, Array]
) -> Case | None:
    response = parts[0].response
    if not isinstance(response.root, Name) or not (found := _distribution(response, scenario, scope, sweep)):
        return None
    total, rate = found
    for part in parts:
        # Where a row can exceed the method's trials, whether the fit fails depends on more than the total.
        if (most := _trials(part.most, scope)) is None or (most < total.trials and total.rows > 1):
            return None
    reads = [
        name for part in parts for name in names(*part.procedure.expressions) if name != response.root.name
    ]
    reads = [name for name in reads if name in scope.values or name not in BUILT_IN_NAMES]
    if any(name not in scope.values or len(scope.values[name].array) > 1 for name in reads):
        return None
    points = max((len(values) for values in sweep.values()), default=1)
    truths, h0, untested = _truths_and_nulls(method, scenario, scope)
    by_total = FitByTotal(
        replace(method, procedure=parts[0].procedure),
        response.root.name,
        total,
        {name: scenario.values[name] for name in reads if name in scenario.values},
        {name: scope.values[name].array.item() for name in reads if name not in scenario.values},
        h0,
        scenario.level,
        parts[0].unknown,
    )
    truths = {name: np.broadcast_to(truth, points) for name, truth in truths.items()}
    return Case(by_total, np.broadcast_to(rate, points), truths, frozenset(untested))


def _distribution(
    response: Expression, scenario: Scenario, scope: Scope, sweep: Mapping[str, Array]
) -> tuple[Total, Array] | None:
    """The total of a response that is binomial or Poisson alike in every row, and its (G|1,) rate."""
    drawn = drawn_from(response, scenario)
    if (
        not (drawn and scenario.rows and isinstance(drawn.family, Binomial | Poisson))
        or drawn.switches & sweep.keys()
    ):
        return None
    parameter = drawn.family.estimated[0]
    rate = numbers_of(drawn.arguments[parameter.name], scope)
    trials = _trials(
        drawn.arguments.get("trials", Literal(np.inf if isinstance(drawn.family, Poisson) else 1.0)), scope
    )
    if rate is None or trials is None or not parameter.domain.contains_all(rate):
        return None
    return Total(scenario.rows, trials), rate


def _truths_and_nulls(
    method: Method, scenario: Scenario, scope: Scope
) -> tuple[dict[str, Array], dict[str, float], set[str]]:
    """The truths that are known exactly, each h0 that is one number, and the estimands whose h0 is not."""
    truths, h0, untested = {}, {}, set()
    for name in method.estimands:
        estimand = scenario.estimands.get(name)
        # A simulated truth has Monte Carlo error of its own.
        if estimand is None or estimand.mcse is not None or not isinstance(estimand.truth, Expression):
            continue
        if (truth := numbers_of(estimand.truth.root, scope)) is not None and np.isfinite(truth).all():
            truths[name] = truth
        if estimand.h0 and (tested := numbers_of(estimand.h0.root, scope)) is not None and len(tested) == 1:
            h0[name] = tested.item()
        elif estimand.h0:
            untested.add(name)
    return truths, h0, untested


def _trials(node: Node, scope: Scope) -> float | None:
    """The largest count that a row can have, if that is one number."""
    most = numbers_of(node, scope)
    if most is None or len(most) > 1:
        return None
    return most.item() if np.isinf(most) or COUNT.contains_all(most) else None
