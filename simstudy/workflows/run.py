"""Running a study."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from simstudy.store.manifest import write_manifest
from simstudy.store.writer import add_piece
from simstudy.study.build import StudyLike, make_plan
from simstudy.workflows.finish import finish
from simstudy.workflows.provenance import make_manifest, scenario_record
from simstudy.workflows.results import Results
from simstudy.workflows.work import Unit, do_work


def run(
    study: StudyLike,
    out: str | os.PathLike[str] | None = None,
    *,
    replicates: int | None = None,
    jobs: int | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    report: bool = True,
) -> Results:
    """Run a study, given as a path, a mapping or a Study, and return its results."""
    plan = make_plan(study, replicates=replicates, seed=seed, settings=settings)
    folder = Path("results", plan.name) if out is None else Path(out)
    count = plan.study.replicates
    assert isinstance(count, int)
    records = tuple(scenario_record(scenario, count) for scenario in plan.scenarios)
    done = [
        do_work([Unit(scenario, record.keys, 0, count)])
        for scenario, record in zip(plan.scenarios, records, strict=True)
    ]
    for piece in done:
        add_piece(folder, piece)
    write_manifest(folder, replace(make_manifest(plan, records, folder), complete=True))
    return finish(folder, report=report)
