"""A control for each factor and constant, and the check of what the page sends for it.

A study reads a text as arithmetic or as an option, so a text from the page only ever picks a level.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from simstudy.errors import InputError, unknown
from simstudy.explore.numbers import Json
from simstudy.numerics.rounding import round_values
from simstudy.study import grid
from simstudy.study.class_questions import is_number, settable_names
from simstudy.study.plan import Plan

SCENARIOS = "scenarios"  # the control that picks an entry of that key
Settings = Mapping[str, Any]  # for each control a number, a list of numbers, or the label of a level
_LONGEST_VECTOR = 8  # that can be typed


def _label(level: Any) -> str:
    if isinstance(level, Mapping):
        return ", ".join(f"{name} = {_label(each)}" for name, each in level.items())
    if isinstance(level, list):
        return f"[{', '.join(map(_label, level))}]"
    return str(level).lower() if isinstance(level, bool) else str(level)


@dataclass(frozen=True)
class Control:
    name: str
    levels: Sequence[Any]

    @property
    def kind(self) -> str:
        first = self.levels[0]
        if all(map(is_number, self.levels)):
            return "slider"
        typed = isinstance(first, list) and len(first) <= _LONGEST_VECTOR and all(map(is_number, first))
        return "vector" if typed and len(self.levels) == 1 else "menu"

    def setting(self, level: Any) -> Any:
        return _label(level) if self.kind == "menu" else level

    @property
    def own(self) -> list[Any]:
        """The settings of the study's own levels."""
        return sorted(self.levels) if self.kind == "slider" else [*map(self.setting, self.levels)]

    @property
    def stops(self) -> list[Any]:
        """Where a slider can rest: the levels, and round values around them. Other numbers can be typed."""
        if self.kind != "slider":
            return self.own
        low, high = min(self.levels), max(self.levels)
        if self.name == "n":
            # Past 1,500 rows, a thousand replicates are a long run, which may wait for the compiler.
            more = _whole_stops(low / 2, min(4 * high, max(high, 1500)))
        elif low >= 0 and high >= 1 and not any(level % 1 for level in self.levels):
            more = _whole_stops(low / 10, 4 * high)
        else:
            more = _fractional_stops(low, high)
        return sorted({*self.levels, *more})

    def level(self, setting: object) -> Any:
        """What goes into the study."""
        if self.kind == "menu":
            if not isinstance(setting, str) or setting not in self.own:
                raise InputError(f"{self.name}: {unknown('level', str(setting)[:60], self.own)}")
            return self.levels[self.own.index(setting)]
        if self.kind == "slider":
            if not is_number(setting):
                raise InputError(f"{self.name} must be a number")
        elif not (isinstance(setting, list) and 0 < len(setting) <= 50 and all(map(is_number, setting))):
            raise InputError(f"{self.name} must be numbers with commas between them")
        return setting

    def described(self) -> Json:
        return {"name": self.name, "kind": self.kind, "stops": self.stops, "levels": self.own}


def _whole_stops(above: float, most: float) -> list[float]:
    round_sizes = (
        size * 10**power for size in (10, 12, 15, 20, 25, 30, 40, 50, 60, 80) for power in range(7)
    )
    return [each for each in (*range(21), *round_sizes) if above < each <= max(most, 10)]


def _fractional_stops(low: float, high: float) -> list[float]:
    size = max(abs(low), abs(high))
    if 0 < size < 0.02:
        ends = min(4 * low, low / 4), 4 * size
    elif size < 1:  # perhaps a probability or a correlation
        ends = -0.999 if low < 0 else 0.001 * (low > 0), 0.999
    else:
        ends = 2 * low if low < 0 else low / 4, 2 * high if high > 0 else size / 2
    return [float(f"{each:z.12g}") for each in round_values(*ends, 101)[0]]


def controls_of(plan: Plan) -> list[Control]:
    """What is solved for, or worked out from other values, follows those and has no control."""
    study = plan.study
    controls = [Control(SCENARIOS, [dict(each) for each in study.scenarios])] if study.scenarios else []
    for name in settable_names(study):
        levels = {_label(each.values[name]): each.values[name] for each in plan.scenarios}
        # As in [2 * m, 3 * m], whose values depend on m.
        follows = any(
            name in grid.derived_from(study, [other]) for other in grid.declared(study) if other != name
        )
        controls.append(Control(name, study.factors[name] if follows else list(levels.values())))
    return controls


def opening_settings(plan: Plan, controls: Sequence[Control]) -> Settings:
    """The middle levels, or the study's first scenario that is not excluded."""
    if plan.study.exclude is None:
        return {each.name: each.own[(len(each.own) - 1) // 2 * (each.kind == "slider")] for each in controls}
    values = plan.scenarios[0].values

    def first(control: Control) -> Any:
        if control.name == SCENARIOS:
            agreement = [sum(values.get(k) == v for k, v in each.items()) for each in control.levels]
            return control.own[agreement.index(max(agreement))]
        return (
            setting if (setting := control.setting(values[control.name])) in control.own else control.own[0]
        )

    return {each.name: first(each) for each in controls}
