"""The value of a factor at which a measure reaches a target, for each setting of the other factors."""

import math
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from simstudy.errors import InputError, unknown
from simstudy.execution.engine import open_engine
from simstudy.execution.progress import Display
from simstudy.measures.questions import Questions
from simstudy.plan.source import Key
from simstudy.report.hypotheses import ask_for_h0
from simstudy.store.claim import inspect
from simstudy.study.build import StudyLike, make_plan, open_study
from simstudy.study.descriptions import descriptions
from simstudy.study.grid import declared
from simstudy.study.mistakes import refuse_nothing_random
from simstudy.study.plan import Plan, estimands_by_method
from simstudy.study.schema import Estimand, Solve
from simstudy.study.stopping import stopping_rule
from simstudy.workflows.folders.destination import default_folder
from simstudy.workflows.folders.lock import hold_folder
from simstudy.workflows.folders.reuse import Withdrawn
from simstudy.workflows.folders.search_replicates import SearchReplicates
from simstudy.workflows.search import Search


def solve(
    study: StudyLike,
    *,
    folder: str | os.PathLike[str] | None = None,
    replicates: int | None = None,
    jobs: int | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    progress: bool = True,
    **goal: Any,
) -> pd.DataFrame:
    """Find where a measure reaches a target. `goal` has any of the keys of the study's `solve` section.

    There is a row for each setting of the other factors, method and estimand. `solution` is where the curve
    crosses the target, with its `mcse` and 95% Monte Carlo interval. For a factor that must be whole,
    `rounded_up` is the next value that it can take. `unanalysed` is the share of replicates there that could
    not give the measure; a rate counts them as trials without the event. Where there is no solution, `note`
    says why. `caveat` says why the method's intervals and power may not be those expected.

    The replicates are kept in `folder`, by default that of `run`, so a later search reuses them.
    """
    source, problems = open_study(study)
    problems.raise_any()
    stated = source.document.get("solve") or {}
    goal = {name: value for name, value in goal.items() if value is not None}
    if isinstance(stated, Mapping | Solve):
        stated = {**dict(stated), **goal}
        if "target" not in stated:
            raise InputError(
                f"{source.place('solve')}: give a target, as in solve: {{target: 0.8}} or --target 0.8"
            )
    options: dict[Key, str] = {("solve", name): f"--{name}" for name in goal}
    source = replace(source, document={**source.document, "solve": stated}, options=options)
    plan_with = partial(make_plan, source, replicates=replicates, seed=seed, settings=settings)
    plan = plan_with()
    refuse_nothing_random(plan)
    rule = stopping_rule(plan)
    wanted = _checked_goal(plan, rule.questions)
    display, folder = Display(progress), default_folder(plan) if folder is None else Path(folder)
    inspect(folder)
    with open_engine(jobs, None, display) as engine, hold_folder(folder) as previous:
        if plan.seed_was_drawn:
            plan = plan_with(default_seed=previous.drawn_seed if previous else None)
            display.say(f"The study has no seed, so one was drawn for this folder: {plan.study.seed}.")
        kept_replicates = SearchReplicates(plan, folder, previous, engine)
        rows = None
        while rows is None:
            with suppress(Withdrawn):
                rows = list(Search(plan, wanted, rule, kept_replicates).solutions())
        if not rows:
            lacking = f"{source.place('solve')}: no method gives {wanted.estimand or wanted.measure}"
            if wanted.measure == "rejection" and plan.study.estimands:
                name, truth = next(iter(plan.study.estimands.items()))
                truth = truth.truth if isinstance(truth, Estimand) else truth
                lacking += f". {ask_for_h0(name, truth, descriptions(plan).values())}"
            raise InputError(lacking)
    if kept_replicates.computed:
        display.say(f"Computed {kept_replicates.computed:,} fits, which are kept in {folder}.")
    else:
        display.say(f"Reused every fit from {folder}.")
    return pd.DataFrame(rows)


def _checked_goal(plan: Plan, questions: Questions) -> Solve:
    goal, place = plan.study.solve, partial(plan.source.place, "solve")
    assert goal
    tests = [name for rows in estimands_by_method(plan.scenarios).values() for name in rows]
    choices = {"factor": declared(plan.study), "measure": questions.names, "method": plan.study.methods}
    if not any(method.procedure.open_ended for method in plan.scenarios[0].methods.values()):
        choices["estimand"] = [*plan.study.estimands, *tests]
    for kind, known in choices.items():
        if (name := getattr(goal, kind)) is not None and name not in known:
            advice = (
                ". Power is the measure rejection" if kind == "measure" and name.lower() == "power" else ""
            )
            raise InputError(f"{place(kind)}: {unknown(kind, name, known)}{advice}")
    if any(type(each.values.get(goal.factor)) not in (int, float) for each in plan.scenarios):
        raise InputError(f"{place('factor')}: {goal.factor} must be a number in every scenario")
    is_rate = questions.is_rate(goal.measure)
    if not math.isfinite(goal.target) or (is_rate and not 0 < goal.target < 1):
        kind = "a proportion between 0 and 1" if is_rate else "a finite number"
        raise InputError(f"{place('target')}: for {goal.measure} this must be {kind}, but is {goal.target:g}")
    if goal.between and not goal.between[0] < goal.between[1]:
        raise InputError(f"{place('between')}: give two numbers, the smaller first")
    return goal
