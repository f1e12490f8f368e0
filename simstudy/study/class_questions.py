"""Checking the questions that a study asks a class."""

from simstudy.errors import unknown
from simstudy.plan.source import Problems, Source
from simstudy.study.grid import sought
from simstudy.study.schema import Study


def check_class_questions(study: Study, source: Source, problems: Problems) -> None:
    settable = [name for name in (*study.factors, *study.constants) if name not in sought(study)]
    tests = [name for method in study.methods.values() for name in method.tests]
    for position, question in enumerate(study.questions):
        faults = {
            ("set", name): unknown("factor", name, settable) for name in question.set if name not in settable
        }
        if question.estimand not in (None, *(rows := [*study.estimands, *study.outcomes, *tests])):
            faults[("estimand", "")] = unknown("estimand", str(question.estimand), rows)
        if question.correct not in (None, *question.choices):
            faults[("correct", "")] = unknown("choice", str(question.correct), map(str, question.choices))
        if len({len(column) for column in question.data.values()}) > 1:
            faults[("data", "")] = "the columns differ in length"
        for key, message in faults.items():
            problems.add(source.place("questions", position, *filter(None, key)), message)
