"""One replicate again: its data, and every method's fit."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from simstudy.arrays import pick
from simstudy.draw.frames import to_frame
from simstudy.draw.seeds import blocks
from simstudy.errors import InputError, unknown
from simstudy.execution import sandbox
from simstudy.execution.block import DrawnBlock
from simstudy.execution.sandboxed_block import SandboxedBlock
from simstudy.outcome import NUMBERS, STATUSES
from simstudy.store.manifest import Manifest, ScenarioRecord, read_manifest
from simstudy.study.build import StudyLike
from simstudy.study.plan import Scenario
from simstudy.workflows.folders.recorded import changes, recorded_plan
from simstudy.workflows.texts import table_text


@dataclass(frozen=True, repr=False)
class Replay:
    """`fits` has a row for each method and estimand. `changes` says what is not as it was in the run."""

    scenario: int
    replicate: int
    data: pd.DataFrame
    fits: pd.DataFrame
    factors: dict[str, object]
    changes: list[str]

    def __repr__(self) -> str:
        factors = "".join(f", {name} = {value}" for name, value in self.factors.items())
        lines = [f"Replicate {self.replicate} of scenario {self.scenario}{factors}"]
        if len(self.fits):
            lines.append(table_text(self.fits.drop(columns=["n_parameters"])))
        if self.changes:
            lines.append(f"This may differ from the run: {'; '.join(self.changes)}.")
        return "\n".join(lines)


def replay(
    folder: str | os.PathLike[str],
    scenario: int | str,
    replicate: int,
    *,
    methods: Sequence[str] | None = None,
    study: StudyLike | None = None,
    reraise: bool = True,
) -> Replay:
    """Draw one replicate of a results folder again, and fit it. Scenarios and replicates count from 1.

    `scenario` may be a scenario_id. With `reraise`, the fits are made in this process, and an exception of
    a user's function is raised, for a debugger to catch; `methods=[]` gives the data alone. `study` is
    needed if its functions were given from Python, or if it names files and has moved.
    """
    path = Path(folder)
    manifest = read_manifest(path)
    record = _find_scenario(manifest, scenario, path)
    if not 1 <= replicate <= record.replicates:
        raise InputError(
            f"{path}: scenario {record.number} has replicates 1 to {record.replicates}, and no {replicate}"
        )
    for name in methods or ():
        if name not in manifest.methods:
            raise InputError(f"{path}: {unknown('method', name, manifest.methods)}")
    with sandbox.session():
        plan = recorded_plan(path, manifest, study)
        chosen = plan.scenarios[record.number - 1]
        data, fits = _recompute(
            chosen, int(replicate), manifest.methods if methods is None else methods, reraise
        )
    return Replay(record.number, int(replicate), data, fits, dict(chosen.factors), changes(manifest, plan))


def _find_scenario(manifest: Manifest, wanted: int | str, path: Path) -> ScenarioRecord:
    for record in manifest.scenarios:
        if str(wanted) in (str(record.number), record.id):
            return record
    raise InputError(
        f"{path}: there is no scenario {wanted}. Give a number from 1 to {len(manifest.scenarios)}, "
        "or a scenario_id from summary.csv"
    )


def _recompute(
    scenario: Scenario, replicate: int, methods: Sequence[str], reraise: bool
) -> tuple[pd.DataFrame, pd.DataFrame]:
    block = next(blocks(scenario, replicate - 1, replicate))
    position = replicate - 1 - block.start
    drawn = DrawnBlock(scenario, block, reraise)
    guarded = not reraise and (
        scenario.runs_user_code or any(each.has_timeout for each in scenario.methods.values())
    )
    fit = SandboxedBlock(scenario, block).fit if guarded else partial(drawn.fit, reraise=reraise)
    truths = {name: pick(values, np.array([position]))[0] for name, values in drawn.truths.items()}
    rows = []
    for name in methods:
        outcome = fit(name, range(position, position + 1))
        for row, estimand in enumerate(outcome.estimands):
            numbers = (outcome.numbers[each][row, 0] for each in NUMBERS)
            status, message = STATUSES[outcome.status[row, 0]], outcome.texts[outcome.message[row, 0]]
            rows.append((name, estimand, truths.get(estimand, np.nan), *numbers, status, message))
    columns = ["method", "estimand", "truth", *NUMBERS, "status", "message"]
    return to_frame(drawn.batch, position), pd.DataFrame(rows, columns=columns)
