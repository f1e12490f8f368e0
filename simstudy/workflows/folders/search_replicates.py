"""Replicates that are no part of a folder's results, such as a search's. They are kept in unused/."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from simstudy.errors import UnforeseenNames
from simstudy.execution.engine import Engine, fits_in
from simstudy.execution.preparation.names import with_returned
from simstudy.execution.preparation.prepare import prepare, remember
from simstudy.execution.tasks import Unit
from simstudy.measures.rows import Replicates
from simstudy.store.folder import UNUSED
from simstudy.store.inventory import take_inventory
from simstudy.store.manifest import Manifest, write_manifest
from simstudy.store.reader import Reader
from simstudy.store.writer import add_piece
from simstudy.study.content_keys import content_keys
from simstudy.study.plan import Plan, Scenario
from simstudy.study.versions import versions
from simstudy.workflows.folders.paths import readable
from simstudy.workflows.folders.reuse import Reuse


class SearchReplicates:
    """Work for a plan in a folder that is claimed. Whatever the folder holds is reused, and runs reuse this.

    `computed` counts the new fits.
    """

    def __init__(self, plan: Plan, folder: Path, previous: Manifest | None, engine: Engine) -> None:
        self.folder, self.inventory = folder, take_inventory(folder)
        self.reuse = Reuse(folder, plan.source.folder, engine)
        self.computed = 0
        seed = plan.study.seed
        manifest = previous or Manifest(readable(plan.name), {}, seed, plan.study.level, (), (), versions())
        if (manifest := replace(manifest, drawn_seed=seed) if plan.seed_was_drawn else manifest) != previous:
            write_manifest(folder, manifest)

    def prepared(self, plan: Plan) -> Plan:
        remember(ready := prepare(plan, self.folder), self.folder)
        return ready

    def replicates(self, scenario: Scenario, method: str, columns: Sequence[str], span: range) -> Replicates:
        key = content_keys(scenario)[method]
        self.reuse.admit(self.inventory, [(scenario, {method: key})])
        units = [
            Unit(scenario, {method: key}, gap.start, gap.stop) for gap in self.inventory.missing(key, [span])
        ]
        self.computed += fits_in(units)
        try:
            self.reuse.compute(units, lambda piece: self.inventory.add(add_piece(self.folder, piece, UNUSED)))
        except UnforeseenNames as found:
            return self.replicates(with_returned(scenario, method, found.names[key]), method, columns, span)
        return self.inventory.replicates([key], span, Reader(), columns, values=scenario.values)
