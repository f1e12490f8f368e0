"""A look at a study before it is run: a pilot of some scenarios, and what the whole would cost."""

import math
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from simstudy.draw.frames import to_frame
from simstudy.draw.seeds import blocks
from simstudy.execution import sandbox
from simstudy.execution.block import DrawnBlock
from simstudy.execution.engine import workers_for
from simstudy.execution.in_memory import simulate
from simstudy.execution.preparation.preflight import preflight, spread
from simstudy.execution.preparation.prepare import prepare
from simstudy.execution.progress import disk_space, duration
from simstudy.execution.schedule import guessed_seconds
from simstudy.execution.tasks import Unit
from simstudy.measures.rows import Cell, Replicates, Rows
from simstudy.measures.stopping import StoppingRule
from simstudy.measures.summary import measure_cells
from simstudy.outcome import STATUSES, Status
from simstudy.report.terminal.frames import table_text
from simstudy.study.build import StudyLike, make_plan
from simstudy.study.plan import Plan, Scenario
from simstudy.study.stopping import stopping_rule

_TROUBLES = (*STATUSES, "fell back")
_PILOT_SCENARIOS = 24
_PILOT_SECONDS = 4.0
_PILOT_REPLICATES = 20_000
_PIECE_BYTES, _SEGMENT_BYTES = 2_300, 150  # headers and the index, whatever the number of rows


@dataclass(frozen=True, repr=False)
class Check:
    """What a pilot of a study found. `print` shows it.

    `data` is the first replicate of the first scenario. `troubles` counts each status but ok in the pilot.
    `pilot` has the replicates tried in each piloted scenario. `replicates`, `seconds` (on `jobs` cores, for
    drawing, fitting and summarising) and `size` (in bytes) are forecasts for the whole study.
    """

    plan: Plan
    data: pd.DataFrame
    pilot: Mapping[int, int]
    troubles: pd.DataFrame
    replicates: int
    seconds: float
    jobs: int
    size: float

    def __repr__(self) -> str:
        study, scenarios = self.plan.study, self.plan.scenarios
        labels = [
            {"scenario": each.number, **{k: str(each.values[k]) for k in (*each.factors, *each.solved)}}
            for each in scenarios
        ]
        lines = [
            f"{self.plan.source.file or 'The study'} is valid. Methods: {', '.join(study.methods)}.",
            f"\nScenarios: {len(scenarios):,}",
            table_text(pd.DataFrame(labels), 24),
            f"\nThe first data set of scenario 1{scenarios[0].where()}",
            table_text(self.data, 6),
            f"\nPilot: {sum(self.pilot.values()):,} replicates from {len(self.pilot)} of the scenarios",
        ]
        failed = self.troubles["status"].isin(_TROUBLES[Status.NOT_CONVERGED :])
        for title, chosen in (("Failures", failed), ("Boundary or infinite estimates", ~failed)):
            lines.append(
                f"{title}:\n{table_text(self.troubles[chosen], 24)}" if chosen.any() else f"{title}: none"
            )
        about = "" if isinstance(study.replicates, int) else "about "
        machine = "one core" if self.jobs == 1 else f"{self.jobs} cores"
        lines += [
            f"\nThe whole study: {about}{self.replicates:,} replicates",
            f"Expected time: about {duration(self.seconds)} on {machine}, plus start-up and the report",
            f"Expected disk: about {disk_space(self.size)}",
        ]
        return "\n".join(lines)


@dataclass(frozen=True)
class _Pilot:
    """What a scenario would need in full: `seconds` are on one core."""

    tried: int
    troubles: list[tuple[Any, ...]]
    replicates: int
    seconds: float
    summarising: float
    size: float


def check(
    study: StudyLike,
    *,
    replicates: int | None = None,
    jobs: int | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Check:
    """Validate a study and run a pilot of a few seconds. Nothing is written."""
    plan = make_plan(study, replicates=replicates, seed=seed, settings=settings)
    rule = stopping_rule(plan)
    with sandbox.session():
        plan = prepare(plan)
        preflight(plan.scenarios, plan)
        chosen = spread(plan.scenarios, _PILOT_SCENARIOS)
        pilots = {each.number: _pilot(each, rule, _PILOT_SECONDS / len(chosen)) for each in chosen}
    first = plan.scenarios[0]
    data = to_frame(DrawnBlock(first, next(blocks(first, 0, 1))).batch, 0)
    # The scenarios left out are taken to be like the others, allowing for their numbers of rows.
    share = len(plan.scenarios) / len(chosen)
    count = round(sum(each.replicates for each in pilots.values()) / len(chosen))
    whole, part = (
        sum(guessed_seconds(_unit(each, count)) for each in some) for some in (plan.scenarios, chosen)
    )
    fitting = sum(each.seconds for each in pilots.values()) * whole / part
    jobs = workers_for(fitting, jobs)
    columns = ["scenario", "method", "status", "count", "of", "first replicate", "message"]
    return Check(
        plan,
        data,
        {number: each.tried for number, each in pilots.items()},
        pd.DataFrame([row for each in pilots.values() for row in each.troubles], columns=columns),
        count * len(plan.scenarios),
        fitting / jobs + share * sum(each.summarising for each in pilots.values()),
        jobs,
        share * sum(each.size for each in pilots.values()),
    )


def _unit(scenario: Scenario, replicates: int) -> Unit:
    return Unit(scenario, {name: name for name in scenario.methods}, 0, replicates)


def _pilot(scenario: Scenario, rule: StoppingRule, seconds: float) -> _Pilot:
    most = rule.most
    if scenario.number == 1:  # what is done only once must not be multiplied up
        simulate(scenario, range(1))
    done = simulate(
        scenario,
        range(min(most, _PILOT_REPLICATES)),
        columns=(*rule.questions.columns, "message", "fallback"),
        seconds=seconds,
    )
    cells, tried, begun = done.cells, len(done.replicates), time.perf_counter()
    measure_cells(replicates := Replicates.of(cells, values=scenario.values), rule.questions)
    summarising = time.perf_counter() - begun
    most = math.ceil(min(max([rule.fewest, *rule.needed(replicates).values()]), most))
    overhead = _SEGMENT_BYTES * len(scenario.methods)
    size = overhead + max(done.size - _PIECE_BYTES - overhead, 30 * tried * len(cells)) * most / tried
    # Summarising a few replicates is all overhead, which does not grow with their number.
    growth = most / max(tried, min(most, _PILOT_REPLICATES))
    return _Pilot(
        tried, list(_troubles(scenario, cells)), most, done.seconds * most / tried, summarising * growth, size
    )


def _troubles(scenario: Scenario, cells: Mapping[Cell, Rows]) -> Iterator[tuple[Any, ...]]:
    for method in scenario.methods:
        own = [rows for (name, _), rows in cells.items() if name == method]
        statuses, messages, fallbacks = (
            np.array([rows[name] for rows in own]) for name in ("status", "message", "fallback")
        )
        # A failure counts even if a fallback then stood in for it.
        rescued = (fallbacks != "") & (statuses < Status.NOT_CONVERGED)
        statuses = np.where(rescued, len(STATUSES), statuses)
        worst = statuses.max(axis=0)
        for status in np.unique(worst[worst != Status.OK])[::-1]:
            (message, _), *_ = Counter(messages[statuses == status]).most_common(1)
            where = np.flatnonzero(worst == status)
            yield scenario.number, method, _TROUBLES[status], len(where), len(worst), where[0] + 1, message
