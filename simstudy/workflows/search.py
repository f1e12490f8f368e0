"""The search behind `solve`: the study is simulated at one value of the factor after another."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np

from simstudy.errors import InputError
from simstudy.execution.preparation.preflight import can_draw, preflight
from simstudy.measures.planning import Planned, planned
from simstudy.measures.rows import Cell
from simstudy.measures.stopping import StoppingRule
from simstudy.numerics.crossing import Crossing, Measurement, NoisyCurve, find_crossing
from simstudy.plan.description import Aims
from simstudy.plan.mechanism import draws_in
from simstudy.store.tables import as_cell
from simstudy.study.build import make_plan
from simstudy.study.plan import Plan, Scenario
from simstudy.study.schema import Solve
from simstudy.workflows.folders.search_replicates import SearchReplicates

_CONFIRMING = 4  # times the replicates, for the last evaluation
_FRACTION = 0.0137  # no small multiple of it is whole, so a count that is derived from the factor shows it
_STEPS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 20)  # as where n must divide into equal groups


@dataclass
class Search:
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
        if origin != int(origin) or allows(origin + _FRACTION) or allows(origin - _FRACTION):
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
