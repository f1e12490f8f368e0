"""Running a study: plan it, compute what its folder lacks, and summarise."""

import errno
import os
import re
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from simstudy.errors import InputError, RunError
from simstudy.store.folder import REPLICATES, Reader
from simstudy.store.manifest import Manifest, ScenarioRecord, write_manifest
from simstudy.store.spans import Spans, without
from simstudy.store.stock import Stock, Want, settle, take_stock
from simstudy.store.writer import PENDING, add_piece, claim
from simstudy.study.build import StudyLike, make_plan
from simstudy.study.plan import Plan
from simstudy.study.schema import Precision
from simstudy.workflows import precision
from simstudy.workflows.engine import Engine, fits_in, open_engine
from simstudy.workflows.exact import write_exact
from simstudy.workflows.finish import finish
from simstudy.workflows.missing import missing_units
from simstudy.workflows.preflight import preflight
from simstudy.workflows.prepare import prepare, remember
from simstudy.workflows.progress import Display
from simstudy.workflows.provenance import command_for, make_manifest, study_digest
from simstudy.workflows.publish import check_folder, rearrange
from simstudy.workflows.results import Results
from simstudy.workflows.shards import Shard, check_shard, share
from simstudy.workflows.work import Unit

_WORTH_KEEPING = 20.0  # seconds of work, in a new folder whose study then proves wrong


def run(
    study: StudyLike,
    out: str | os.PathLike[str] | None = None,
    *,
    replicates: int | None = None,
    jobs: int | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    report: bool = True,
    formats: Sequence[str] = (),
    scheduler: str | None = None,
    shard: Shard | None = None,
    progress: bool = True,
) -> Results:
    """Run a study, given as a path, a mapping or a Study, and return its results.

    Only what the folder `out` lacks is computed. It defaults to results/NAME for a file; for a study
    written in Python, to a folder under results/ that is named after its content. `settings` replace
    factors or constants. `formats` are figure formats besides PNG. `scheduler` is the address of a dask
    scheduler. With `shard=(3, 20)` the third of twenty parts is computed, for `merge` to join.
    """
    display = Display(progress)
    planned = partial(make_plan, study, replicates=replicates, seed=seed, settings=settings)
    plan = planned()
    precision.check_targets(plan)
    check_shard(plan, shard)
    folder = _default_folder(plan, shard) if out is None else Path(out)
    previous = check_folder(folder, shard)
    if plan.seed_was_drawn and previous and previous.seed is not None:
        plan = planned(default_seed=previous.seed)
    with open_engine(jobs, scheduler, display) as engine:
        plan = prepare(plan, folder)
        manifest = make_manifest(plan, _most(plan), folder, command_for(plan, replicates, settings or {}))
        with _claimed(folder) as previous:
            _Run(plan, folder, replace(manifest, shard=shard), engine).complete(previous)
            if shard:
                display.say(
                    f"Shard {shard[0]} of {shard[1]} is in {folder}. Join them all with simstudy merge."
                )
                return Results(folder)
            return finish(folder, report=report, formats=formats)


def _most(plan: Plan) -> int:
    rule = plan.study.replicates
    return rule.max if isinstance(rule, Precision) else rule


def _default_folder(plan: Plan, shard: Shard | None) -> Path:
    name = plan.name
    if plan.source.file is None:
        words = re.findall("[a-z0-9]+", plan.study.title.lower())[:4] or [name]
        name = "-".join([*words, study_digest(plan)[:8]])
    return Path("results", f"{name}-shard-{shard[0]}-of-{shard[1]}" if shard else name)


@contextmanager
def _claimed(folder: Path) -> Iterator[Manifest | None]:
    """Claim the folder, and say what became of the work if the run stops. A wrong study leaves nothing."""
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    was_empty = bool(created) or not any(folder.iterdir())
    start, advice = time.monotonic(), f"The work done so far is kept in {folder}."
    undo = False
    try:
        with claim(folder) as previous:
            try:
                yield previous
            except RunError as error:
                raise RunError(f"{error}\n{advice}") from None
            except InputError:
                undo = was_empty and previous is None and time.monotonic() - start < _WORTH_KEEPING
                raise
    except KeyboardInterrupt as interruption:
        interruption.add_note(f"{advice} Run the same command again to go on.")
        raise
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise RunError(
            f"{error.filename or folder}: cannot be written: {error.strerror}.\n"
            f"{advice} Make room, and run the same command again to go on."
        ) from None
    finally:
        if undo:
            _remove(folder, created)


def _remove(folder: Path, created: Sequence[Path]) -> None:
    """Empty a folder that was empty, and remove the folders that were made for it."""
    for path in folder.iterdir():
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
    with suppress(OSError):  # another run has since put its own folder there
        for path in created:
            path.rmdir()


