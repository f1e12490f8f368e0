"""What a run records of itself: versions, content keys and the manifest."""

import os
import platform
import shlex
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from simstudy.keys import key
from simstudy.store.manifest import Manifest, ScenarioRecord
from simstudy.study.plan import BuiltIn, Method, Plan, Scenario
from simstudy.version import __version__

_NUMERICAL_PACKAGES = ("expressions", "families", "draw", "fit")


@cache
def versions() -> dict[str, str]:
    """`numerics` hashes the parts of simstudy that compute, so any change to them counts as a new version."""
    root = Path(__file__).parent.parent
    files = sorted(
        path.relative_to(root).as_posix()
        for name in _NUMERICAL_PACKAGES
        for path in (root / name).glob("*.py")
    )
    numerics = key([(root / name).read_text(encoding="utf-8") for name in files])[:12]
    libraries = {name: version(name) for name in ("numpy", "scipy", "pandas", "pyarrow")}
    return {"simstudy": __version__, "numerics": numerics, "python": platform.python_version(), **libraries}


def content_keys(scenario: Scenario) -> dict[str, str]:
    engine = [versions()[name] for name in ("numerics", "numpy", "scipy")]
    return {name: key(scenario.fingerprint(name), engine) for name in scenario.methods}


def _likelihood_of(method: Method) -> str | None:
    procedure = method.procedure
    if (
        not isinstance(procedure, BuiltIn)
        or procedure.model.estimator in ("quasi", "firth")
        or method.fallback
    ):
        return None
    model = procedure.model
    assert model.formula.response is not None
    kind = "probability" if model.family.discrete else "density"
    if model.family.name == "tweedie":
        kind = "probability at 0 and density"
    event = model.known.get("event")
    censoring = f" censored unless {event.text}" if event and event.text != "1" else ""
    return f"{kind} of {''.join(model.formula.response.text.split())}{censoring}"


def scenario_record(scenario: Scenario, replicates: int) -> ScenarioRecord:
    likelihoods = {
        name: text for name, method in scenario.methods.items() if (text := _likelihood_of(method))
    }
    return ScenarioRecord(
        scenario.number,
        scenario.id,
        scenario.factors,
        replicates,
        content_keys(scenario),
        scenario.values,
        likelihoods,
    )


def _plain(item: Any) -> Any:
    """A study as JSON can hold it. A function given from Python is only named."""
    if isinstance(item, BaseModel):
        return {
            name: _plain(value) for name, value in item if name in item.model_fields_set and value is not None
        }
    if isinstance(item, Mapping):
        return {name: _plain(value) for name, value in item.items()}
    if isinstance(item, list):
        return [_plain(value) for value in item]
    return f"<{getattr(item, '__qualname__', 'function')}>" if callable(item) else item


def make_manifest(plan: Plan, records: tuple[ScenarioRecord, ...], folder: Path) -> Manifest:
    file, study = plan.source.file, plan.study
    return Manifest(
        name=plan.name,
        study=_plain(study),
        seed=study.seed,
        level=study.level,
        methods=tuple(study.methods),
        scenarios=records,
        versions=versions(),
        file=file and Path(os.path.relpath(file.resolve(), folder.resolve())).as_posix(),
        command=shlex.join(["simstudy", "run", file.name, "--seed", str(study.seed)]) if file else "",
    )
