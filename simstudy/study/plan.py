"""A study once it is understood: what to draw and what to fit in each scenario.

Everything here is plain, frozen and picklable. An identity holds just what the numbers depend on.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from simstudy.expressions import names
from simstudy.keys import key
from simstudy.methods.protocol import Method
from simstudy.plan.mechanism import Mechanism, canonical
from simstudy.usercode import UserFunction

if TYPE_CHECKING:
    from simstudy.plan.source import Source
    from simstudy.study.schema import Study


@dataclass(frozen=True)
class Scenario(Mechanism):
    """A mechanism, with the methods that are applied to its data.

    `as_tried` has any method that has since gained rows for further names, as it was before.
    """

    level: float
    methods: Mapping[str, Method]
    outcomes: Collection[str] = ()
    as_tried: Mapping[str, Method] = field(default_factory=dict, kw_only=True)

    def functions(self, methods: Iterable[str]) -> list[UserFunction]:
        """The user's code that making the data and fitting these methods runs."""
        fitting = [function for name in methods for function in self.methods[name].functions]
        return [self.process.function, *fitting] if self.process.function else fitting

    def files_read(self, methods: Iterable[str]) -> list[tuple[str, str | None]]:
        """The files that this code uses, each with the hash that it had when the plan was made."""
        return [each for function in self.functions(methods) for each in function.files.items()]

    @property
    def runs_user_code(self) -> bool:
        return bool(self.functions(self.methods))

    def stream_key(self, method: str) -> str:
        """What seeds a method's own random numbers. Gaining rows leaves them as they were."""
        return replace(self, methods={**self.methods, **self.as_tried}).fingerprint(method)

    def fingerprint(self, method: str) -> str:
        """A hash of everything in the study on which a method's results here depend."""
        chosen = self.methods[method]
        consulted = [name for part in chosen.procedure.walk() for name in part.estimands]
        estimands = {name: self.estimands[name] for name in consulted if name in self.estimands}
        used = names(*(expression for each in estimands.values() for expression in each.expressions))
        used += chosen.reads(self.keys, self.values)
        inputs = {name: self.keys.get(name, canonical(self.values.get(name))) for name in (*used, "")}
        tested = [self.test_rows] if chosen.reads_test_rows else []
        return key(self.seed, self.id, self.rows, self.level, chosen, estimands, inputs, *tested)


@dataclass(frozen=True)
class Plan:
    """`study` is the validated study, with its seed and any overrides filled in."""

    study: "Study"
    source: "Source"
    scenarios: tuple[Scenario, ...]
    seed_was_drawn: bool

    @property
    def name(self) -> str:
        return Path(self.source.file or "study").stem

    @property
    def factors(self) -> list[str]:
        return list(dict.fromkeys(name for scenario in self.scenarios for name in scenario.factors))


def estimands_by_method(scenarios: Iterable[Scenario]) -> dict[str, list[str]]:
    """The rows that each method gives in any scenario."""
    methods = {id(method): method for scenario in scenarios for method in scenario.methods.values()}
    found: dict[str, dict[str, None]] = {}
    for method in methods.values():
        found.setdefault(method.name, {}).update(dict.fromkeys(method.estimands))
    return {name: list(estimands) for name, estimands in found.items()}
