"""Bringing a results folder to hold just what a plan wants, by computing what it lacks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from simstudy.errors import UnforeseenNames
from simstudy.exact.write import write_exact
from simstudy.execution.engine import fits_in
from simstudy.execution.preparation.preflight import preflight_work
from simstudy.execution.preparation.prepare import remember
from simstudy.execution.tasks import Unit
from simstudy.store.folder import PENDING, REPLICATES
from simstudy.store.inventory import Want, strike, take_inventory
from simstudy.store.manifest import Manifest, ScenarioRecord, write_manifest
from simstudy.store.reader import Reader
from simstudy.store.settle import settle
from simstudy.store.spans import Spans, within, without
from simstudy.store.writer import add_piece
from simstudy.study.plan import Plan
from simstudy.study.stopping import stopping_rule
from simstudy.workflows.folders.publish import rearrange
from simstudy.workflows.folders.reuse import Reuse
from simstudy.workflows.folders.shards import share


class Filling:
    """One run in a folder that it has claimed, and whose manifest was `previous`.

    `manifest` has the most replicates that each scenario may get.
    """

    def __init__(
        self, plan: Plan, manifest: Manifest, folder: Path, previous: Manifest | None, reuse: Reuse
    ) -> None:
        self.plan, self.manifest, self.folder, self.previous = plan, manifest, folder, previous
        self.reuse, self.say = reuse, reuse.engine.display.say
        self.rule = stopping_rule(plan)
        self.inventory = take_inventory(folder)
        # Finished results stay as they are until their successors are whole.
        self.directory = PENDING if previous and previous.complete else REPLICATES
        self.computed = 0

    def fill(self, fresh: bool) -> None:
        wanted = [(self.plan.scenarios[each.number - 1], each.keys) for each in self.manifest.scenarios]
        if fresh:
            self.reuse.start_afresh(self.inventory, [key for _, keys in wanted for key in keys.values()])
        self.reuse.admit(self.inventory, wanted)
        records = [replace(record, replicates=self.rule.fewest) for record in self.manifest.scenarios]
        units = [unit for record in records for unit in self._missing(record)]
        preflight_work(units, self.plan)
        self._begin()
        if self.manifest.shard:
            self.reuse.sample_for_merge(wanted)
        if self.rule.targets:
            self._compute(units)
            records = self._until_precise(records)
            self._say_unmet(records)
            self._say_reused(records, self.computed)
        else:
            self._say_reused(records, fits_in(units))
            self._compute(units)
        self._publish(records)

    def _begin(self) -> None:
        if self.plan.seed_was_drawn:
            self.say(f"The study has no seed, so one was drawn for this folder: {self.plan.study.seed}.")
        for path in self.inventory.damaged:
            self.say(f"{path} is damaged. It is set aside, and its replicates are computed again.")
        if self.directory == REPLICATES:
            wanted = self._wanted(self.manifest.scenarios)
            self.inventory = rearrange(
                self.folder, self.manifest, self.inventory, wanted, self.previous, self.say
            )
        elif self.previous and self.previous.drawn_seed != self.manifest.drawn_seed:
            # At once, or an interruption would strand the work that is done with it.
            write_manifest(self.folder, replace(self.previous, drawn_seed=self.manifest.drawn_seed))
        remember(self.plan, self.folder)

    def _compute(self, units: Sequence[Unit]) -> None:
        self.computed += fits_in(units)
        try:
            self.reuse.compute(
                units, lambda piece: self.inventory.add(add_piece(self.folder, piece, self.directory))
            )
        except UnforeseenNames as found:
            strike(self.folder, self.inventory, found.names)
            raise

    def _publish(self, records: Sequence[ScenarioRecord]) -> None:
        manifest, wanted = (
            replace(self.manifest, scenarios=tuple(records), complete=True),
            self._wanted(records),
        )
        if manifest == self.previous and not self.computed:  # the summary and the report still hold
            inventory = settle(self.folder, self.inventory, wanted)
        else:
            inventory = rearrange(self.folder, manifest, self.inventory, wanted, self.previous, self.say)
        if manifest.shard is None or manifest.shard[0] == 1:
            write_exact(self.plan, self.folder)
        write_manifest(self.folder, manifest)
        if lost := sum(
            len(span) for key, want in wanted.items() for span in inventory.missing(key, want.spans)
        ):
            self.say(
                f"Fits lost to a crash, a timeout or lack of room: {lost:,}. The next run tries them again."
            )

    def _spans(self, record: ScenarioRecord) -> Spans:
        scenario = self.plan.scenarios[record.number - 1]
        return share(scenario, record.replicates, self.manifest.shard, bool(self.rule.targets))

    def _wanted(self, records: Sequence[ScenarioRecord]) -> dict[str, Want]:
        wants = [(record, Want(record.number, self._spans(record))) for record in records]
        return {key: want for record, want in wants for key in record.keys.values()}

    def _missing(self, record: ScenarioRecord, first: int = 0) -> Iterator[Unit]:
        """The work from replicate `first` on. Methods that lack the same replicates share their drawing."""
        spans = without(self._spans(record), [range(first)])
        missing = {name: self.inventory.missing(key, spans) for name, key in record.keys.items()}
        edges = {edge for each in missing.values() for span in each for edge in (span.start, span.stop)}
        for start, stop in pairwise(sorted(edges)):
            keys = {
                name: key for name, key in record.keys.items() if within(missing[name], range(start, stop))
            }
            if keys:
                yield Unit(self.plan.scenarios[record.number - 1], keys, start, stop)

    def _until_precise(self, records: list[ScenarioRecord]) -> list[ScenarioRecord]:
        found = {record.number: record for record in records}
        going, reader = [record for record in records if self._spans(record)], Reader()
        while going:
            units: list[Unit] = []
            looked_at, going = going, []
            for record in looked_at:
                keys, span, columns = (
                    record.keys.values(),
                    range(record.replicates),
                    self.rule.questions.columns,
                )
                held = self.inventory.replicates(keys, span, reader, columns, values=record.values)
                count, unmet = self.rule.look(held)
                found[record.number] = judged = replace(record, replicates=count, unmet=unmet)
                if count > record.replicates:
                    going.append(judged)
                    units += self._missing(judged, record.replicates)
            self._compute(units)
        return list(found.values())

    def _say_unmet(self, records: Sequence[ScenarioRecord]) -> None:
        for scenario, record in zip(self.plan.scenarios, records, strict=True):
            if record.unmet:
                why = "has no method that gives"
                if record.replicates == self.rule.most:
                    why = (
                        f"stopped at the maximum of {record.replicates:,} replicates, short of the target for"
                    )
                self.say(f"Scenario {record.number}{scenario.where()} {why} {', '.join(record.unmet)}.")

    def _say_reused(self, records: Sequence[ScenarioRecord], new: int) -> None:
        total = sum(len(span) for want in self._wanted(records).values() for span in want.spans)
        if new < total:
            rest = f"{new:,} are new" if new else "nothing needs fitting"
            self.say(f"Reused {total - new:,} of {total:,} fits from {self.folder}; {rest}.")
