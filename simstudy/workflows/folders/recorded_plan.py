"""The plan that made a results folder, rebuilt from its manifest. This runs any code that it names."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from simstudy.errors import InputError
from simstudy.execution.preparation.inputs import changed_inputs
from simstudy.execution.preparation.prepare import prepare
from simstudy.plan.source import Source
from simstudy.store.manifest import Manifest
from simstudy.study.build import StudyLike, make_plan
from simstudy.study.plan import Plan
from simstudy.study.versions import differences
from simstudy.workflows.folders.paths import recorded_file
from simstudy.workflows.folders.provenance import code_digests, functions_of_plan, versions_for
from simstudy.workflows.folders.recorded_inputs import RecordedInputs


def _functions_from_python(item: Any) -> list[str]:
    if not isinstance(item, Mapping):
        return []
    own = item.get("function")
    inner = [name for part in item.values() for name in _functions_from_python(part)]
    return [own.strip("<>"), *inner] if isinstance(own, str) and own.startswith("<") else inner


def recorded_study(folder: Path, manifest: Manifest, file: Path | None) -> tuple[Source, Path | None]:
    """The study as it was run, and its file, which is where it was unless another is given."""
    file = file or recorded_file(folder, manifest)
    home = Path.cwd() if file is None else file.resolve() if file.is_dir() else file.resolve().parent
    return Source(manifest.study, folder=home), file


def recorded_plan(folder: Path, manifest: Manifest, study: StudyLike | None = None) -> Plan:
    """A path as `study` says where the study's files are now. A mapping or a Study stands in for it."""
    if not manifest.is_simulated:
        raise InputError(f"{folder}: these estimates were made elsewhere, so they cannot be computed again")
    if study is None or isinstance(study, str | os.PathLike):
        if given := _functions_from_python(manifest.study):
            raise InputError(
                f"{folder}: {given[0]} was given from Python, and a results folder holds no code. "
                "Call this from Python, and pass the study as study="
            )
        study, _ = recorded_study(folder, manifest, None if study is None else Path(study))
    try:
        plan = make_plan(study, seed=manifest.seed)
    except InputError as error:
        advice = "\nIf the study file has moved, say where it is with --study" if manifest.code else ""
        raise InputError(f"{folder}: the recorded study cannot be rebuilt:\n{error}{advice}") from None
    if [each.id for each in plan.scenarios] != [each.id for each in manifest.scenarios]:
        raise InputError(f"{folder}: these results have other scenarios than this study")
    return prepare(plan, folder)


def changes(folder: Path, manifest: Manifest, plan: Plan) -> list[str]:
    """How the versions, and the user's files, differ from those that were recorded."""
    now = code_digests(plan)
    edited = [f"{name} has changed" for name, digest in manifest.code.items() if now.get(name) != digest]
    records, home = RecordedInputs.read(folder).inputs, plan.source.folder.resolve()
    for function in functions_of_plan(plan):
        changed = changed_inputs(function, records.get(function.digest, {}), home)
        edited += [f"{name} has changed" for name in changed]
    return [*differences(manifest.versions, versions_for(plan)), *dict.fromkeys(edited)]
