"""The page as one file: its answers computed ahead on a grid of settings, as many as there is room for."""

import itertools
import json
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from simstudy.errors import InputError, RunError
from simstudy.execution import sandbox
from simstudy.execution.schedule import guessed_seconds
from simstudy.execution.tasks import Unit
from simstudy.explore.classroom import Classroom
from simstudy.explore.controls import Control, Settings
from simstudy.explore.likelihoods import Detail
from simstudy.explore.numbers import Json
from simstudy.explore.page import study_page
from simstudy.report.templating import packed

MOST_BYTES = 5_900_000  # small enough to send by mail
COUNTS = (*range(101), *range(110, 1001, 10))  # of replicates, at which the page can rest
_SAMPLES = (20, 5, 1)  # with their data and curves: the first number, unless even one setting has no room
_MOST_SETTINGS = 36  # each takes a second or two
_SLOW = 1  # seconds for a setting's replicates, by the schedule's guess, which no machine's speed moves
_POINTS = 50  # on a likelihood curve, at most

Levels = dict[str, list[Any]]


def exported(classroom: Classroom, fixed: Collection[str], progress: Callable[[int, int], None]) -> str:
    """The controls that are `fixed` get no values beyond the study's own, nor do any of a slow study."""
    with sandbox.session():
        about = classroom.about()
        room = MOST_BYTES - len(study_page(about).encode()) - 20_000
        scenario = classroom.setting({}).scenario
        if guessed_seconds(Unit(scenario, {name: name for name in scenario.methods}, 0, COUNTS[-1])) >= _SLOW:
            fixed = list(classroom.opening)
        for samples in _SAMPLES:
            packer = _Packer(classroom, about, samples)
            most = min(room // len(packer.packed(classroom.opening)), _MOST_SETTINGS)
            while most > 0:
                levels = grid_of(classroom, most, fixed)
                grid = [dict(zip(levels, each, strict=True)) for each in itertools.product(*levels.values())]
                wanted = {
                    json.dumps(each): each for each in (*grid, *(q["settings"] for q in about["questions"]))
                }
                entries = []
                for settings in wanted.values():
                    entries.append([settings, packer.packed(settings)])
                    progress(len(entries), len(wanted))
                if len(text := json.dumps(entries)) <= room:
                    controls = [each | {"stops": levels[each["name"]]} for each in about["controls"]]
                    export = {"samples": samples, "counts": COUNTS}
                    return study_page(about | {"controls": controls, "export": export}, entries)
                most = min(len(grid) - 1, len(grid) * room // len(text))
    raise InputError("this study has too many methods and estimands for one page of 6 MB. Leave some out")


def grid_of(classroom: Classroom, most: int, fixed: Collection[str]) -> Levels:
    """The study's own levels: fewer if they make more than `most` settings, and more if there is room."""
    controls, opening = classroom.controls, classroom.opening
    levels = {each.name: each.own for each in controls}
    while _count(levels) > most:
        name = max(levels, key=lambda each: len(levels[each]))
        own = levels[name]
        # From the middle outwards, so that the ends go last.
        spare = min((i for i, v in enumerate(own) if v != opening[name]), key=lambda i: _gap(own, i))
        levels[name] = own[:spare] + own[spare + 1 :]
    sliders = [each for each in controls if each.kind == "slider" and each.name not in fixed]
    growing = [each for each in sliders if len(each.levels) > 1]
    while growing:
        control = min(growing, key=lambda each: len(levels[each.name]))
        more = levels | {control.name: _with_another(control, levels[control.name])}
        if more == levels or _count(more) > most:
            growing.remove(control)
        else:
            levels = more
    return levels


def _count(levels: Levels) -> int:
    return math.prod(map(len, levels.values()))


def _gap(levels: Sequence[Any], position: int) -> float:
    """How much would be lost without this level."""
    if position in (0, len(levels) - 1):
        return float("inf")
    return 0 if isinstance(levels[0], str | list) else float(levels[position + 1] - levels[position - 1])


def _with_another(control: Control, levels: list[Any]) -> list[Any]:
    """With the stop that is farthest from these levels."""
    stops = control.stops
    taken = [stops.index(each) for each in levels]
    best = max(reversed(range(len(stops))), key=lambda i: min(abs(i - each) for each in taken))
    return sorted({*levels, stops[best]})


class _Packer:
    """Each setting is packed by itself, so that a phone unpacks only the one that it shows."""

    def __init__(self, classroom: Classroom, about: Json, samples: int) -> None:
        self.classroom, self.about, self.samples = classroom, about, samples
        self._packed: dict[str, str] = {}

    def packed(self, settings: Settings) -> str:
        if (name := json.dumps(settings)) not in self._packed:
            try:
                answers = self._answers(settings)
            except (InputError, RunError) as error:
                if settings == self.classroom.opening:
                    raise
                answers = {"error": str(error)}
            self._packed[name] = packed(answers)
        return self._packed[name]

    def _answers(self, settings: Settings) -> Json:
        classroom, methods = self.classroom, self.classroom.methods
        asked = [each for each in self.about["questions"] if each["settings"] == settings]
        estimands = {}
        for name in self.about["estimands"]:
            here = [each for each in asked if (each["estimand"] or self.about["estimands"][0]) == name]
            at = next((each["at"] for each in here if each["at"] is not None and not each["data"]), None)
            detail = Detail(_POINTS, True, at)
            estimands[name] = {
                "many": classroom.many(settings, methods, name, COUNTS) | {"most": COUNTS[-1]},
                "samples": classroom.samples(settings, methods, name, range(self.samples), detail),
                "own": [self._own(settings, name, each) for each in asked if each["data"]],
                "exact": classroom.exact(settings, name),
            }
        try:
            study = {"text": classroom.setting(settings).study_file()}
        except InputError as error:
            study = {"error": str(error)}
        return {"estimands": estimands, "study": study}

    def _own(self, settings: Settings, estimand: str, question: Mapping[str, Any]) -> Json:
        at = question["at"] if (question["estimand"] or self.about["estimands"][0]) == estimand else None
        detail, methods = Detail(2 * _POINTS, True, at), self.classroom.methods
        found = self.classroom.own_sample(settings, methods, estimand, question["data"], detail)
        return found | {"data": question["data"]}
