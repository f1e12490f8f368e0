"""Checking a results folder against a fresh computation of some of its replicates."""

import os
import random
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from simstudy.draw.seeds import block_size
from simstudy.errors import InputError, UnforeseenNames
from simstudy.execution.engine import open_engine
from simstudy.execution.progress import Display
from simstudy.execution.tasks import Unit
from simstudy.measures.rows import Rows
from simstudy.outcome import STATUSES
from simstudy.store.folder import REPLICATES, Folder
from simstudy.store.inventory import Inventory
from simstudy.store.manifest import DamagedError, Manifest, read_manifest
from simstudy.store.reader import Reader, pieces_in
from simstudy.store.rows import decode
from simstudy.store.writer import is_intact
from simstudy.study.build import StudyLike
from simstudy.study.plan import Plan
from simstudy.workflows.folders.agreement import COMPARED, TOLERANCE, gaps
from simstudy.workflows.folders.audit import table_faults
from simstudy.workflows.folders.recorded_plan import changes, recorded_plan

_SLOW_REPLICATES = 20  # in a block, for a method that takes them one at a time
_SHOWN = 10


@dataclass(frozen=True, repr=False)
class Verdict:
    """Whether a results folder is what its study gives. It is true if so, and `print` shows why.

    `faults` is empty if all matches. `largest` is the largest relative difference in the sample.
    """

    replicates: int
    scenarios: int
    largest: float
    faults: list[str]
    changes: list[str]

    def __bool__(self) -> bool:
        return not self.faults

    def __repr__(self) -> str:
        lines = []
        if self.replicates:
            lines.append(
                f"Recomputed {self.replicates:,} replicates from {self.scenarios:,} of the scenarios."
            )
        if self:
            closeness = (
                f"to {self.largest:.0e} (the limit is {TOLERANCE:.0e})" if self.largest else "bit for bit"
            )
            lines.append(f"They match {closeness}. The files are intact, and the summary follows from them.")
        else:
            lines.append("\n  ".join(["The results do not match:", *self.faults[:_SHOWN]]))
            if len(self.faults) > _SHOWN:
                lines.append(f"  ... and {len(self.faults) - _SHOWN:,} more")
        if self.changes:
            lines.append("\n  ".join(["Since the run:", *self.changes]))
        elif self:
            lines.append("The versions and the code are those of the run.")
        else:
            lines.append(
                "No change is seen in the versions, the code, or the files that it is known to read."
            )
        return "\n".join(lines)


def verify(
    folder: str | os.PathLike[str],
    *,
    sample: int = 30,
    study: StudyLike | None = None,
    jobs: int | None = None,
    progress: bool = True,
) -> Verdict:
    """Check the files' checksums, the tables against the replicates, and `sample` random blocks of them.

    The blocks are drawn and fitted again from the manifest, which runs any code that the study names.
    `study` is as for `replay`. The verdict is true if everything matches to 1e-8, relatively.
    """
    path = Path(folder)
    manifest = read_manifest(path)
    if not manifest.complete:
        raise InputError(f"{path}: this run is not finished. Run the study again first")
    with open_engine(jobs, None, Display(progress)) as engine:
        plan = recorded_plan(path, manifest, study)

        def failed(faults: list[str]) -> Verdict:
            return Verdict(0, 0, 0.0, faults, changes(path, manifest, plan))

        pieces = pieces_in(path / REPLICATES)
        if altered := [f"{piece} is damaged, or was altered" for piece in pieces if not is_intact(piece)]:
            return failed(altered)
        try:
            faults = list(table_faults(Folder(path, manifest), TOLERANCE))
        except DamagedError as error:
            return failed([str(error)])
        inventory, units = Inventory.of(pieces), _sample(plan, manifest, sample)
        fresh: list[bytes] = []
        try:
            engine.compute(units, fresh.append)
        except UnforeseenNames as found:
            return failed([f"nothing is stored for {found.listed}"])

    reader, largest = Reader(), 0.0
    for key, cells in decode(fresh, ("replicate", *COMPARED)).items():
        own = [unit for unit in units if key in unit.keys.values()]
        spans = [range(unit.start, unit.stop) for unit in own]
        stored = inventory.read(key, spans, reader, COMPARED)
        lost = [replicate + 1 for span in inventory.missing(key, spans) for replicate in span]
        for cell, rows in cells.items():
            place = f"scenario {own[0].scenario.number}, {cell[0]}, {cell[1]}"
            if cell not in stored:
                faults.append(f"{place}: nothing is stored for this estimand")
                continue
            kept = ~np.isin(rows["replicate"], lost)
            gap, fault = _compare(stored[cell].take(kept), rows.take(kept))
            largest = max(largest, gap)
            faults += [f"{place}, {fault}"] if fault else []
    scenarios = len({unit.scenario.number for unit in units})
    return Verdict(
        sum(unit.size for unit in units), scenarios, largest, faults, changes(path, manifest, plan)
    )


def _sample(plan: Plan, manifest: Manifest, count: int) -> list[Unit]:
    """Blocks at random, from as many scenarios as can be. No seed, so that nobody knows them beforehand."""
    chance, units = random.Random(), {}
    records = chance.sample(manifest.scenarios, len(manifest.scenarios))
    for turn in range(count):
        record = records[turn % len(records)]
        scenario, replicate = plan.scenarios[record.number - 1], chance.randrange(record.replicates)
        whole = Unit(scenario, record.keys, 0, record.replicates)
        start, stop = whole.edge_before(replicate), whole.edge_after(replicate)
        if min(whole.grains.values()) == 1 < block_size(scenario):
            start -= start % _SLOW_REPLICATES
            stop = min(start + _SLOW_REPLICATES, whole.stop)
        unit = Unit(scenario, record.keys, start, stop)
        units[record.number, unit.start] = unit
    return [units[place] for place in sorted(units)]


def _compare(stored: Rows, fresh: Rows) -> tuple[float, str]:
    """The largest gap, and an account of the first replicate that differs, if any."""
    apart = {name: gaps(stored[name].astype(float), fresh[name].astype(float)) for name in COMPARED}
    worst = np.max(list(apart.values()), axis=0)
    if not len(wrong := np.flatnonzero(worst > TOLERANCE)):
        return float(worst.max(initial=0)), ""
    first = wrong[0]
    name = next(name for name in ("status", *COMPARED) if apart[name][first] > TOLERANCE)
    was, now = (
        STATUSES[rows[name][first]] if name == "status" else rows[name][first] for rows in (stored, fresh)
    )
    return float(worst.max()), (
        f"replicate {fresh['replicate'][first]}: {name} is {was} in the folder, but {now} now "
        f"({len(wrong):,} of {len(worst):,} differ)"
    )
