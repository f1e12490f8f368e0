"""prepared.json: simulated truths, solved constants and trials of users' code, kept for later runs."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from simstudy.errors import RunError
from simstudy.execution import sandbox
from simstudy.execution.preparation.constants import Search, Solution, solve_constant
from simstudy.execution.preparation.probe import Trial
from simstudy.execution.preparation.truths import population_of, simulate_truth
from simstudy.keys import key
from simstudy.methods.protocol import Method
from simstudy.plan.mechanism import SimulatedTruth
from simstudy.store.atomic import write_atomically
from simstudy.study.plan import Plan, Scenario
from simstudy.study.versions import numerical_versions
from simstudy.usercode import UserFunction
from simstudy.usercode.function import unload
from simstudy.usercode.inputs import file_hash

PREPARED = "prepared.json"


def read_answers(folder: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, TypeError):  # all of it can be computed again
        return dict(json.loads((folder / PREPARED).read_bytes()))
    return {}


def add_answers(folder: Path, answers: dict[str, Any]) -> None:
    """Earlier answers stay, since an edit may be undone."""
    if (both := (kept := read_answers(folder)) | answers) != kept:
        write_atomically(folder / PREPARED, json.dumps(both).encode())


class Answers:
    """Those that an earlier run kept, and those that this one uses."""

    def __init__(self, plan: Plan, folder: Path | None) -> None:
        self.kept = read_answers(folder) if folder else {}
        self.used: dict[str, Any] = {}
        self.trials: dict[str, Trial] = {}
        self.tried = False
        self.home = plan.source.folder.resolve()
        # Which file a path means can depend on both of these.
        self.where = key(self.home, Path.cwd())
        self.hashes: dict[str, str | None] = {}

    def trial(self, subject: object, functions: list[UserFunction], run: Callable[[], Trial]) -> Trial:
        named = [path for function in functions for path in function.named]
        name = _versioned([subject, [Path(path).name for path in named]], functions, [])
        if name not in self.trials:
            found = self._still_true(self.kept.get(name), named)
            if found is None and not self.tried:
                self.tried = True
                sandbox.call(unload)  # or a file that the code had cached would not be seen to be read
            self.trials[name] = found = found or run()
            # A failure is not kept: its cause may since have been mended, and its traceback names folders.
            if found.succeeded:
                files = {self._label(path): digest for path, digest in found.files.items()}
                self.used[name] = {"where": self.where, **asdict(replace(found, files=files))}
        return self.trials[name]

    def _label(self, path: str) -> str:
        """Results folders are published, so a file outside the study's folder is known only by a hash."""
        place = Path(os.path.realpath(Path(path).parent), Path(path).name)
        return place.relative_to(self.home).as_posix() if place.is_relative_to(self.home) else key(place)

    def _still_true(self, entry: Any, named: list[str]) -> Trial | None:
        with suppress(AttributeError, TypeError):
            trial = Trial(**{part: value for part, value in entry.items() if part != "where"})
            known = {self._label(path): path for path in named}
            files = {known.get(label, str(self.home / label)): each for label, each in trial.files.items()}
            self.hashes |= {path: file_hash(path) for path in files if path not in self.hashes}
            unchanged = all(self.hashes[path] == digest for path, digest in files.items())
            if trial.succeeded and unchanged and (entry.get("where") == self.where or not files):
                return replace(trial, files=files)
        return None

    def truth(self, scenario: Scenario, estimand: str, truth: SimulatedTruth) -> tuple[float, float]:
        population = population_of(scenario, estimand, truth)
        functions = [
            *scenario.functions([]),
            *(population.method.functions if population.method else []),
        ]
        name = _versioned(population.identity, functions, [population.method] if population.method else [])
        return self._simulated(name, partial(simulate_truth, population), bool(functions), truth.place)

    def constant(self, search: Search) -> Solution:
        functions = search.population.functions([])
        name = _versioned(search.identity, functions, [])
        return self._simulated(name, partial(solve_constant, search), bool(functions), search.constant.place)

    def _simulated(self, name: str, find: Callable[[], Solution], sandboxed: bool, place: str) -> Solution:
        match self.used.get(name) or self.kept.get(name):
            case [float(value), float(mcse)]:
                pass
            case _:
                try:
                    value, mcse = sandbox.call(find) if sandboxed else find()
                except sandbox.Lost as lost:
                    raise RunError(f"{place}: {lost} while this was simulated") from None
        self.used[name] = [value, mcse]
        return value, mcse


def _versioned(subject: object, functions: list[UserFunction], methods: list[Method]) -> str:
    return key(subject, numerical_versions(methods, bool(functions)), [each.libraries for each in functions])
