"""What a run records of itself in its manifest."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from simstudy.errors import quoted
from simstudy.expressions import Scope, evaluate, names
from simstudy.keys import key
from simstudy.measures.picks import OBSERVED
from simstudy.plan.mechanism import SimulatedTruth
from simstudy.store.manifest import Manifest, ScenarioRecord
from simstudy.study.content_keys import content_keys
from simstudy.study.descriptions import descriptions
from simstudy.study.plan import Plan, Scenario
from simstudy.study.schema import Covariates
from simstudy.study.versions import versions
from simstudy.usercode import UserFunction
from simstudy.workflows.folders.paths import path_from, readable, relative


def scenario_record(scenario: Scenario, replicates: int) -> ScenarioRecord:
    likelihoods = {}
    for name, method in scenario.methods.items():
        if text := method.likelihood:
            gaps = scenario.process.sources_of_missing(names(*method.expressions))
            likelihoods[name] = text + OBSERVED + ", ".join(gaps) if gaps else text
    truths = {
        name: {"value": float(evaluate(estimand.truth.root, Scope({})).array.item()), "mcse": estimand.mcse}
        for name, estimand in scenario.estimands.items()
        if estimand.mcse is not None and not isinstance(estimand.truth, SimulatedTruth)
    }
    constants = {
        name: {"value": scenario.values[name], "mcse": each.mcse}
        for name, each in scenario.solved.items()
        if each.mcse is not None
    }
    return ScenarioRecord(
        scenario.number,
        scenario.id,
        scenario.factors,
        replicates,
        content_keys(scenario),
        scenario.values,
        likelihoods,
        truths,
        constants=constants,
    )


def _portable(path: str, folder: Path) -> str:
    """A path that a study names, from the study's folder. It may end in a function's name."""
    return relative(Path(path), folder) if Path(path).is_absolute() else path


def _plain(item: Any, folder: Path) -> Any:
    """A study as JSON can hold it. A function given from Python is only named."""
    if isinstance(item, Covariates):
        item = item.model_copy(update={"file": _portable(item.file, folder)})
    if isinstance(item, BaseModel):
        item = {name: value for name, value in item if name in item.model_fields_set and value is not None}
    if isinstance(item, Mapping):
        if isinstance(function := item.get("function"), str) and ":" in function:
            item = {**item, "function": _portable(function, folder)}
        return {name: _plain(value, folder) for name, value in item.items()}
    if isinstance(item, list):
        return [_plain(value, folder) for value in item]
    return f"<{getattr(item, '__qualname__', 'function')}>" if callable(item) else item


def functions_of_plan(plan: Plan) -> list[UserFunction]:
    methods = {id(method): method for scenario in plan.scenarios for method in scenario.methods.values()}
    of_methods = (function for method in methods.values() for function in method.functions)
    return list(dict.fromkeys(each for each in (plan.scenarios[0].process.function, *of_methods) if each))


def versions_for(plan: Plan) -> dict[str, str]:
    """With those of the libraries that the user's code imports."""
    return versions() | {name: v for each in functions_of_plan(plan) for name, v in each.libraries.items()}


def code_digests(plan: Plan) -> dict[str, str]:
    """A hash for each of the user's functions and data files."""
    process = plan.scenarios[0].process
    digests: dict[str, str] = {}
    for function in functions_of_plan(plan):
        label = _portable(function.label, plan.source.folder)
        taken = digests.get(label, function.digest) != function.digest  # two lambdas, say
        digests[f"{label} ({len(digests) + 1})" if taken else label] = function.digest
    if process.covariates and plan.study.covariates:
        digests[_portable(plan.study.covariates.file, plan.source.folder)] = process.covariates.digest
    return digests


def study_digest(plan: Plan) -> str:
    """A hash of a study as it was given, so without a seed that was drawn for it, or a goal to solve for."""
    study = _plain(plan.study, plan.source.folder)
    study.pop("solve", None)
    if plan.seed_was_drawn:
        del study["seed"]
    return key(json.dumps(study), code_digests(plan))


def command_for(plan: Plan, replicates: int | None, settings: Mapping[str, Any]) -> str:
    """The command that reproduces a run of a study file."""
    if (file := plan.source.file) is None:
        return ""
    # A path that leaves this folder would tell a reader about this machine, and would not work on theirs.
    words = ["simstudy", "run", file.name if file.anchor or ".." in file.parts else file.as_posix()]
    words += ["--seed", str(plan.study.seed)]
    if replicates is not None:
        words += ["--replicates", str(plan.study.replicates)]
    for name, value in settings.items():
        words += ["--set", f"{name}={_as_yaml(value)}"]
    return readable(" ".join(map(quoted, words)))


def _as_yaml(value: Any) -> str:
    """With single quotes, which can stand inside the shell's double ones."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, str):
        return "'{}'".format(value.replace("'", "''"))
    if isinstance(value, Iterable):
        return f"[{', '.join(map(_as_yaml, value))}]"
    return json.dumps(value).replace("Infinity", ".inf")


def make_manifest(plan: Plan, replicates: int, folder: Path, command: str) -> Manifest:
    file, study = plan.source.file, plan.study
    return Manifest(
        name=readable(plan.name),
        study=_plain(study, plan.source.folder),
        seed=study.seed,
        level=study.level,
        methods=tuple(study.methods),
        scenarios=tuple(scenario_record(scenario, replicates) for scenario in plan.scenarios),
        versions=versions_for(plan),
        code=code_digests(plan),
        file=path_from(folder, file) if file else None,
        command=command,
        descriptions=descriptions(plan),
        drawn_seed=study.seed if plan.seed_was_drawn else None,
    )
