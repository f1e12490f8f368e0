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
from simstudy.errors import InputError, UnforeseenNames, unknown
from simstudy.execution import sandbox
from simstudy.execution.block import DrawnBlock
from simstudy.execution.preparation.names import with_returned
from simstudy.execution.sandboxed_block import SandboxedBlock
from simstudy.outcome import NUMBERS, STATUSES
from simstudy.report.terminal.frames import table_text
from simstudy.store.manifest import Manifest, ScenarioRecord, read_manifest
from simstudy.study.build import StudyLike
from simstudy.study.plan import Scenario
from simstudy.usercode.function import unload
from simstudy.usercode.r.lines import r_lines
from simstudy.usercode.r.script import Call, first_call
from simstudy.workflows.folders.recorded_plan import changes, recorded_plan


@dataclass(frozen=True, repr=False)
class Replay:
    """One replicate, drawn and fitted again. `print` shows it.

    `fits` has a row for each method and estimand. `changes` says what is not as it was in the run.
    """

    scenario: int
    replicate: int
    data: pd.DataFrame
    fits: pd.DataFrame
    factors: dict[str, object]
    changes: list[str]
    _calls: dict[str, Call]

    def r_lines(self, csv: str | os.PathLike[str] = "data.csv") -> str:
        """R code that loads the data from this file and calls each method that is in R, as the run did."""
        parts = (
            [f"# {name}", *r_lines(call, self.data, os.fspath(csv))] for name, call in self._calls.items()
        )
        return "\n\n".join(map("\n".join, parts))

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
    unload()  # what the code read on import may have changed unseen
    with sandbox.session():
        plan = recorded_plan(path, manifest, study)
        chosen = plan.scenarios[record.number - 1]
        data, fits, calls = _recompute(
            chosen, int(replicate), manifest.methods if methods is None else methods, reraise
        )
    return Replay(
        record.number, int(replicate), data, fits, dict(chosen.factors), changes(path, manifest, plan), calls
    )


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
) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, Call]]:
    block = next(blocks(scenario, replicate - 1, replicate))
    position = replicate - 1 - block.start
    drawn = DrawnBlock(scenario, block, reraise)
    guarded = not reraise and (
        scenario.runs_user_code or any(each.has_timeout for each in scenario.methods.values())
    )
    fit = SandboxedBlock(scenario, block).fit if guarded else partial(drawn.fit, reraise=reraise)
    truths = {name: pick(values, np.array([position]))[0] for name, values in drawn.truths.items()}
    rows, calls = [], {}
    for name in methods:
        try:
            outcome = fit(name, one := range(position, position + 1))
        except UnforeseenNames as found:
            return _recompute(with_returned(scenario, name, found.names[name]), replicate, methods, reraise)
        in_r = any(function.is_r for function in scenario.methods[name].procedure.functions)
        if in_r and (call := first_call(partial(drawn.fit, name, one))):
            calls[name] = call
        for row, estimand in enumerate(outcome.estimands):
            numbers = (outcome.numbers[each][row, 0] for each in NUMBERS)
            status, message = STATUSES[outcome.status[row, 0]], outcome.texts[outcome.message[row, 0]]
            rows.append((name, estimand, truths.get(estimand, np.nan), *numbers, status, message))
    columns = ["method", "estimand", "truth", *NUMBERS, "status", "message"]
    return to_frame(drawn.batch, position), pd.DataFrame(rows, columns=columns), calls
