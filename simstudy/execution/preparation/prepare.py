"""What has to be found out before a plan can be run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from simstudy.errors import InputError, unknown
from simstudy.execution import sandbox
from simstudy.execution.preparation.answers import Answers, add_answers
from simstudy.execution.preparation.constants import solve_constants
from simstudy.execution.preparation.probe import TRIED, Trial, try_data, try_method
from simstudy.expressions import Expression, Literal
from simstudy.keys import key
from simstudy.methods.protocol import Method
from simstudy.plan.mechanism import Estimand, SimulatedTruth
from simstudy.plan.source import Problems
from simstudy.study.constants import with_solutions
from simstudy.study.grid import constants_of, values_with
from simstudy.study.measures import check_measures, rows_of
from simstudy.study.plan import Plan, Scenario
from simstudy.usercode import UserFunction
from simstudy.usercode.inputs import guard


@dataclass(frozen=True)
class Prepared(Plan):
    """A plan that is ready to run, with the answers that went into it, by content key."""

    answers: dict[str, Any] = field(default_factory=dict, repr=False)


def prepare(plan: Plan, folder: Path | None = None) -> Plan:
    """The plan with a number for each solved constant and simulated truth, and each function's estimands.

    The digest of a user's function comes to cover the files that it read. Answers found in `folder` are
    reused. Nothing is written: `remember` does that.
    """
    first = plan.scenarios[0]
    simulates = any(isinstance(each.truth, SimulatedTruth) for each in first.estimands.values())
    if isinstance(plan, Prepared) or not (simulates or first.solved or first.runs_user_code):
        return plan
    answers = Answers(plan, folder)
    with sandbox.session():
        scenarios = tuple(_with_constants(plan, each, answers) for each in plan.scenarios)
        scenarios = _with_trials(scenarios, answers) if first.runs_user_code else scenarios
        scenarios = tuple(_with_truths(each, answers.truth) for each in scenarios)
    # Only now is it known what the users' functions return.
    problems, place = Problems(), partial(plan.source.place, "measures")
    check_measures(
        plan.study.measures,
        place,
        [each.values for each in scenarios],
        rows_of(scenarios),
        plan.study.methods,
        problems,
    )
    problems.raise_any()
    return Prepared(**{**vars(plan), "scenarios": scenarios}, answers=answers.used)


def remember(plan: Plan, folder: Path) -> None:
    """Keep what `prepare` found, so that the next run need not compute it."""
    if isinstance(plan, Prepared):
        guard(each for scenario in plan.scenarios for each in scenario.files_read(scenario.methods))
        add_answers(folder, plan.answers)


def _with_constants(plan: Plan, scenario: Scenario, answers: Answers) -> Scenario:
    if not scenario.solved:
        return scenario
    searched = scenario
    if function := scenario.process.function:  # the answer depends on the files that it reads too
        made = answers.trial((scenario.seed, scenario.keys[""]), [function], partial(try_data, scenario))
        searched = replace(scenario, process=replace(scenario.process, function=_having_read(function, made)))
    values = partial(values_with, {**constants_of(plan.study), **scenario.factors})
    return with_solutions(scenario, values, solve_constants(searched, values, answers.constant))


def _with_truths(
    scenario: Scenario, find: Callable[[Scenario, str, SimulatedTruth], tuple[float, float]]
) -> Scenario:
    estimands = dict(scenario.estimands)
    for name, each in scenario.estimands.items():
        if isinstance(each.truth, SimulatedTruth):
            value, mcse = find(scenario, name, each.truth)
            estimands[name] = Estimand(
                Expression(Literal(value), repr(value), each.truth.place), each.h0, mcse
            )
    return replace(scenario, estimands=estimands)


def _with_trials(scenarios: tuple[Scenario, ...], answers: Answers) -> tuple[Scenario, ...]:
    """The scenarios as trying the users' code shows them to be."""
    blind = [_with_truths(each, lambda *_: (0.0, 0.0)) for each in scenarios]
    process = scenarios[0].process
    if function := process.function:
        made = [answers.trial((s.seed, s.keys[""]), [function], partial(try_data, s)) for s in blind]
        if all(each.identical for each in made):
            raise InputError(
                f"{function.place}: {function.label} makes identical data in every replicate. Give it a "
                "parameter named rng and draw from that, without setting a seed"
            )
        process = replace(process, function=_having_read(function, _merged(made)))
    tried: dict[str, list[Trial]] = {}
    for name, method in scenarios[0].methods.items():
        if functions := method.procedure.functions:
            tried[name] = [
                answers.trial(
                    s.fingerprint(name),
                    [*s.functions([]), *functions],
                    partial(try_method, s, s.methods[name]),
                )
                for s in blind
            ]
            _refuse_faults(method, tried[name], scenarios[0])
    overall, ready = {name: _merged(trials) for name, trials in tried.items()}, []
    for position, scenario in enumerate(scenarios):
        here = {name: trials[position] for name, trials in tried.items()}
        methods = {name: _as_tried(each, here, overall) for name, each in scenario.methods.items()}
        keys = {**scenario.keys, "": key(scenario.keys[""], process.function)} if function else scenario.keys
        ready.append(replace(scenario, process=process, keys=keys, methods=methods))
    return tuple(ready)


def _refuse_faults(method: Method, trials: list[Trial], first: Scenario) -> None:
    if not any(each.succeeded for each in trials):
        raise InputError(
            f"{method.place}: this method failed on the first {TRIED} replicates of every scenario. "
            f"On replicate 1{first.where()}:\n{trials[0].failure}"
        )
    for name, estimated in (row for each in trials for row in each.rows.items()):
        if estimated and name not in (known := [*first.estimands, *first.outcomes]):
            raise InputError(
                f"{method.place}: the function returned an {unknown('estimand', name, known)}\n"
                f"{method.place}: a name that is not under estimands or outcomes may have a p_value only"
            )


def _merged(trials: list[Trial]) -> Trial:
    return Trial(
        {name: full for each in trials for name, full in each.rows.items()},
        {path: digest for each in trials for path, digest in each.files.items()},
    )


def _having_read(function: UserFunction, overall: Trial) -> UserFunction:
    """Files count for all scenarios alike, because code that caches a file reads it only in the first."""
    files = sorted((Path(path).name, digest) for path, digest in overall.files.items())
    read = {**overall.files, **function.files}
    return replace(function, digest=key(function.digest, files), files=read) if files else function


def _as_tried(method: Method, here: Mapping[str, Trial], overall: Mapping[str, Trial]) -> Method:
    method = replace(method, fallback=method.fallback and _as_tried(method.fallback, here, overall))
    if (name := method.name) not in here:
        return method
    given = (here if here[name].succeeded else overall)[name].rows
    estimands = dict.fromkeys([*(each for each in method.estimands if each in given), *given])
    procedure = method.procedure.with_functions(lambda function: _having_read(function, overall[name]))
    return replace(method, procedure=procedure.with_estimands(list(estimands)))
