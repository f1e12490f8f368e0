"""The estimands, methods, factors and scenarios that a caller names, checked against a folder's contents."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

from simstudy.errors import InputError, unknown
from simstudy.report.contents import Contents
from simstudy.report.factors import Factor
from simstudy.report.words import settings

ScenarioChoice = int | str | Mapping[str, Any]
Scenarios = ScenarioChoice | Sequence[ScenarioChoice]
Names = str | Sequence[str]


def checked(kind: str, names: Names, known: Sequence[str]) -> list[str]:
    chosen = [names] if isinstance(names, str) else list(names)
    for name in chosen:
        if name not in known:
            raise InputError(unknown(kind, str(name), known))
    if not chosen:
        raise InputError(f"name at least one {kind}")
    return chosen


def measures(contents: Contents, names: Names) -> list[str]:
    return checked("measure", names, list(dict.fromkeys(measure for _, measure in contents.summary.rows)))


def estimand(contents: Contents, name: str | None, measure: str = "failure_rate") -> str:
    """By default the first that has the measure."""
    names = contents.subjects if name is None else checked("estimand", name, contents.estimands)
    return next((each for each in names if contents.has(each, measure)), names[0])


def methods(contents: Contents, names: Names | None, estimand: str, measure: str) -> list[int]:
    known, having = contents.methods, contents.methods_with(estimand, measure)
    wanted = map(known.index, known if names is None else checked("method", names, known))
    if not (found := [each for each in wanted if each in having]):
        which = "no method" if names is None else "none of these methods"
        raise InputError(f"{which} has {measure} for {estimand}")
    return found


def factor(contents: Contents, name: str | None) -> Factor | None:
    varied = {each.name: each for each in contents.factors}
    return None if name is None else varied[checked("varied factor", name, list(varied))[0]]


def scenarios(contents: Contents, choice: Scenarios) -> list[int]:
    records = contents.scenarios
    if isinstance(choice, Mapping):
        checked("factor", list(choice), contents.manifest.factors)
        hits = [all(each.factors.get(name) == value for name, value in choice.items()) for each in records]
    elif isinstance(choice, str | Integral | int):
        hits = [choice in (each.number, each.id) for each in records]
    else:
        return [scenario for each in choice for scenario in scenarios(contents, each)]
    if not any(hits):
        name = f"with {settings(choice)}" if isinstance(choice, Mapping) else choice
        raise InputError(f"there is no scenario {name}. They are numbered from 1 to {len(records)}")
    return [index for index, hit in enumerate(hits) if hit]
