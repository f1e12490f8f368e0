"""One study, and the answers to all that its page can ask. Only one thread may use it."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from simstudy.errors import InputError, RunError, unknown
from simstudy.execution import sandbox
from simstudy.explore import own_data, sample
from simstudy.explore.controls import Settings, controls_of, opening_settings
from simstudy.explore.likelihoods import Detail
from simstudy.explore.many import exact_values, many_samples
from simstudy.explore.numbers import Json, to_json
from simstudy.explore.sample_results import results_in_words
from simstudy.explore.setting import Setting
from simstudy.report.plots.scales import colour
from simstudy.report.words import paragraphs
from simstudy.study.plan import Plan, estimands_by_method

T = TypeVar("T")
_AHEAD = 100  # replicates, which settle the bins and the axis before the first is shown
_SETTINGS_KEPT = 24


class Classroom:
    def __init__(self, plan: Plan) -> None:
        # The page may be projected or handed out, so its messages name the file without its folder.
        file = plan.source.file and Path(plan.source.file.name)
        self.plan = replace(plan, source=replace(plan.source, file=file, options={}))
        self.controls = controls_of(plan)
        self.opening = opening_settings(plan, self.controls)
        self.methods = list(plan.scenarios[0].methods)
        self._settings = lru_cache(_SETTINGS_KEPT)(lambda text: Setting(self.plan, json.loads(text)))

    def setting(self, settings: Settings) -> Setting:
        """A control that is not named has its opening value."""
        if strange := [name for name in settings if name not in self.opening]:
            raise InputError(unknown("setting", strange[0][:60], self.opening))
        given = {**self.opening, **settings}
        return self._settings(json.dumps({each.name: each.level(given[each.name]) for each in self.controls}))

    def about(self) -> Json:
        """What the page knows from the start."""
        study, scenarios = self.plan.study, self.plan.scenarios
        if scenarios[0].runs_user_code:  # only trying a function shows what it returns
            scenarios = (self.setting({}).scenario,)
        rows = dict.fromkeys(name for each in estimands_by_method(scenarios).values() for name in each)
        return {
            "name": self.plan.name,
            "title": study.title or self.plan.name,
            "aim": study.aim,
            "notes": paragraphs(study.notes),
            "seed": study.seed,
            "level": study.level,
            "controls": [each.described() for each in self.controls],
            "opening": self.opening,
            "methods": [{"name": name, "colour": colour(i)} for i, name in enumerate(self.methods)],
            "estimands": [name for name in dict.fromkeys([*study.estimands, *rows]) if name in rows],
            "columns": own_data.columns_read(scenarios[0]),
            "normal": to_json(np.exp(-(np.linspace(-4.5, 4.5, 91) ** 2) / 2) / np.sqrt(2 * np.pi), 0.4),
            "questions": self.questions(),
        }

    def questions(self) -> list[Json]:
        return [
            {
                "ask": each.ask,
                "choices": [*map(str, each.choices)],
                "correct": None if each.correct is None else each.choices.index(each.correct),
                "answer": each.answer,
                "settings": {
                    control.name: control.setting(each.set[control.name])
                    if control.name in each.set
                    else self.opening[control.name]
                    for control in self.controls
                },
                "estimand": each.estimand,
                "data": {name: ", ".join(f"{v:.15g}" for v in column) for name, column in each.data.items()}
                or None,
                "at": each.at,
            }
            for each in self.plan.study.questions
        ]

    def many(
        self,
        settings: Settings,
        methods: Sequence[str],
        estimand: str,
        counts: Sequence[int],
        seconds: float = math.inf,
    ) -> Json:
        """With the measures at each of the `counts`. It stops short of the last after about `seconds`."""
        setting = self.setting(settings)
        wanted = min(max(counts), setting.most)
        cells, reached = setting.replicates(self._checked(methods), max(wanted, _AHEAD), seconds)
        counts = sorted({min(count, reached, wanted) for count in counts})
        own = {name: cells[name, estimand] for name in methods if (name, estimand) in cells}
        return {"counts": counts, "most": setting.most} | many_samples(setting, own, estimand, counts)

    def samples(
        self, settings: Settings, methods: Sequence[str], estimand: str, indices: range, detail: Detail
    ) -> list[Json]:
        setting = self.setting(settings)
        found = _sandboxed(
            setting, sample.of_replicates, setting.scenario, indices, self._checked(methods), estimand, detail
        )
        return [
            each | {"results": results_in_words(setting.replicate(methods, index), estimand)}
            for index, each in zip(indices, found, strict=True)
        ]

    def own_sample(
        self,
        settings: Settings,
        methods: Sequence[str],
        estimand: str,
        typed: Mapping[str, str],
        detail: Detail,
    ) -> Json:
        scenario = (setting := self.setting(settings)).scenario
        batch = own_data.own_batch(scenario, typed)
        results = results_in_words(own_data.own_results(scenario, batch, self._checked(methods)), estimand)
        h0 = own_data.tested_values(scenario, batch)
        found = _sandboxed(setting, sample.of_own_data, scenario, batch, h0, methods, estimand, detail)
        return found | {"results": results}

    def exact(self, settings: Settings, estimand: str) -> Json:
        return exact_values(self.setting(settings), estimand)

    def _checked(self, methods: Sequence[str]) -> Sequence[str]:
        if strange := [name for name in methods if name not in self.methods]:
            raise InputError(unknown("method", strange[0][:60], self.methods))
        if not methods:
            raise InputError("Switch a method on")
        return methods


def _sandboxed(setting: Setting, function: Callable[..., T], *arguments: Any) -> T:
    if not setting.scenario.runs_user_code:
        return function(*arguments)
    try:
        return sandbox.call(function, *arguments)
    except sandbox.Lost as lost:
        raise RunError(f"The study's own code failed on this sample: {lost}") from None
