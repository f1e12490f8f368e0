"""Deciding whether the stored work of users' functions still holds, and recording what new work rests on.

A key covers a function's source. Two nets catch other changes: the files, modules and packages that it was
seen to use must stand as they did, and a few stored replicates must come out the same again.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from simstudy.errors import UnforeseenNames
from simstudy.execution.engine import Engine
from simstudy.execution.preparation.inputs import changed_inputs, record_inputs
from simstudy.execution.tasks import Unit
from simstudy.store.inventory import Inventory, strike
from simstudy.store.pieces import open_piece, segments_of
from simstudy.store.reader import Reader
from simstudy.store.rows import decode
from simstudy.study.plan import Scenario
from simstudy.usercode import UserFunction
from simstudy.usercode.inputs import guard, is_file
from simstudy.workflows.folders.agreement import COMPARED, Sample, as_sample, differing
from simstudy.workflows.folders.recorded_inputs import RecordedInputs

# Replicates that are computed again for one method: some in every scenario, and more where there are few
# scenarios, as long as that is a small share of the work that is spared.
_FEWEST, _IN_ALL, _SHARE = 5, 50, 0.1
_SAMPLED_SCENARIOS, _SAMPLED_REPLICATES = 4, 4  # by each shard, for each method


class Withdrawn(Exception):
    """Work that had been admitted has since proved stale, so whatever was made of it must be made again."""


class Reuse:
    """For a folder that is claimed. `home` is the study's folder."""

    def __init__(self, folder: Path, home: Path, engine: Engine) -> None:
        self.folder, self.home, self.engine = folder, home.resolve(), engine
        self.recorded = RecordedInputs.read(folder)
        self._checked: set[str] = set()
        self._functions: dict[str, UserFunction] = {}  # by digest
        self._noted: dict[str, set[str]] = {}
        self._guards: list[Callable[[], None]] = []

    def admit(self, inventory: Inventory, wanted: Sequence[tuple[Scenario, Mapping[str, str]]]) -> None:
        """Strike off what is stale of the work for these scenarios, given with their methods' keys."""
        units = {
            key: Unit(scenario, {name: key}, 0, 0)
            for scenario, keys in wanted
            for name, key in keys.items()
            if scenario.functions([name]) and key not in self._checked
        }
        if not units:
            return
        for unit in units.values():
            for function in unit.scenario.functions(unit.keys):
                self._check_inputs(function)
        self._check_replicates(inventory, {k: unit for k, unit in units.items() if k in self.recorded.keys})
        # In this order, so that a kill between the two leaves no stale work vouched for.
        strike(self.folder, inventory, units.keys() - self.recorded.keys.keys())
        self.recorded.keys |= {key: _digests(unit) for key, unit in units.items()}
        withdrawn = self._checked - self.recorded.keys.keys()
        self._checked = (self._checked | units.keys()) - withdrawn
        if withdrawn:
            raise Withdrawn

    def start_afresh(self, inventory: Inventory, keys: Sequence[str]) -> None:
        self.recorded = RecordedInputs()
        self.recorded.write(self.folder)
        strike(self.folder, inventory, keys)

    def compute(self, units: Sequence[Unit], keep: Callable[[bytes], object]) -> None:
        """As the engine does. What a piece rests on is written before the piece is."""
        self.recorded.write(self.folder)
        self.engine.compute(units, keep, self._note)

    def _check_inputs(self, function: UserFunction) -> None:
        if function.digest in self._functions:
            return
        self._functions[function.digest] = function
        record = self.recorded.inputs.get(function.digest, {})
        if changed := changed_inputs(function, record, self.home):
            self.engine.display.say(
                f"{function.label} uses {', '.join(changed[:3])}, which changed. It is run again."
            )
            self.recorded.distrust([function.digest])
            record = {}
        self.recorded.inputs[function.digest] = record | record_inputs(function.files, self.home)
        self._noted[function.digest] = set(function.files)

    def _note(self, used: Mapping[str, set[str]]) -> None:
        """Take in what a worker's functions have used, by the key of their code."""
        for check in self._guards:
            check()
        for digest, function in self._functions.items():
            if new := used.get(function.code.key, set()) - self._noted[digest]:
                self._noted[digest] |= new
                states = {name: state for name, state in function.states(new).items() if state}
                self._guards.append(guard(each for each in states.items() if is_file(each[0])))
                # What was recorded first stands, so that an edit since then is noticed by the next run.
                self.recorded.inputs[digest] = record_inputs(states, self.home) | self.recorded.inputs[digest]
                self.recorded.write(self.folder)

    def _check_replicates(self, inventory: Inventory, units: Mapping[str, Unit]) -> None:
        scenarios, chosen = Counter(name for unit in units.values() for name in unit.keys), {}
        for key, unit in units.items():
            if spans := inventory.sound(key):
                share = min(_IN_ALL // scenarios[next(iter(unit.keys))], int(_SHARE * sum(map(len, spans))))
                first = spans[0][: max(_FEWEST, share)]
                chosen[key] = replace(unit, start=first.start, stop=first.stop)
        reader = Reader()
        stored = {
            key: as_sample(inventory.read(key, [range(unit.start, unit.stop)], reader, COMPARED))
            for key, unit in chosen.items()
        }
        try:
            now = self._sample(list(chosen.values()))
        except UnforeseenNames as found:
            for key in (key for key in found.names if key in self.recorded.keys):
                self._give_up(chosen[key], "now returns other names")
            return self._check_replicates(
                inventory, {k: u for k, u in units.items() if k in self.recorded.keys}
            )
        for key, sample in now.items():
            if key in self.recorded.keys and (unlike := differing(stored[key], sample)):
                # What has no true value may never come out the same, as the seconds that a fit takes.
                unsteady = differing(sample, self._sample([chosen[key]]).get(key, {}))
                if unlike - unsteady:
                    self._give_up(chosen[key], "no longer gives the numbers that are stored")
                elif unlike & chosen[key].scenario.estimands.keys():
                    advice = chosen[key].scenario.functions(chosen[key].keys)[-1].seeding_advice
                    self._give_up(chosen[key], f"gives other numbers each time. {advice}")
        return None

    def _give_up(self, unit: Unit, reason: str) -> None:
        self.engine.display.say(f"{next(iter(unit.keys))} {reason}. Its results are computed again.")
        self.recorded.distrust(_digests(unit))

    def _sample(self, units: Sequence[Unit]) -> dict[str, Sample]:
        """The units' numbers, by key. One that has lost a fit to a crash or a timeout is left out."""
        pieces: list[bytes] = []
        self.engine.sample(_sharing_draws(units), pieces.append)
        lost = {each.key for piece in pieces for each in segments_of(open_piece(piece)) if each.lost}
        return {key: as_sample(cells) for key, cells in decode(pieces, COMPARED).items() if key not in lost}

    def sample_for_merge(self, wanted: Sequence[tuple[Scenario, Mapping[str, str]]]) -> None:
        """Record the first replicates of a few scenarios, by which `merge` sees that shards ran alike."""
        spread = dict.fromkeys(np.linspace(0, len(wanted) - 1, _SAMPLED_SCENARIOS).astype(int).tolist())
        units = [
            Unit(scenario, {name: key}, 0, _SAMPLED_REPLICATES)
            for scenario, keys in (wanted[each] for each in spread)
            for name, key in keys.items()
            if key in self._checked
        ]
        once, again = self._sample(units), self._sample(units)
        self.recorded.samples = {
            key: {
                name: once[key][name].tolist() for name in once[key].keys() - differing(once[key], again[key])
            }
            for key in once.keys() & again.keys()
        }


def _digests(unit: Unit) -> list[str]:
    return [function.digest for function in unit.scenario.functions(unit.keys)]


def _sharing_draws(units: Sequence[Unit]) -> list[Unit]:
    joined: dict[tuple[int, int, int], Unit] = {}
    for unit in units:
        others = joined.get(place := (unit.scenario.number, unit.start, unit.stop), unit)
        joined[place] = replace(unit, keys={**others.keys, **unit.keys})
    return list(joined.values())
