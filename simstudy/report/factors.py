"""The factors of a study, and how they are spread over a figure's axis and panels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from simstudy.arrays import Array
from simstudy.report.words import plain, shortened
from simstudy.store.manifest import Manifest

_LONGEST = 60


@dataclass(frozen=True, eq=False)
class Factor:
    """`codes` gives each scenario's level. A level is None in the scenarios that lack the factor."""

    name: str
    levels: tuple[Any, ...]
    codes: Array

    @property
    def numeric(self) -> bool:
        return all(_is_number(level) and math.isfinite(level) for level in self.levels)

    @cached_property
    def texts(self) -> list[str]:
        """The levels in words. Long ones are cut, and numbered if that makes two look alike."""
        texts = [shortened(plain(level), _LONGEST) for level in self.levels]
        if len(set(texts)) == len(texts):
            return texts
        return [f"{text} (level {index})" for index, text in enumerate(texts, 1)]

    def value(self, scenario: int) -> Any:
        return self.levels[self.codes[scenario]]


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def varied_factors(manifest: Manifest) -> list[Factor]:
    """The factors that differ between scenarios. Numbers are sorted, and other levels keep their order."""
    found = []
    for name in manifest.factors:
        values = [scenario.factors.get(name) for scenario in manifest.scenarios]
        keys: list[Any] = [value if _is_number(value) else repr(value) for value in values]
        levels = dict(zip(keys, values, strict=True))
        order = sorted(levels) if all(map(_is_number, values)) else list(levels)
        if len(order) > 1:
            code = {key: index for index, key in enumerate(order)}
            found.append(Factor(name, tuple(levels[key] for key in order), np.array([code[k] for k in keys])))
    return found


def groups(factors: Sequence[Factor], count: int) -> list[Array]:
    """The scenarios that share their levels of these factors, with the last factor changing fastest."""
    members: dict[tuple[int, ...], list[int]] = {}
    for scenario in range(count):
        members.setdefault(tuple(factor.codes[scenario] for factor in factors), []).append(scenario)
    return [np.array(members[key]) for key in sorted(members)]


def others(factors: Sequence[Factor], along: Factor) -> list[Factor]:
    """The factors that tell panels apart. One that merely follows `along` does not."""
    count = len(along.codes)
    return [each for each in factors if len(groups([along, each], count)) > len(along.levels)]


def lines(factors: Sequence[Factor], along: Factor) -> list[Array]:
    """The scenarios that differ only along a factor, in its order."""
    return [each[along.codes[each].argsort()] for each in groups(others(factors, along), len(along.codes))]


def spaced(items: Sequence[int] | Array, most: int) -> list[int]:
    """At most so many of the items, evenly spread from the first to the last."""
    positions = np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)
    return [int(items[position]) for position in positions]


def level_labels(factor: Factor) -> list[str]:
    """Short, unless that would make two levels look alike."""
    short = [f"{level:.4g}" if isinstance(level, float) else plain(level) for level in factor.levels]
    return short if len(set(short)) == len(short) else factor.texts
