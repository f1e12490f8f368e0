"""Catching a misspelt level of a text factor, which would make a condition quietly never true."""

import difflib
from collections.abc import Sequence

from simstudy.errors import unknown
from simstudy.expressions import Call, Expression, Literal, Name, walk
from simstudy.plan.expressions import to_expression
from simstudy.plan.source import Problems, Source
from simstudy.study.plan import Scenario
from simstudy.study.schema import Study


def check_labels(study: Study, source: Source, scenarios: Sequence[Scenario], problems: Problems) -> None:
    """A level may have been left out on purpose, so only what looks like a slip is refused.

    That is a text close to a level that nothing names, or any text where no level is ever named.
    """
    if not scenarios:
        return
    compared: dict[str, dict[str, str]] = {}
    for expression in _expressions(study, source, scenarios[0]):
        for node in walk(expression.root):
            match node:
                case Call("==" | "!=", (Name(name), Literal(str(text))) | (Literal(str(text)), Name(name))):
                    compared.setdefault(name, {}).setdefault(text, expression.place)
    for name, texts in compared.items():
        given = [study.factors.get(name), *(entry.get(name) for entry in study.scenarios)]
        cells = (cell for each in given for cell in (each if isinstance(each, list) else [each]))
        levels = list(dict.fromkeys(cell for cell in cells if isinstance(cell, str)))
        unnamed = [level.casefold() for level in levels if level not in texts]
        for text, place in texts.items():
            slip = len(unnamed) == len(levels) or difflib.get_close_matches(text.casefold(), unnamed)
            if len(levels) > 1 and text not in levels and slip:
                problems.add(place, f"{name}: {unknown('level', text, levels)}")


def _expressions(study: Study, source: Source, scenario: Scenario) -> list[Expression]:
    return [
        *([] if study.exclude is None else [to_expression(study.exclude, source.place("exclude"))]),
        *scenario.process.fixed.values(),
        *scenario.process.data.values(),
        *(expression for each in scenario.estimands.values() for expression in each.expressions),
        *(expression for each in scenario.methods.values() for expression in each.expressions),
    ]
