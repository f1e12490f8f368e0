"""inputs.json: what the work of users' functions rests on, beyond what is in its keys."""

import json
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from simstudy.execution.preparation.inputs import Record, shown
from simstudy.store.atomic import write_atomically
from simstudy.workflows.folders.agreement import differing

INPUTS_FILE = "inputs.json"
_BETWEEN_MACHINES = 1e-4  # a user's optimiser may stop a step sooner on one of them


@dataclass
class RecordedInputs:
    """`inputs` has a record for each function, by its digest. `keys` are those whose stored work rests on
    these records, each with its functions: work under any other key is not reused, if it ran users' code.

    A shard has `samples` too: for a few keys, the first replicates, which every shard computes.
    """

    inputs: dict[str, Record] = field(default_factory=dict)
    keys: dict[str, list[str]] = field(default_factory=dict)
    samples: dict[str, dict[str, Any]] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> "RecordedInputs":
        with suppress(OSError, ValueError, TypeError):
            return cls(**json.loads((folder / INPUTS_FILE).read_bytes()))
        return cls()

    def write(self, folder: Path) -> None:
        text = json.dumps(vars(self), sort_keys=True)
        if text != json.dumps(vars(RecordedInputs.read(folder)), sort_keys=True):
            write_atomically(folder / INPUTS_FILE, text.encode())

    def distrust(self, functions: Collection[str]) -> None:
        """Give up the work that ran all these functions, also what the study does not want at present."""
        self.keys = {key: ran for key, ran in self.keys.items() if not set(functions) <= set(ran)}

    def conflict(self, other: "RecordedInputs") -> str:
        """Why the work of two shards cannot be joined, if it cannot."""
        for function, record in self.inputs.items():
            theirs = other.inputs.get(function, {})
            for label in sorted(record.keys() & theirs.keys()):
                if _portable(record[label]) != _portable(theirs[label]):
                    return f"it was made with another {shown(label)}"
        for key in self.samples.keys() & other.samples.keys():
            pair = (
                {name: np.array(rows) for name, rows in each.samples[key].items()} for each in (self, other)
            )
            if differing(next(pair), next(pair), _BETWEEN_MACHINES):
                return "your functions gave other numbers there, for the same replicates"
        return ""

    def take_over(self, shards: Sequence["RecordedInputs"]) -> None:
        """Vouch for the shards' work, in place of any other that ran their functions."""
        for function in {function for shard in shards for function in shard.inputs}:
            record = {
                label: each for shard in shards for label, each in shard.inputs.get(function, {}).items()
            }
            if not self.inputs.get(function, {}).items() <= record.items():
                self.distrust([function])
            self.inputs[function] = record
        for shard in shards:
            self.keys |= shard.keys


def _portable(state: str | None) -> str | None:
    """A compiled package has other files on another kind of machine, so only its version can be compared."""
    return state.split()[0] if state and state.endswith("compiled") else state
