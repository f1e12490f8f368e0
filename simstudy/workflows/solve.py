"""The value of a factor at which a measure reaches a target, for each setting of the other factors."""

import math
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from simstudy.errors import InputError, unknown
from simstudy.execution.engine import open_engine
from simstudy.execution.preparation.preflight import can_draw, preflight
from simstudy.execution.progress import Display
from simstudy.measures.planning import Planned, planned
from simstudy.measures.rows import Cell
from simstudy.measures.stopping import StoppingRule
from simstudy.measures.summary import Questions
from simstudy.numerics.crossing import Crossing, Measurement, NoisyCurve, find_crossing
from simstudy.plan.description import Aims
from simstudy.plan.mechanism import draws_in
from simstudy.plan.source import Key
from simstudy.report.hypotheses import ask_for_h0
from simstudy.store.tables import as_cell
from simstudy.store.writer import inspect
from simstudy.study.build import StudyLike, make_plan, open_study
from simstudy.study.descriptions import descriptions
from simstudy.study.grid import declared
from simstudy.study.mistakes import refuse_nothing_random
from simstudy.study.plan import Plan, Scenario, estimands_by_method
from simstudy.study.schema import Estimand, Solve
from simstudy.study.stopping import stopping_rule
from simstudy.workflows.folders.holding import hold_folder
from simstudy.workflows.folders.publish import default_folder
from simstudy.workflows.folders.reuse import Withdrawn
from simstudy.workflows.folders.search_replicates import SearchReplicates

_CONFIRMING = 4  # times the replicates, for the last evaluation
_STEPS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 20)  # as where n must divide into equal groups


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
                rows = list(_Search(plan, wanted, rule, kept_replicates).solutions())
        if not rows:
            lacking = f"{source.place('solve')}: no method gives {wanted.estimand or wanted.measure}"
            if wanted.measure == "rejection" and plan.study.estimands:
                name, truth = next(iter(plan.study.estimands.items()))
                truth = truth.truth if isinstance(truth, Estimand) else truth
                lacking += f". {ask_for_h0(name, truth, descriptions(plan).values())}"
            raise InputError(lacking)
    kept = (
        f"Computed {kept_replicates.computed:,} fits, which are kept in"
        if kept_replicates.computed
        else "Reused every fit from"
    )
    display.say(f"{kept} {folder}.")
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
            advice = ". Power is the measure rejection" * (kind == "measure" and name.lower() == "power")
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


