"""The values that a study's theory gives its measures."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simstudy.arrays import Array
from simstudy.errors import InputError, at, unknown
from simstudy.expressions import Expression, Scope, evaluate, names
from simstudy.measures.questions import Questions
from simstudy.plan.expressions import check_expression, to_expression
from simstudy.plan.source import Problems, Source
from simstudy.study import schema
from simstudy.study.grid import declared, scope_of
from simstudy.study.plan import Scenario, estimands_by_method


@dataclass(frozen=True)
class Statement:
    """A measure's value for some `series`, each a method and an estimand."""

    measure: str
    expression: Expression
    series: tuple[tuple[str, str], ...]

    def value(self, scope: Scope) -> Array:
        """One number for each set of factor values in the scope. NaN means that theory is silent there."""
        value = evaluate(self.expression.root, scope)
        if value.rank or value.is_text:
            raise InputError(f"must be one number, but is {'text' if value.is_text else 'a vector'}")
        numbers: Array = value.array[:, 0]
        return numbers


def read_theory(
    study: schema.Study, scenarios: Sequence[Scenario], source: Source, problems: Problems
) -> list[Statement]:
    rows = estimands_by_method(scenarios) if study.theory else {}
    every = [(method, estimand) for method, estimands in rows.items() for estimand in estimands]
    choices = {
        "measure": [*Questions(study.level, study.outcomes).names, *study.measures],
        "method": list(rows),
        "estimand": list(dict.fromkeys(e for _, e in every)),
    }
    statements = []
    for position, entry in enumerate(study.theory):
        wrong = [kind for kind, known in choices.items() if getattr(entry, kind) not in (None, *known)]
        for kind in wrong:
            message = unknown(kind, getattr(entry, kind), choices[kind])
            problems.add(source.place("theory", position, kind), message)
        series = tuple((m, e) for m, e in every if entry.method in (None, m) and entry.estimand in (None, e))
        if not series and not wrong and entry.estimand:
            message = f"{entry.method} does not estimate {entry.estimand}"
            problems.add(source.place("theory", position, "estimand"), message)
        with problems.noting():
            expression = _expression(entry, study, source.place("theory", position, "value"))
            statements.append(Statement(entry.measure, expression, series))
    return statements


def _expression(entry: schema.Theory, study: schema.Study, place: str) -> Expression:
    expression = to_expression(entry.value, place)
    for name in names(expression):
        if name in study.data or name in study.fixed:
            raise InputError(f'{place}: "{name}" is a column. Theory may use only factors and constants')
    check_expression(expression, [*declared(study), "n"])
    return expression


def check_theory(
    study: schema.Study, scenarios: Sequence[Scenario], source: Source, problems: Problems
) -> None:
    """Note every fault of the theory, including those that show only at some scenario's values."""
    statements = read_theory(study, scenarios, source, problems)
    scopes = [scope_of(scenario.values) for scenario in scenarios] if statements else []
    for statement in statements:
        place, used = statement.expression.place, names(statement.expression)
        with problems.noting():
            values = []
            for scenario, scope in zip(scenarios, scopes, strict=True):
                with at(place, scenario.where(used)):
                    values.append(statement.value(scope))
            if values and np.isnan(values).all() and "NA" not in used:
                raise InputError(f"{place}: is NaN (not a number) in every scenario")
