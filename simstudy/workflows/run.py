"""Running a study: plan it, compute what its folder lacks, and summarise."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from simstudy.errors import UnforeseenNames
from simstudy.execution.engine import open_engine
from simstudy.execution.preparation.prepare import prepare, with_names
from simstudy.execution.progress import Display
from simstudy.report.write import figure_formats
from simstudy.store.manifest import read_manifest
from simstudy.study.build import StudyLike, make_plan
from simstudy.study.stopping import stopping_rule
from simstudy.workflows.folders.destination import check_folder, default_folder, drawn_seed, refuse_takeover
from simstudy.workflows.folders.fill import Filling
from simstudy.workflows.folders.finish import finish
from simstudy.workflows.folders.lock import hold_folder
from simstudy.workflows.folders.provenance import command_for, make_manifest
from simstudy.workflows.folders.reuse import Reuse, Withdrawn
from simstudy.workflows.folders.shards import Shard, check_shard
from simstudy.workflows.results import Results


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
    fresh: bool = False,
    progress: bool = True,
) -> Results:
    """Run a study, given as a path, a mapping or a Study, and return its results.

    Only what the folder `out` lacks is computed. It defaults to results/NAME for a file; for a study
    written in Python, to a folder under results/ that is named after its content. `settings` replace
    factors or constants. `formats` are figure formats besides PNG. `scheduler` is the address of a dask
    scheduler. With `shard=(3, 20)` the third of twenty parts is computed, for `merge` to join.
    With `fresh`, nothing that the folder holds is reused.
    """
    display, formats = Display(progress), figure_formats(formats)
    planned = partial(make_plan, study, replicates=replicates, seed=seed, settings=settings)
    plan = planned()
    rule = stopping_rule(plan)
    check_shard(plan, shard)
    folder = default_folder(plan, shard) if out is None else Path(out)
    previous = check_folder(folder, shard)
    if out is None:
        refuse_takeover(folder, previous, plan.source.file)
    if plan.seed_was_drawn and previous and previous.drawn_seed is not None:
        plan = planned(default_seed=previous.drawn_seed)
    with open_engine(jobs, scheduler, display) as engine:
        plan = prepare(plan, None if fresh else folder)
        command = command_for(plan, replicates, settings or {})
        with hold_folder(folder) as previous:
            reuse = Reuse(folder, plan.source.folder, engine)
            while True:
                manifest = make_manifest(plan, rule.most, folder, command)
                manifest = replace(manifest, shard=shard, drawn_seed=drawn_seed(manifest, previous))
                try:
                    Filling(plan, manifest, folder, previous, reuse).fill(fresh)
                    break
                except UnforeseenNames as found:
                    display.say(f"Some replicates also return {found.listed}, so those fits are made again.")
                    plan = with_names(plan, found)
                except Withdrawn:
                    pass
                previous, fresh = read_manifest(folder), False
            if shard:
                display.say(
                    f"Shard {shard[0]} of {shard[1]} is in {folder}. Join them all with simstudy merge."
                )
                return Results(folder)
            return finish(folder, report=report, formats=formats)