@dataclass
class _Search:
    plan: Plan
    goal: Solve
    rule: StoppingRule
    kept_replicates: SearchReplicates

    def __post_init__(self) -> None:
        self.plan_at: Callable[[float], Plan] = cache(self._plan_at)
        self.levels = [each.values[self.goal.factor] for each in self.plan.scenarios]

    def _plan_at(self, x: float) -> Plan:
        """The study with the factor at x. Nothing is excluded, so that scenarios keep their places."""
        source = self.plan.source
        source = replace(source, document={**source.document, "exclude": None})
        settings = {self.goal.factor: int(x) if x == int(x) else x}
        return make_plan(source, seed=self.plan.study.seed, settings=settings)

    def _allows(self, place: int, x: float) -> bool:
        try:
            return can_draw(self.plan_at(x).scenarios[place])
        except InputError:
            return False

    def solutions(self) -> Iterator[dict[str, Any]]:
        goal, origin = self.goal, self.levels[0]
        for place, scenario in enumerate(self.plan_at(origin).scenarios):
            allows = cache(partial(self._allows, place))
            step = self._step(scenario, origin, allows)
            nudge = step or 1e-4 * (abs(origin) or 1)
            near = next((x for x in (origin + nudge, origin - nudge) if allows(x)), origin)
            neighbour = self.plan_at(near).scenarios[place]
            # Those that do not move with the one sought, as `n: 2 * per_group` would.
            others = {
                name: value
                for name, value in scenario.factors.items()
                if name != goal.factor and neighbour.factors[name] == value
            }
            if not any(others.items() <= each.factors.items() for each in self.plan.scenarios):
                continue  # the study excludes it
            _refuse_redrawn_design(scenario, neighbour, goal.factor)
            for method, estimand in self._series(self._prepared(scenario, origin)):
                found = self._solved(
                    place, (method, estimand), partial(NoisyCurve, allows=allows, origin=origin, step=step)
                )
                if found is None:
                    continue
                crossing, lacking = found
                yield {
                    **{name: as_cell(value) for name, value in others.items()},
                    "method": method,
                    "estimand": estimand,
                    "measure": goal.measure,
                    "target": goal.target,
                    "factor": goal.factor,
                    "solution": crossing.x,
                    "mcse": crossing.mcse,
                    "lower": crossing.interval[0],
                    "upper": crossing.interval[1],
                    "rounded_up": origin + step * np.ceil((crossing.x - origin) / step) if step else math.nan,
                    "unanalysed": lacking,
                    "note": crossing.note,
                    "caveat": self._caveat(scenario, method, estimand, crossing.x),
                }

    def _caveat(self, scenario: Scenario, method: str, estimand: str, x: float) -> str:
        if self.goal.measure not in ("rejection", "coverage", "width") or math.isnan(x):
            return ""
        rows = int(x) if self.goal.factor == "n" else scenario.rows
        return scenario.methods[method].describe(Aims(rows=rows)).caveats.get(estimand, "")

    def _step(self, scenario: Scenario, origin: float, allows: Callable[[float], bool]) -> int:
        """0 if the factor may be fractional; otherwise the least whole step that the study can take."""
        if origin != int(origin) or allows(origin + 0.0137) or allows(origin - 0.0137):
            return 0
        for side, step in product((1, -1), (*_STEPS, abs(int(origin)) or 1)):
            if allows(origin + side * step):
                return step
        preflight([scenario], self.plan)  # which names the fault, if no value at all can be drawn
        raise InputError(
            f"{self.plan.source.place('solve', 'factor')}: the study cannot be drawn with any other "
            f"{self.goal.factor} than {origin:g}. Name the factor that sets it, with --factor"
        )

    def _prepared(self, scenario: Scenario, x: float) -> Scenario:
        return self.kept_replicates.prepared(replace(self.plan_at(x), scenarios=(scenario,))).scenarios[0]

    def _series(self, scenario: Scenario) -> list[tuple[str, str]]:
        own = self.rule.questions.own.get(self.goal.measure)
        return [
            (name, estimand)
            for name, method in scenario.methods.items()
            for estimand in ([""] if own and not own.is_per_estimand else method.estimands)
            if self.goal.method in (None, name) and self.goal.estimand in (None, estimand)
        ]

    def _solved(
        self, place: int, cell: Cell, curve_of: Callable[..., NoisyCurve]
    ) -> tuple[Crossing, float] | None:
        """The crossing, and the share of replicates there that lack the measure, if any gives it."""
        goal, seen = self.goal, dict[tuple[bool, float], Planned]()

        def point(confirming: bool, x: float) -> Measurement:
            if (confirming, x) not in seen:
                seen[confirming, x] = self._measured(place, cell, confirming, x)
            return Measurement(x, seen[confirming, x].value - goal.target, seen[confirming, x].mcse)

        curve = curve_of(partial(point, False), partial(point, True))
        start, stop = curve.inside(goal.between or [min(self.levels), max(self.levels)])
        if not (goal.method or goal.estimand or curve.at(start) or curve.at(stop)):
            return None  # as for the width of a test
        crossing = find_crossing(curve, start, stop, widen=not goal.between)
        for (confirming, x), found in seen.items():
            if confirming and not found.holds:
                note = (
                    f"where {goal.factor} = {x:g}, {100 * found.lacking:.2g}% of replicates are left out of "
                    f"{goal.measure}, as failed or not finite. Solve for a rate, such as "
                    "mean(upper - lower < 1) under measures, or give the method a fallback"
                )
                return Crossing(math.nan, math.nan, note), found.lacking
            if confirming:
                return crossing, found.lacking
        return crossing, math.nan

    def _measured(self, place: int, cell: Cell, confirming: bool, x: float) -> Planned:
        scenario, questions = self._prepared(self.plan_at(x).scenarios[place], x), self.rule.questions
        simulate = partial(self.kept_replicates.replicates, scenario, cell[0], questions.columns)
        count = self.rule.fewest
        while self.rule.targets and (more := self.rule.look(simulate(range(count))).replicates) > count:
            count = more
        span = range(count, count * (1 + _CONFIRMING)) if confirming else range(count)
        return planned(simulate(span), cell, self.goal.measure, questions)


def _refuse_redrawn_design(scenario: Scenario, neighbour: Scenario, factor: str) -> None:
    """Each value would get one design of its own, so the curve would jump about by more than its error."""
    for name, expression in scenario.process.fixed.items():
        if draws_in(expression) and scenario.keys[name] != neighbour.keys[name]:
            raise InputError(
                f"{expression.place}: each {factor} would get a random design of its own, and the answer "
                f"would hang on those few. Draw {name} under data to average over designs, or lay it out "
                "with rep or seq"
            )
