"""From a study file, a mapping or a Study, to a plan."""

import os
import secrets
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from simstudy.errors import InputError, unknown
from simstudy.methods.protocol import Method
from simstudy.plan.source import Problems, Source
from simstudy.study import grid
from simstudy.study.class_questions import check_class_questions
from simstudy.study.constants import read_solved
from simstudy.study.covariates import with_repeats
from simstudy.study.estimands import read_estimands
from simstudy.study.fresh_rows import count_test_rows
from simstudy.study.labels import check_labels
from simstudy.study.measures import check_questions
from simstudy.study.methods import option_factors, read_methods
from simstudy.study.plan import Plan, Scenario
from simstudy.study.process import column_keys, count_rows, read_process
from simstudy.study.reader import read_file
from simstudy.study.schema import Study
from simstudy.study.slips import check_group_draws, check_trials
from simstudy.study.theory import check_theory
from simstudy.study.validate import in_our_words, validate

StudyLike = str | os.PathLike[str] | Mapping[str, Any] | Study | Source


def open_study(study: StudyLike) -> tuple[Source, Problems]:
    if isinstance(study, Source):
        return study, Problems()
    if isinstance(study, Study):
        return Source({key: value for key, value in study if key in study.model_fields_set}), Problems()
    if isinstance(study, Mapping):
        return Source(study), Problems()
    source, problems = read_file(Path(study))
    return in_our_words(source, problems), problems


def make_plan(
    study: StudyLike,
    *,
    replicates: int | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    default_seed: int | None = None,
) -> Plan:
    """Check a study and lay out its scenarios. All its faults are raised as one InputError.

    `settings` replace factors or constants. `default_seed` serves where neither the call nor the study
    has a seed; failing that, one is drawn.
    """
    source, problems = open_study(study)
    source = overridden(source, {"replicates": replicates, "seed": seed}, settings or {})
    checked = validate(source, problems)
    drawn = checked.seed is None
    if checked.seed is not None:
        seed = checked.seed
    else:
        seed = secrets.randbelow(10**9) if default_seed is None else default_seed
    grid.check_names(checked, source, problems)
    before = len(problems.messages)
    process, known = read_process(checked, source, problems)
    faulty_data = len(problems.messages) > before
    check_trials(checked, process, source, problems)
    estimands = read_estimands(checked, known, source, problems)
    cells = []
    with problems.noting():
        cells = grid.scenario_values(checked, source)
    check_group_draws(process, [values for _, values in cells], problems)
    setters = option_factors(checked)
    if not cells and not setters:
        read_methods(checked, {}, known, source, problems)
    variants: dict[str, dict[str, Method]] = {}
    scenarios, unrepeated = [], process
    rows_place = source.place(
        *next(([s, "n"] for s in ("factors", "constants") if "n" in getattr(checked, s)), ["factors"])
    )
    for number, (factors, values) in enumerate(cells, 1):
        if (variant := repr([values.get(name) for name in setters])) not in variants:
            variants[variant] = read_methods(checked, values, known, source, problems)
        if "n" not in values and faulty_data:
            continue  # the column at fault may be the one to give n
        with problems.noting():
            process = with_repeats(unrepeated, checked.covariates, values, source)
            rows = count_rows(process, values, rows_place)
            values = values if rows is None else {**values, "n": rows}
            keys = column_keys(process, values, factors)
            identity = grid.scenario_id(factors)
            scenarios.append(
                Scenario(
                    number,
                    identity,
                    factors,
                    values,
                    rows,
                    seed,
                    process,
                    keys,
                    estimands,
                    checked.level,
                    variants[variant],
                    checked.outcomes,
                    test_rows=count_test_rows(checked.test_data, process, values, source),
                    solved=read_solved(checked, process, known, values, source),
                )
            )
    check_labels(checked, source, scenarios, problems)
    if scenarios and scenarios[0].methods.keys() == checked.methods.keys():
        check_questions(checked, scenarios, source, problems)
    check_theory(checked, scenarios, source, problems)
    check_class_questions(checked, scenarios, source, problems)
    problems.raise_any()
    return Plan(checked.model_copy(update={"seed": seed}), source, tuple(scenarios), drawn)


def overridden(source: Source, options: Mapping[str, Any], settings: Mapping[str, Any]) -> Source:
    document = {**source.document, **{key: value for key, value in options.items() if value is not None}}
    given = dict(source.options)
    given |= {(key,): f"--{key}" for key, value in options.items() if value is not None}
    for name, value in settings.items():
        sections = {
            key: part for key in ("factors", "constants") if isinstance(part := document.get(key), Mapping)
        }
        listed = document.get("scenarios")
        entries = (
            [entry for entry in listed if isinstance(entry, Mapping)] if isinstance(listed, list) else []
        )
        if owner := next((key for key, part in sections.items() if name in part), None):
            document[owner] = {**sections[owner], name: value}
            given[owner, name] = f"--set {name}"
        elif any(name in entry for entry in entries):
            changed = [{**entry, name: value} for entry in entries]
            document["scenarios"] = [entry for i, entry in enumerate(changed) if entry not in changed[:i]]
            given |= {("scenarios", i, name): f"--set {name}" for i in range(len(changed))}
        else:
            choices = [each for part in (*sections.values(), *entries) for each in part]
            raise InputError(f"--set {name}: {unknown('factor', name, dict.fromkeys(choices))}")
    return replace(source, document=document, options=given)