@dataclass
class _Run:
    """One run in a folder that it has claimed."""

    plan: Plan
    folder: Path
    manifest: Manifest
    engine: Engine

    def complete(self, previous: Manifest | None) -> None:
        plan, folder, say = self.plan, self.folder, self.engine.display.say
        stock, rule = take_stock(folder), plan.study.replicates
        first = min(precision.FIRST_LOOK, rule.max) if isinstance(rule, Precision) else rule
        records = [replace(record, replicates=first) for record in self.manifest.scenarios]
        units = self._missing(records, stock)
        preflight(list({unit.scenario.number: unit.scenario for unit in units}.values()))
        if plan.seed_was_drawn:
            say(f"The study has no seed, so this folder's is used: {plan.study.seed}.")
        for path in stock.damaged:
            say(f"{path} is damaged. It is set aside, and its replicates are computed again.")
        # Finished results stay as they are until their successors are whole.
        directory = PENDING if previous and previous.complete else REPLICATES
        if directory == REPLICATES:
            stock = rearrange(folder, self.manifest, stock, self._wanted(self.manifest.scenarios))
        remember(plan, folder)
        computed = 0

        def compute(units: list[Unit]) -> None:
            nonlocal computed
            computed += fits_in(units)
            self.engine.compute(units, lambda piece: stock.add(add_piece(folder, piece, directory)))

        if isinstance(rule, Precision):
            compute(units)
            records = self._until_precise(rule, records, stock, compute)
            self._say_reused(records, computed)
        else:
            self._say_reused(records, fits_in(units))
            compute(units)
        manifest = replace(self.manifest, scenarios=tuple(records), complete=True)
        if manifest == previous and not computed:  # the summary and the report still hold
            stock = settle(folder, stock, self._wanted(records))
        else:
            stock = rearrange(folder, manifest, stock, self._wanted(records))
        if manifest.shard is None or manifest.shard[0] == 1:
            write_exact(plan, folder)
        write_manifest(folder, manifest)
        self._say_lost(stock)

    def _spans(self, record: ScenarioRecord) -> Spans:
        scenario, whole = (
            self.plan.scenarios[record.number - 1],
            isinstance(self.plan.study.replicates, Precision),
        )
        return share(scenario, record.replicates, self.manifest.shard, whole)

    def _wanted(self, records: Sequence[ScenarioRecord]) -> dict[str, Want]:
        wants = [(record, Want(record.number, self._spans(record))) for record in records]
        return {key: want for record, want in wants for key in record.keys.values()}

    def _missing(self, records: Sequence[ScenarioRecord], stock: Stock, start: int = 0) -> list[Unit]:
        return [
            unit
            for record in records
            for unit in missing_units(
                self.plan.scenarios[record.number - 1],
                record.keys,
                without(self._spans(record), [range(start)]),
                stock,
            )
        ]

    def _until_precise(
        self,
        rule: Precision,
        records: list[ScenarioRecord],
        stock: Stock,
        compute: Callable[[list[Unit]], None],
    ) -> list[ScenarioRecord]:
        found = {record.number: record for record in records}
        going = [record for record in records if self._spans(record)]
        reader = Reader()
        while going:
            units: list[Unit] = []
            looked_at, going = going, []
            for record in looked_at:
                spans = self._spans(record)
                cells = (
                    rows for key in record.keys.values() for rows in stock.read(key, spans, reader).values()
                )
                count, unmet = precision.look(rule, cells, record.replicates, self.plan.study.level)
                found[record.number] = replace(record, replicates=count, unmet=unmet)
                if count > record.replicates:
                    going.append(found[record.number])
                    units += self._missing(going[-1:], stock, record.replicates)
            compute(units)
        for record in found.values():
            if record.unmet:
                scenario = self.plan.scenarios[record.number - 1]
                why = (
                    f"stopped at the maximum of {rule.max:,} replicates, short of the precision asked for"
                    if record.replicates == rule.max
                    else "has no method that gives"
                )
                self.engine.display.say(
                    f"Scenario {record.number}{scenario.where()} {why} {', '.join(record.unmet)}."
                )
        return list(found.values())

    def _say_reused(self, records: Sequence[ScenarioRecord], new: int) -> None:
        total = sum(len(span) for want in self._wanted(records).values() for span in want.spans)
        if new < total:
            rest = f"{new:,} are new" if new else "nothing needs fitting"
            self.engine.display.say(f"Reused {total - new:,} of {total:,} fits from {self.folder}; {rest}.")

    def _say_lost(self, stock: Stock) -> None:
        held = [
            each for path in stock.pieces if path.parent.name == REPLICATES for each in stock.pieces[path]
        ]
        if lost := sum(len(stored.segment.lost) for stored in held):
            self.engine.display.say(
                f"Fits lost to a crash or a timeout: {lost:,}. "
                "They count as errors, and the next run tries them again."
            )
