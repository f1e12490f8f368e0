"""The value of a constant at which a statistic of the population reaches its target."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from simstudy.arrays import Array
from simstudy.draw.batch import Batch
from simstudy.errors import InputError
from simstudy.execution.preparation.population import draw_sample, population_of, rounded
from simstudy.expressions import Call, Expression, Name, Scope, Value, evaluate, names
from simstudy.keys import key
from simstudy.numerics.crossing import Measurement, NoisyCurve, find_crossing
from simstudy.plan.mechanism import SimulatedTruth, SolvedConstant
from simstudy.study.plan import Scenario

Solution = tuple[float, float]  # a value and its Monte Carlo SE
Values = Callable[[Mapping[str, float]], Mapping[str, Any]]  # a scenario's, given the solved constants

_SAMPLES = 40  # independent ones, from whose spread the Monte Carlo SE comes
_SEARCH_SHARE = 0.1  # of the rows, on which each value is tried before the last
_SWEEPS = 20


@dataclass(frozen=True)
class Search:
    """For the constant `name`, with the `others` as they stand. `population` has streams of its own."""

    name: str
    constant: SolvedConstant
    population: Scenario
    values: Values
    others: Mapping[str, float]
    identity: str
    where: str


def solve_constants(
    scenario: Scenario, values: Values, find: Callable[[Search], Solution]
) -> dict[str, Solution]:
    """Constants that depend on each other are solved in turn, until none moves by more than its error.

    Each error is then that of the constant given the others as they are used.
    """
    found: dict[str, Solution] = {}
    for _ in range(_SWEEPS):
        settled = True
        for name in scenario.solved:
            value, mcse = find(_search(scenario, name, values, {other: x for other, (x, _) in found.items()}))
            if name in found and (move := abs(value - found[name][0])) <= max(2 * mcse, 1e-8 * abs(value)):
                found[name] = found[name][0], math.hypot(mcse, move)
            else:
                found[name], settled = (value, mcse), False
        if settled:
            return found
    raise InputError(
        f"{next(iter(scenario.solved.values())).place}: {' and '.join(scenario.solved)} do not settle when "
        f"each is solved for in turn{scenario.where()}. Give each the statistic that it moves most"
    )


def _search(scenario: Scenario, name: str, values: Values, found: Mapping[str, float]) -> Search:
    constant = scenario.solved[name]
    # The population of whatever the statistic reads, whose streams do not depend on the values tried.
    read = Expression(Call("[,]", tuple(map(Name, names(constant.statistic)))))
    population = population_of(scenario, name, SimulatedTruth(read, None, constant.rows))
    others = {other: found[other] for other in constant.depends_on if other in found}
    tried = [values({**others, name: end}) for end in constant.between]
    ends = [
        {each: at_end.get(each) for each in population.scenario.values if each != "n"} for at_end in tried
    ]
    identity = key("solved", population.identity, name, constant, ends)
    return Search(name, constant, population.scenario, values, others, identity, scenario.where())


def solve_constant(search: Search) -> Solution:
    constant, faults = search.constant, list[InputError]()
    (low, high), size = constant.between, constant.rows // _SAMPLES

    @cache
    def trial(x: float) -> Measurement:
        try:
            return _measured(search, x, math.ceil(size * _SEARCH_SHARE), 0)
        except InputError as error:  # as for a rate of 0 at one end
            faults.append(error)
            return Measurement(x, math.nan, math.nan)

    @cache
    def confirm(x: float) -> Measurement:
        found = _measured(search, x, size, 1)
        # Ten of the search's SEs, which chance does not give.
        if not abs(found.gap) <= 10 * found.mcse / math.sqrt(_SEARCH_SHARE) + 1e-6 * max(
            abs(constant.target), 1
        ):
            raise InputError(
                f"{constant.place}: {constant.statistic.text} jumps past {constant.target:g} near "
                f"{search.name} = {x:.4g}{search.where}, so no value gives it"
            )
        return found

    crossing = find_crossing(NoisyCurve(trial, confirm, lambda _: True), low, high, widen=False)
    if not crossing.note:
        return rounded(crossing.x, max(crossing.mcse, 1e-9 * abs(crossing.x))), crossing.mcse
    seen = [gap for x in np.linspace(low, high, 9).tolist() if not math.isnan(gap := trial(x).gap)]
    if not seen:
        raise (
            faults[0] if faults else InputError(f"{constant.statistic.place}: this is never a finite number")
        )
    least, most = min(seen) + constant.target, max(seen) + constant.target
    advice = f"Narrow this to a range where it clearly crosses {constant.target:g}, and only once"
    if not least <= constant.target <= most:
        advice = f"It cannot reach {constant.target:g}"
    raise InputError(
        f"{constant.place}: with {search.name} between {low:g} and {high:g}{search.where}, "
        f"{constant.statistic.text} runs from {least:.3g} to {most:.3g}. {advice}"
    )


def small_measurement(search: Search, x: float) -> float:
    """A cheap number, by which a later run can tell whether the search would come out the same."""
    return float(_measured(search, x, math.ceil(search.constant.rows // _SAMPLES * _SEARCH_SHARE), 0).gap)


def _measured(search: Search, x: float, rows: int, stage: int) -> Measurement:
    """The statistic's mean over samples of so many `rows`. Each stage has its own."""
    population, statistic = search.population, search.constant.statistic
    values = search.values({**search.others, search.name: x})
    moved = {name: values[name] for name in population.values if name != "n"}
    keys = {
        name: each if name in population.process.fixed else key(each, stage)
        for name, each in population.keys.items()
    }
    population = replace(population, values={**population.values, **moved}, keys=keys)
    found = np.empty(_SAMPLES)
    for sample in range(_SAMPLES):
        value = evaluate(statistic.root, _pooled(draw_sample(population, rows, sample)))
        if value.column or value.rank or value.is_text:
            raise InputError(f"{statistic.place}: this must be one number, such as mean(y)")
        found[sample] = value.array.item()
    if not np.isfinite(found).all():
        return Measurement(x, math.nan, math.nan)
    return Measurement(x, found.mean() - search.constant.target, found.std(ddof=1) / math.sqrt(_SAMPLES))


def _pooled(batch: Batch) -> Scope:
    """The batch's data sets, end to end."""

    def joined(array: Array) -> Array:
        whole = np.broadcast_to(array, (batch.size, batch.rows, *array.shape[2:]))
        return whole.reshape(1, -1, *array.shape[2:])

    def pooled(value: Value) -> Value:
        if not value.column and len(value.array) == 1:
            return value
        return Value(
            joined(value.array), True, None if value.missing is None else joined(value.missing), value.kind
        )

    scope = batch.scope
    values = {name: pooled(value) for name, value in scope.values.items()}
    return Scope(values, None if scope.weights is None else joined(scope.weights))
