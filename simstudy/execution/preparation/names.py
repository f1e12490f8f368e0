"""Rows for the names that a function returns only now and then, which its trial may not have shown."""

from collections.abc import Collection
from dataclasses import replace

from simstudy.errors import InputError, Names, unknown
from simstudy.methods.protocol import Method
from simstudy.study.plan import Scenario


def check_names(method: Method, names: Names, scenario: Scenario) -> None:
    for name, estimated in names.items():
        if estimated and name not in (known := [*scenario.estimands, *scenario.outcomes]):
            raise InputError(
                f"{method.place}: the function returned an {unknown('estimand', name, known)}\n"
                f"{method.place}: a name that is not under estimands or outcomes may have a p_value only"
            )


def late_names(scenario: Scenario, method: str) -> list[str]:
    tried = scenario.as_tried.get(method, scenario.methods[method])
    return sorted(set(scenario.methods[method].estimands) - set(tried.estimands))


def widened(scenario: Scenario, method: str, names: Collection[str]) -> Scenario:
    """With rows for these names too, in an order that does not depend on when each was found."""
    if set(names) <= set(scenario.methods[method].estimands):
        return scenario
    tried = scenario.as_tried.get(method, scenario.methods[method])
    rows = dict.fromkeys([*tried.estimands, *sorted({*names, *late_names(scenario, method)})])
    ordered = list(
        dict.fromkeys([*(name for name in (*scenario.estimands, *scenario.outcomes) if name in rows), *rows])
    )
    wide = replace(tried, procedure=tried.procedure.with_estimands(ordered))
    return replace(
        scenario, methods={**scenario.methods, method: wide}, as_tried={**scenario.as_tried, method: tried}
    )


def with_returned(scenario: Scenario, method: str, names: Names) -> Scenario:
    check_names(scenario.methods[method], names, scenario)
    return widened(scenario, method, names)
