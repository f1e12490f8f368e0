"""manifest.json: what a results folder holds, and what made it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from simstudy.errors import InputError
from simstudy.plan.description import Description
from simstudy.store import format_1
from simstudy.store.atomic import write_atomically

FORMAT = 2
FILE = "manifest.json"
ESTIMATES_FROM = "estimates_from"  # a key of `study`, for estimates made elsewhere


class DamagedError(InputError):
    """A file of a results folder cannot be read."""


@dataclass(frozen=True)
class ScenarioRecord:
    """`values` are the factors with the constants and n. `keys` has each method's content key.

    `likelihoods` says, for each method that has one, what its log-likelihood is the density or the
    probability of; only methods with the same entry can be compared by AIC. `truths` has, for each
    simulated truth, its `value` and `mcse`, and `constants` the same for each solved constant. `unmet` names
    the precision targets that were not reached.
    """

    number: int
    id: str
    factors: Mapping[str, Any]
    replicates: int
    keys: Mapping[str, str]
    values: Mapping[str, Any] = field(default_factory=dict)
    likelihoods: Mapping[str, str] = field(default_factory=dict)
    truths: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    unmet: tuple[str, ...] = ()
    constants: Mapping[str, Mapping[str, float]] = field(default_factory=dict)


@dataclass(frozen=True)
class Manifest:
    """`study` is the resolved study as plain data; it has no `data` for estimates made elsewhere.

    `file` is the study file's path from the results folder, and `command` reproduces the run. `code` has a
    hash for each of the user's functions and data files. `shard` is (3, 20) in the third of twenty shards.
    `drawn_seed` is the one drawn for this folder, which serves whenever a run in it has no seed.
    `descriptions` has each method in words, except for estimates made elsewhere.
    """

    name: str
    study: Mapping[str, Any]
    seed: int | None
    level: float
    methods: tuple[str, ...]
    scenarios: tuple[ScenarioRecord, ...]
    versions: Mapping[str, str]
    code: Mapping[str, str] = field(default_factory=dict)
    file: str | None = None
    command: str = ""
    complete: bool = False
    shard: tuple[int, int] | None = None
    drawn_seed: int | None = None
    descriptions: Mapping[str, Description] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return str(self.study.get("title") or self.name)

    @property
    def is_simulated(self) -> bool:
        """False for estimates made elsewhere."""
        return self.seed is not None

    @property
    def estimates_from(self) -> Mapping[str, Any]:
        """The `file` of estimates made elsewhere, its `columns` by their roles, and those left `unused`."""
        return dict(self.study.get(ESTIMATES_FROM, {}))

    @property
    def factors(self) -> list[str]:
        return list(dict.fromkeys(name for scenario in self.scenarios for name in scenario.factors))


def write_manifest(folder: Path, manifest: Manifest) -> None:
    document: dict[str, Any] = {"format": FORMAT, "written_by": "simstudy", **vars(manifest)}
    spelt = partial(json.dumps, ensure_ascii=False, default=vars)
    # A line for each scenario. Indenting them too would be five times slower.
    scenarios = ",\n  ".join(map(spelt, document.pop("scenarios")))
    text = spelt(document, indent=1).removesuffix("\n}") + f',\n "scenarios": [\n  {scenarios}\n ]\n}}'
    # The undecodable bytes of a path become JSON's own escapes.
    write_atomically(folder / FILE, text.encode(errors="backslashreplace"))


def read_manifest(folder: Path) -> Manifest:
    path = folder / FILE
    try:
        document = json.loads(path.read_bytes())
        if document.pop("written_by") != "simstudy":
            raise KeyError("written_by")
        if (version := document.pop("format")) > FORMAT:
            raise InputError(
                f"{folder}: these results have format {version}, "
                f"and this simstudy reads up to {FORMAT}. Upgrade it"
            )
        scenarios = tuple(
            ScenarioRecord(**{**entry, "unmet": tuple(entry["unmet"])}) for entry in document["scenarios"]
        )
        described = {
            name: Description.from_json(each) for name, each in document.get("descriptions", {}).items()
        }
        document["descriptions"] = format_1.descriptions_in(document["study"]) if version == 1 else described
        shard = document["shard"] and tuple(document["shard"])
        return Manifest(
            **{**document, "methods": tuple(document["methods"]), "scenarios": scenarios, "shard": shard}
        )
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{folder}: this is not a results folder: it has no {FILE}") from None
    except (ValueError, KeyError, TypeError, AttributeError):
        raise DamagedError(f"{path}: this is damaged, or was not written by simstudy") from None
