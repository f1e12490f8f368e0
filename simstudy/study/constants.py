"""Constants that are solved for in each scenario, such as the intercept that gives a prevalence."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

from simstudy.errors import InputError
from simstudy.expressions import Call, Expression, names, walk
from simstudy.expressions.evaluate import is_reduction
from simstudy.plan.expressions import check_expression, to_expression
from simstudy.plan.mechanism import Process, SolvedConstant, draws_in
from simstudy.plan.source import Source
from simstudy.study import grid, schema
from simstudy.study.plan import Scenario
from simstudy.study.process import column_keys

_OF_A_POPULATION = ("mean", "sd", "var", "median", "quantile", "cor", "auc", "calibration_slope")


def read_solved(
    study: schema.Study,
    process: Process,
    known: Collection[str] | None,
    values: Mapping[str, Any],
    source: Source,
) -> dict[str, SolvedConstant]:
    """Those of the scenario with these `values`, each after the others that it depends on if that can be."""
    sought = grid.solved_constants(study)
    moving = {name: grid.derived_from(study, [name]) for name in sought}
    found = {}
    for name, stated in sought.items():
        place = source.place("constants", name)
        statistic = _statistic(stated, known, source.place("constants", name, "solve"))
        target = to_expression(stated.target, source.place("constants", name, "target"))
        check_expression(target, values.keys() - grid.derived_from(study, sought))
        wanted = grid.number_of(target, values, "the target")
        low, high = stated.between
        if not low < high:
            raise InputError(
                f"{source.place('constants', name, 'between')}: give two numbers, the smaller first"
            )
        _refuse_changed_design(study, process, moving[name], place)
        read = process.ancestors(
            [*names(statistic), *(process.function.takes(values) if process.function else ())]
        )
        if read.isdisjoint(moving[name]):
            raise InputError(f"{statistic.place}: {statistic.text} does not depend on {name}")
        others = tuple(other for other in sought if other != name and read & moving[other])
        found[name] = SolvedConstant(statistic, wanted, (low, high), stated.rows, others, place)
    return dict(sorted(found.items(), key=lambda item: len(item[1].depends_on)))


def _statistic(stated: schema.SolvedConstant, known: Collection[str] | None, place: str) -> Expression:
    statistic = to_expression(stated.solve, place)
    check_expression(statistic, known)
    for call in (node for node in walk(statistic.root) if isinstance(node, Call) and is_reduction(node)):
        if call.function not in _OF_A_POPULATION or "per" in dict(call.keywords):
            raise InputError(
                f"{place}: this is worked out on a very large sample, in which this {call.function}() would "
                f"not be that of one data set. Use, without per: {', '.join(_OF_A_POPULATION)}"
            )
    return statistic


def _refuse_changed_design(
    study: schema.Study, process: Process, moving: Collection[str], place: str
) -> None:
    """The scenarios, their sizes and the draws under `fixed` are settled before anything is solved."""
    drawn = process.ancestors(name for name, each in process.fixed.items() if draws_in(each))
    exclude = None if study.exclude is None else to_expression(study.exclude, place)
    for name in moving:
        if name not in study.constants or name == "n" or name in names(exclude):
            raise InputError(
                f"{place}: this is solved for, so n, the factors and exclude cannot depend on it"
            )
        if name in drawn:
            raise InputError(
                f"{place}: this is solved for, so draw the columns that use it under data, not fixed"
            )


def with_solutions(
    scenario: Scenario,
    values_with: Callable[[Mapping[str, float]], Mapping[str, Any]],
    found: Mapping[str, tuple[float, float]],
) -> Scenario:
    """The scenario as if these values had been typed. Each comes with its Monte Carlo SE."""
    values = {**scenario.values, **values_with({name: value for name, (value, _) in found.items()})}
    values |= {"n": scenario.rows} if scenario.rows else {}
    solved = {name: replace(each, mcse=found[name][1]) for name, each in scenario.solved.items()}
    return replace(
        scenario, values=values, keys=column_keys(scenario.process, values, scenario.factors), solved=solved
    )
