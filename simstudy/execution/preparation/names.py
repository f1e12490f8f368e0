"""Rows for the names that a function returns only now and then, which its trial may not have shown."""

import re
from collections.abc import Collection
from dataclasses import replace

from simstudy.errors import InputError, Names, unknown
from simstudy.methods.protocol import Method
from simstudy.study.plan import Scenario

# What people call the fields of a result.
_FIELDS = {
    "estimate": "estimate|est",
    "se": "se|sem|stderr|std.?error",
    "df": "df",
    "lower": "(ci.?|conf.)?(low|lower|lo)|lwr|lcl",
    "upper": "(ci.?|conf.)?(high|upper|hi)|upr|ucl",
    "p_value": "p|p.?val|p.?value",
}


def check_names(method: Method, names: Names, scenario: Scenario) -> None:
    for name, estimated in names.items():
        if estimated and name not in (known := [*scenario.estimands, *scenario.outcomes]):
            if any(map(_field, set(names) - set(known))):
                raise InputError(f"{method.place}: {_nested(method, names, known)}")
            raise InputError(
                f"{method.place}: the function returned an {unknown('estimand', name, known)}\n"
                f"{method.place}: a name that is not under estimands or outcomes may have a p_value only"
            )


def _field(name: str) -> str | None:
    return next((field for field, words in _FIELDS.items() if re.fullmatch(words, name.lower())), None)


def _nested(method: Method, names: Names, known: list[str]) -> str:
    """For a function that returned an estimate and its se side by side."""
    fields = {field: name for name in names if name not in known and (field := _field(name))}
    returned = [name for name in names if name in known] or known
    estimand = returned[0] if len(returned) == 1 else "ESTIMAND"
    wanted = dict.fromkeys(
        ["estimate", *fields, *(["df"] if fields.keys() & {"se", "lower"} == {"se"} else [])]
    )
    if any(function.is_r for function in method.procedure.functions):
        line = f"list({estimand} = list({', '.join(f'{field} = ...' for field in wanted)}))"
    else:
        inner = ", ".join(f'"{field}": ...' for field in wanted)
        line = f'{{"{estimand}": {{{inner}}}}}'
    remark = ". With df, the se gives an interval and a test" if "df" in wanted.keys() - fields.keys() else ""
    strays = " and ".join(fields.values())
    return f"the function must return {strays} inside an estimand's entry, as in {line}{remark}"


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
