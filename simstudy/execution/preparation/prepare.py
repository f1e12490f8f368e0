"""What has to be found out before a plan can be run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from simstudy.errors import InputError, UnforeseenNames
from simstudy.execution import sandbox
from simstudy.execution.preparation.answers import Answers, add_answers, names_key, read_answers
from simstudy.execution.preparation.constants import solve_constants
from simstudy.execution.preparation.names import check_names, late_names, widened, with_returned
from simstudy.execution.preparation.probe import TRIED, Trial, try_data, try_method
from simstudy.expressions import Expression, Literal
from simstudy.keys import key
from simstudy.methods.protocol import Method
from simstudy.plan.mechanism import Estimand, SimulatedTruth
from simstudy.plan.source import Problems
from simstudy.study.constants import with_solutions
from simstudy.study.content_keys import content_keys
from simstudy.study.grid import constants_of, values_with
from simstudy.study.measures import check_measures, rows_of
from simstudy.study.plan import Plan, Scenario
from simstudy.usercode import UserFunction
from simstudy.usercode.function import unload
from simstudy.usercode.inputs import guard
from simstudy.usercode.loaded import Seen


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
        scenarios = _with_trials(scenarios) if first.runs_user_code else scenarios
        scenarios = tuple(_with_truths(each, answers.truth) for each in scenarios)
    for name in (name for name, method in first.methods.items() if method.procedure.open_ended):
        stated = plan.study.methods[name].returns or []
        scenarios = tuple(widened(each, name, [*stated, *answers.names(each, name)]) for each in scenarios)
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


def with_names(plan: Plan, found: UnforeseenNames) -> Plan:
    """The plan with rows for the names that its functions have turned out to return."""
    scenarios = []
    for scenario in plan.scenarios:
        for method, work in content_keys(scenario).items():
            scenario = with_returned(scenario, method, found.names.get(work, {}))
        scenarios.append(scenario)
    return replace(plan, scenarios=tuple(scenarios))


def remember(plan: Plan, folder: Path) -> None:
    """Keep what `prepare` found, so that the next run need not compute it."""
    if isinstance(plan, Prepared):
        guard(each for scenario in plan.scenarios for each in scenario.files_read(scenario.methods))
        kept, names = read_answers(folder), {}
        for scenario in plan.scenarios:
            for name in (name for name, method in scenario.methods.items() if method.procedure.open_ended):
                entry, late = names_key(scenario, name), late_names(scenario, name)
                if late or entry in kept:
                    names[entry] = late
        add_answers(folder, plan.answers | names)


def _with_constants(plan: Plan, scenario: Scenario, answers: Answers) -> Scenario:
    if not scenario.solved:
        return scenario
    values = partial(values_with, {**constants_of(plan.study), **scenario.factors})
    return with_solutions(scenario, values, solve_constants(scenario, values, answers.constant))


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


def _with_trials(scenarios: tuple[Scenario, ...]) -> tuple[Scenario, ...]:
    """The scenarios as trying the users' code shows them to be."""
    sandbox.call(unload)  # or a file that the code had cached would not be seen to be read
    blind = [_with_truths(each, lambda *_: (0.0, 0.0)) for each in scenarios]
    process = scenarios[0].process
    if function := process.function:
        made = [try_data(each) for each in {each.keys[""]: each for each in blind}.values()]
        if all(each.identical for each in made):
            advice = function.seeding_advice
            raise InputError(
                f"{function.place}: {function.label} makes identical data in every replicate. {advice}"
            )
        process = replace(process, function=_having_read(function, _merged(made)))
    tried: dict[str, list[Trial]] = {}
    for name, method in scenarios[0].methods.items():
        if method.procedure.functions:
            tried[name] = try_method(blind, name)
            _refuse_faults(method, tried[name], scenarios[0])
    overall, ready = {name: _merged(trials) for name, trials in tried.items()}, []
    shared: dict[str, dict[str, Method]] = {}  # or each scenario would send, hash and try its own copies
    for position, scenario in enumerate(scenarios):
        here = {name: trials[position] for name, trials in tried.items()}
        like = repr([*map(id, scenario.methods.values()), *((t.succeeded, *t.rows) for t in here.values())])
        if like not in shared:
            shared[like] = {name: _as_tried(each, here, overall) for name, each in scenario.methods.items()}
        keys = {**scenario.keys, "": key(scenario.keys[""], process.function)} if function else scenario.keys
        ready.append(replace(scenario, process=process, keys=keys, methods=shared[like]))
    return tuple(ready)


def _refuse_faults(method: Method, trials: list[Trial], first: Scenario) -> None:
    if not any(each.succeeded for each in trials):
        raise InputError(
            f"{method.place}: this method failed on the first {TRIED} replicates of every scenario. "
            f"On replicate 1{first.where()}:\n{trials[0].failure}"
        )
    check_names(method, _merged(trials).rows, first)


def _merged(trials: list[Trial]) -> Trial:
    merged = Trial()
    for each in trials:
        merged.add(each)
    return merged


def _having_read(function: UserFunction, overall: Trial) -> UserFunction:
    """Files count for all scenarios alike, because code that caches a file reads it only in the first."""
    seen = overall.seen.get(function.code.key, Seen())
    read = sorted((Path(path).name, digest) for path, digest in seen.read.items())
    return replace(
        function,
        digest=key(function.digest, read) if read else function.digest,
        files={**seen.files, **function.files},
        libraries=seen.libraries or function.libraries,
    )


def _as_tried(method: Method, here: Mapping[str, Trial], overall: Mapping[str, Trial]) -> Method:
    method = replace(method, fallback=method.fallback and _as_tried(method.fallback, here, overall))
    if (name := method.name) not in here:
        return method
    given = (here if here[name].succeeded else overall)[name].rows
    estimands = dict.fromkeys([*(each for each in method.estimands if each in given), *given])
    procedure = method.procedure.with_functions(lambda function: _having_read(function, overall[name]))
    return replace(method, procedure=procedure.with_estimands(list(estimands)))
