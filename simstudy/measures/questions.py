"""What a study asks of its replicates."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from simstudy.measures import registry
from simstudy.measures.own import CHOSE, OwnMeasure, read_measure
from simstudy.measures.rows import MEASURED


@dataclass(frozen=True)
class Questions:
    """`own` are the study's own measures. `only` limits the measures to some."""

    level: float
    outcomes: Collection[str] = ()
    own: Mapping[str, OwnMeasure] = field(default_factory=dict)
    only: Collection[str] | None = None

    @classmethod
    def of(cls, level: float, outcomes: Collection[str], texts: Mapping[str, Any]) -> "Questions":
        return cls(
            level, outcomes, {name: read_measure(text, f"measures.{name}") for name, text in texts.items()}
        )

    @property
    def columns(self) -> list[str]:
        """Those that the measures of single methods read."""
        return list(
            dict.fromkeys([*MEASURED, *(c for each in self.own.values() for c, _ in each.fields.values())])
        )

    @property
    def names(self) -> list[str]:
        """The measures of single methods."""
        return list(registry.MEASURES | (registry.OUTCOME_MEASURES if self.outcomes else {})) + list(self.own)

    def is_rate(self, name: str) -> bool:
        return (
            self.own[name].is_rate if name in self.own else name in registry.RATES or name.startswith(CHOSE)
        )

    def asks(self, name: str) -> bool:
        return self.only is None or name in self.only
