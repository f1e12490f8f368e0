"""A scenario's exact measures: by enumeration, or else from stated theory."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from simstudy.arrays import Array
from simstudy.errors import InputError
from simstudy.exact.cases import find_cases
from simstudy.exact.enumeration import enumerate_cases
from simstudy.expressions import Scope
from simstudy.study.grid import scope_of
from simstudy.study.plan import Scenario
from simstudy.study.theory import Statement

Found = dict[tuple[str, str, str], Array]  # for a method, an estimand and a measure, (G,) values
Place = tuple[Scenario, dict[str, Array]]  # a scenario, perhaps with G values for one of its factors


def enumerated_at(places: Sequence[Place]) -> list[Found]:
    """All at once, so that scenarios and curves share their fits."""
    cases = [
        (position, method, case)
        for position, (scenario, sweep) in enumerate(places)
        for method, case in find_cases(scenario, sweep).items()
    ]
    found: list[Found] = [{} for _ in places]
    for (position, method, _), answers in zip(cases, enumerate_cases([c for *_, c in cases]), strict=True):
        found[position] |= {
            (method, *label): values for label, values in answers.items() if not np.isnan(values).all()
        }
    return found


def stated_by(theory: Sequence[Statement], scenario: Scenario, scope: Scope) -> Found:
    """A later statement replaces an earlier, wherever it has a value."""
    found: Found = {}
    for statement in theory:
        with suppress(InputError):  # between a factor's levels, as where the factor is an index
            values = statement.value(scope)
            for method, estimand in statement.series:
                if estimand in scenario.methods[method].estimands:
                    label = method, estimand, statement.measure
                    found[label] = np.where(np.isnan(values), found.get(label, np.nan), values)
    return found


def answers_of(
    scenario: Scenario, enumerated: Found, theory: Sequence[Statement]
) -> Iterator[tuple[str, str, str, float, str]]:
    """Each one's method, estimand, measure, value and source."""
    for label, values in enumerated.items():
        yield *label, values.item(), "enumeration"
    for label, values in stated_by(theory, scenario, scope_of(scenario.values)).items():
        if label not in enumerated and not np.isnan(values.item()):
            yield *label, values.item(), "theory"
