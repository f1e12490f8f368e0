"""Checking the questions that a study asks a class."""

from collections.abc import Sequence

from simstudy.errors import unknown
from simstudy.plan.source import Problems, Source
from simstudy.study.grid import declared, derived_from, solved_constants
from simstudy.study.measures import rows_of
from simstudy.study.plan import Scenario
from simstudy.study.schema import Study


def is_number(item: object) -> bool:
    return isinstance(item, int | float) and not isinstance(item, bool) and abs(item) < 1e300


def settable_names(study: Study) -> list[str]:
    """The factors and constants, less those that are solved for, or worked out in one way from others."""
    derived = {each for name in declared(study) for each in derived_from(study, [name]) - {name}}
    factors = [name for name, item in study.factors.items() if name not in derived or isinstance(item, list)]
    return [
        *factors,
        *(name for name in study.constants if name not in derived | solved_constants(study).keys()),
    ]


def check_class_questions(
    study: Study, scenarios: Sequence[Scenario], source: Source, problems: Problems
) -> None:
    if not (scenarios and study.questions):
        return
    # The columns that a function makes are not known until it is called.
    columns = (
        [] if scenarios[0].process.function else [name for name in scenarios[0].keys if name != "file rows"]
    )
    settable = settable_names(study)
    rows = list(dict.fromkeys([*study.estimands, *study.outcomes, *rows_of(scenarios)]))
    for position, question in enumerate(study.questions):
        faults = {
            ("set", name): unknown("factor", name, settable) for name in question.set if name not in settable
        }
        faults |= {
            ("set", name): "must be one number, as the study's own values are"
            for name, value in question.set.items()
            if all(is_number(each.values.get(name)) for each in scenarios) and not is_number(value)
        }
        if columns:
            faults |= {
                ("data", name): unknown("column", name, columns)
                for name in question.data
                if name not in columns
            }
        if question.estimand not in (None, *rows):
            faults[("estimand", "")] = unknown("estimand", str(question.estimand), rows)
        if question.correct not in (None, *question.choices):
            faults[("correct", "")] = unknown("choice", str(question.correct), map(str, question.choices))
        if len({len(column) for column in question.data.values()}) > 1:
            faults[("data", "")] = "the columns differ in length"
        for key, message in faults.items():
            problems.add(source.place("questions", position, *filter(None, key)), message)
