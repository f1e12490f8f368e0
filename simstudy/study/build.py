"""From a study file, a mapping or a Study, to a plan."""

import os
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from simstudy.methods.protocol import Method
from simstudy.plan.source import Problems, Source
from simstudy.study import grid
from simstudy.study.class_questions import check_class_questions
from simstudy.study.constants import read_solved
from simstudy.study.covariates import with_repeats
from simstudy.study.estimands import read_estimands
from simstudy.study.held_out import count_test_rows
from simstudy.study.labels import check_labels
from simstudy.study.measures import check_outcomes_and_measures
from simstudy.study.methods import option_factors, read_methods
from simstudy.study.mistakes import check_group_draws, check_repeated_vectors, check_text_indices
from simstudy.study.overrides import overridden
from simstudy.study.plan import Plan, Scenario
from simstudy.study.process import (
    check_counts,
    check_shuffles,
    column_keys,
    count_rows,
    read_process,
    stated_counts,
)
from simstudy.study.reader import read_file
from simstudy.study.schema import Study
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
    if checked.seed is not None:
        seed = checked.seed
    else:
        seed = secrets.randbelow(10**9) if default_seed is None else default_seed
    grid.check_names(checked, source, problems)
    scenarios = _scenarios(checked, seed, source, problems)
    check_labels(checked, source, scenarios, problems)
    if scenarios and scenarios[0].methods.keys() == checked.methods.keys():
        check_outcomes_and_measures(checked, scenarios, source, problems)
    check_theory(checked, scenarios, source, problems)
    check_class_questions(checked, scenarios, source, problems)
    problems.raise_any()
    return Plan(checked.model_copy(update={"seed": seed}), source, tuple(scenarios), checked.seed is None)


def _scenarios(study: Study, seed: int, source: Source, problems: Problems) -> list[Scenario]:
    """Those that have no fault of their own."""
    before = len(problems.messages)
    stated, known = read_process(study, source, problems)
    faulty_data = len(problems.messages) > before
    estimands = read_estimands(study, known, source, problems)
    cells = []
    with problems.noting():
        cells = grid.scenario_values(study, source)
    check_group_draws(stated, [values for _, values in cells], problems)
    check_text_indices(stated, problems)
    check_repeated_vectors(stated, problems)
    counts = stated_counts(stated)

    setters = option_factors(study)
    if not cells and not setters:
        read_methods(study, {}, known, source, problems, stated)  # for their faults
    variants: dict[str, dict[str, Method]] = {}  # the methods are read once for each setting of their options
    scenarios, place_of_n = [], _place_of_n(study, source)
    for number, (factors, values) in enumerate(cells, 1):
        if (variant := repr([values.get(name) for name in setters])) not in variants:
            variants[variant] = read_methods(study, values, known, source, problems, stated)
        if "n" not in values and faulty_data:
            check_counts(stated, counts, values, problems)
            continue  # the column at fault may be the one to give n
        with problems.noting():
            process = with_repeats(stated, study.covariates, values, source)
            rows = count_rows(process, values, place_of_n)
            values = values if rows is None else {**values, "n": rows}
            check_counts(stated, counts, values, problems)
            check_shuffles(stated, values, problems)
            scenario = Scenario(
                number=number,
                id=grid.scenario_id(factors),
                factors=factors,
                values=values,
                rows=rows,
                seed=seed,
                process=process,
                keys=column_keys(process, values, factors),
                estimands=estimands,
                level=study.level,
                methods=variants[variant],
                outcomes=study.outcomes,
                test_rows=count_test_rows(study.test_data, process, values, source),
                solved=read_solved(study, process, known, values, source),
            )
            scenarios.append(scenario)
    return scenarios


def _place_of_n(study: Study, source: Source) -> str:
    if "n" in study.factors:
        return source.place("factors", "n")
    return source.place("constants", "n") if "n" in study.constants else source.place("factors")
