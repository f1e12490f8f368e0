"""prepared.json: simulated truths, solved constants and the names that functions return now and then."""

import json
import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from simstudy.errors import RunError
from simstudy.execution import sandbox
from simstudy.execution.preparation.constants import Search, Solution, small_measurement, solve_constant
from simstudy.execution.preparation.inputs import changed_inputs, record_inputs
from simstudy.execution.preparation.population import population_of
from simstudy.execution.preparation.truths import first_sample, simulate_truth
from simstudy.keys import key
from simstudy.plan.mechanism import SimulatedTruth
from simstudy.store.atomic import write_atomically
from simstudy.study.plan import Plan, Scenario
from simstudy.study.versions import numerical_versions
from simstudy.usercode import UserFunction
from simstudy.usercode.function import inputs_used

PREPARED = "prepared.json"
Find = Callable[[], Solution]
Sample = Callable[[float], float]  # a small part of a simulation, given the value that it found


def read_answers(folder: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, TypeError):  # all of it can be computed again
        return dict(json.loads((folder / PREPARED).read_bytes()))
    return {}


def add_answers(folder: Path, answers: dict[str, Any]) -> None:
    """Earlier answers stay, since an edit may be undone."""
    if (both := (kept := read_answers(folder)) | answers) != kept:
        write_atomically(folder / PREPARED, json.dumps(both).encode())


class Answers:
    """Those that an earlier run kept, and those that this one uses."""

    def __init__(self, plan: Plan, folder: Path | None) -> None:
        self.kept = read_answers(folder) if folder else {}
        self.used: dict[str, Any] = {}
        self.home = plan.source.folder.resolve()

    def names(self, scenario: Scenario, method: str) -> list[str]:
        kept = self.kept.get(names_key(scenario, method))
        return list(map(str, kept)) if isinstance(kept, list) else []

    def truth(self, scenario: Scenario, estimand: str, truth: SimulatedTruth) -> tuple[float, float]:
        population = population_of(scenario, estimand, truth)
        methods = [population.method] if population.method else []
        functions = [*scenario.functions([]), *(function for each in methods for function in each.functions)]
        name = key(population.identity, numerical_versions(methods, bool(functions)))
        find = partial(simulate_truth, population)
        return self._simulated(name, functions, find, lambda _: first_sample(population), truth.place)

    def constant(self, search: Search) -> Solution:
        functions = search.population.functions([])
        name = key(search.identity, numerical_versions([], bool(functions)))
        find, sample = partial(solve_constant, search), partial(small_measurement, search)
        return self._simulated(name, functions, find, sample, search.constant.place)

    def _simulated(
        self, name: str, functions: list[UserFunction], find: Find, sample: Sample, place: str
    ) -> Solution:
        name = key(name, [function.digest for function in functions])
        try:
            if name not in self.used:
                kept = self.kept.get(name)
                self.used[name] = (
                    kept if self._holds(kept, functions, sample) else self._found(functions, find, sample)
                )
        except sandbox.Lost as lost:
            raise RunError(f"{place}: {lost} while this was simulated") from None
        value, mcse, *_ = self.used[name]
        return value, mcse

    def _found(self, functions: list[UserFunction], find: Find, sample: Sample) -> list[Any]:
        """The value and its MCSE. With users' code, also a small sample's result, and the code's inputs."""
        if not functions:
            return list(find())
        value, mcse = sandbox.call(find)
        small, used = sandbox.call(sample, value), sandbox.call(inputs_used)
        states = (each.states(used.get(each.code.key, ())) for each in functions)
        return [value, mcse, small, [record_inputs(each, self.home) for each in states]]

    def _holds(self, kept: Any, functions: list[UserFunction], sample: Sample) -> bool:
        match kept:
            case [float(), float()]:
                return not functions
            case [float(value), float(), float(small), list(records)]:
                changed = (changed_inputs(*each, self.home) for each in zip(functions, records, strict=True))
                return not any(changed) and math.isclose(sandbox.call(sample, value), small)
        return False


def names_key(scenario: Scenario, method: str) -> str:
    return key("names", scenario.stream_key(method), [each.digest for each in scenario.functions([method])])
