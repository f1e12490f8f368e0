"""Trying users' code on the first replicates of a scenario, in the sandbox."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from simstudy.draw.batch import Batch
from simstudy.draw.datasets import draw
from simstudy.draw.fresh_rows import for_test_rows
from simstudy.draw.seeds import Block, blocks
from simstudy.errors import InputError, Names, RunError
from simstudy.execution import sandbox
from simstudy.execution.sandboxed_block import held, hold
from simstudy.methods.apply import apply_method
from simstudy.methods.protocol import Method
from simstudy.plan.mechanism import Mechanism
from simstudy.study.plan import Scenario
from simstudy.usercode import UserFunction
from simstudy.usercode.faults import FAULTS, with_traceback
from simstudy.usercode.loaded import Seen

TRIED = 20
_ENOUGH = 5  # successes after which a method starts with rows for the names seen so far
_LOOK_SECONDS = 0.1  # between looks at the files that were read, which take milliseconds


@dataclass
class Trial:
    """What some calls showed.

    `rows` are the names that a method returned. `identical` says that a data function ignores its seed.
    """

    rows: Names = field(default_factory=dict)
    seen: dict[str, Seen] = field(default_factory=dict)  # by the key of each function's code
    succeeded: bool = False
    identical: bool = False
    failure: str = ""

    def add(self, other: "Trial") -> None:
        self.rows |= {name: full or self.rows.get(name, False) for name, full in other.rows.items()}
        self.seen |= {code: self.seen.get(code, Seen()) | seen for code, seen in other.seen.items()}
        self.failure = self.failure or other.failure


def _seen(functions: list[UserFunction]) -> dict[str, Seen]:
    return {function.code.key: function.load().seen() for function in functions}


def try_data(scenario: Scenario) -> Trial:
    try:
        return sandbox.call(_try_data, scenario)
    except sandbox.Lost as lost:
        raise RunError(
            f"{lost} while making the data of scenario {scenario.number}{scenario.where()}"
        ) from None


def _try_data(scenario: Scenario) -> Trial:
    from simstudy.draw.function import ignores_streams  # which imports pandas
    from simstudy.draw.shared_parameters import refuse_shared_parameters

    def inputs_of(each: Mechanism) -> Batch:
        return draw(replace(each, process=replace(each.process, function=None, data={})), block)

    block = Block(0, min(2, next(blocks(scenario, 0, 1)).size))
    assert scenario.process.function
    batch = draw(scenario, block)
    inputs = inputs_of(scenario)
    if rows := scenario.test_rows:
        other = for_test_rows(scenario, 2 * rows if rows == scenario.rows else rows)
        refuse_shared_parameters((inputs, scenario), (inputs_of(other), other))
    others_vary = inputs.redrawn or any(name in batch.redrawn for name in scenario.process.data)
    identical = ignores_streams(inputs, scenario) and not others_vary
    return Trial(seen=_seen([scenario.process.function]), succeeded=True, identical=identical)


def try_method(scenarios: Sequence[Scenario], name: str) -> list[Trial]:
    """One for each scenario. What the method's code has used is in any of them."""
    if not any(each.methods[name].has_timeout for each in scenarios):
        with suppress(sandbox.Lost):  # then again, slowly enough to see which fit it was
            return sandbox.call(_try_everywhere, scenarios, name, _call_here)
    return _try_everywhere(scenarios, name, sandbox.call, look_seconds=0)


def _call_here(function: Callable[..., Any], *arguments: Any, timeout: float | None = None) -> Any:
    return function(*arguments)


def _try_everywhere(
    scenarios: Sequence[Scenario], name: str, call: Callable[..., Any], look_seconds: float = _LOOK_SECONDS
) -> list[Trial]:
    trials, unseen, looked = [], dict[str, UserFunction](), time.perf_counter()
    for scenario in scenarios:
        trials.append(_try_in(scenario, method := scenario.methods[name], call))
        unseen |= {function.code.key: function for function in method.procedure.functions}
        if time.perf_counter() - looked >= look_seconds or len(trials) == len(scenarios):
            with suppress(sandbox.Lost):
                trials[-1].seen = call(_seen, list(unseen.values()))
            unseen, looked = {}, time.perf_counter()
    return trials


def _try_in(scenario: Scenario, method: Method, call: Callable[..., Any]) -> Trial:
    """Fit one replicate after another, until the method has shown what it gives or has failed on all."""
    alone = replace(method, procedure=method.procedure.with_estimands(()), fallback=None)
    found, successes = Trial(), 0
    for trial in _trials(scenario, alone, call):
        found.add(trial)
        successes += trial.succeeded
        is_whole = alone.estimands or found.rows.keys() >= {*scenario.estimands, *scenario.outcomes}
        if successes >= (1 if is_whole else _ENOUGH):
            break
    return replace(found, succeeded=successes > 0, failure="" if successes else found.failure)


def _trials(scenario: Scenario, method: Method, call: Callable[..., Any]) -> Iterator[Trial]:
    """One for each of the first replicates. If a whole block is lost, its replicates are tried alone."""
    scenario = replace(scenario, methods={**scenario.methods, method.name: method})  # it may consult others
    for block in blocks(scenario, 0, TRIED):
        ready, alone, position = False, method.works_in_parts, 0
        while position < min(block.stop, TRIED) - block.start:
            timeout = method.timeout and method.timeout * (1 if alone else block.size)
            try:
                if not ready:
                    call(hold, scenario, block)
                    ready = True
                trial = call(_try_replicate, method.name, position, alone, timeout=timeout)
            except sandbox.Lost as lost:
                trial, ready = Trial(failure=str(lost)), False
                if not alone:
                    alone = True
                    continue
            # R may have crashed, and must start before the clock does.
            ready &= trial.succeeded or not timeout
            yield trial
            position += 1


def _try_replicate(name: str, position: int, alone: bool) -> Trial:
    drawn, one = held(), slice(position, position + 1)
    method = drawn.scenario.methods[name]
    try:
        if alone:
            request = drawn.request(name, range(1), reraise=True).take(one)
            outcome = apply_method(method, drawn.batch.take(one), request)
        else:
            outcome = drawn.fit(name, range(one.start, one.stop), reraise=True)
    except InputError as error:
        return Trial(failure=str(error).removeprefix(f"{method.place}: "))
    except FAULTS as error:
        return Trial(failure=with_traceback(error))
    estimates = np.array([outcome.numbers[each][:, 0] for each in ("estimate", "se", "lower", "upper")])
    rows = dict(zip(outcome.estimands, (~np.isnan(estimates)).any(axis=0).tolist(), strict=True))
    rows.pop("", None)
    succeeded = not outcome.failed.all()
    return Trial(rows, succeeded=succeeded, failure="" if succeeded else outcome.texts[outcome.message[0, 0]])
