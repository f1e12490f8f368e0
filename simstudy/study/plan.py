"""A study once it is understood: what to draw and what to fit in each scenario.

Everything here is plain, frozen and picklable. An identity holds just what the numbers depend on.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from simstudy.design.formula import Formula
from simstudy.expressions import Expression, names
from simstudy.families.base import Family
from simstudy.families.links import Link
from simstudy.keys import Identity, key
from simstudy.plan.mechanism import Mechanism, canonical
from simstudy.usercode import UserFunction

if TYPE_CHECKING:
    from simstudy.plan.source import Source
    from simstudy.study.schema import Study


def is_small_sample(estimator: str) -> bool:
    """Whether a dispersion is estimated on n − p degrees of freedom, so that t and F apply."""
    return estimator in ("ols", "quasi")


def default_interval(estimator: str) -> str:
    return "t" if is_small_sample(estimator) else "wald"


@dataclass(frozen=True)
class ModelSpec:
    """A likelihood. `formulas` holds the first parameter's, then those of any others that have one."""

    family: Family
    formulas: Mapping[str, Formula]
    link: Link
    known: Mapping[str, Expression]  # trials, lower, upper, event
    hold: Mapping[str, Expression]
    estimator: str

    @property
    def small_sample(self) -> bool:
        return is_small_sample(self.estimator)

    @property
    def formula(self) -> Formula:
        return self.formulas[self.family.estimated[0].name]

    @property
    def expressions(self) -> list[Expression]:
        inside = [expression for formula in self.formulas.values() for expression in formula.expressions]
        return [*inside, *self.known.values(), *self.hold.values()]

    @property
    def identity(self) -> Identity:
        return Identity(
            "ModelSpec",
            family=self.family,
            formulas=self.formulas,
            link=self.link,
            known=self.known,
            hold=self.hold,
            estimator=self.estimator,
        )


@dataclass(frozen=True)
class BuiltIn:
    """A model, and the inference drawn from it. `se` is "cluster" where `cluster` is given."""

    model: ModelSpec
    se: str
    cluster: Expression | None
    interval: str
    test: str
    resampling: str
    resamples: int
    estimates: Mapping[str, Expression]
    tests: Mapping[str, Formula]

    @property
    def point_estimator(self) -> "BuiltIn":
        """The same estimates, without the work that goes on standard errors, intervals and tests."""
        return replace(self, se="model", cluster=None, interval="wald", test="wald", tests={})

    @property
    def estimands(self) -> tuple[str, ...]:
        return (*self.estimates, *self.tests)

    @property
    def expressions(self) -> list[Expression]:
        return [*self.model.expressions, *self.estimates.values(), *([self.cluster] if self.cluster else [])]

    @property
    def identity(self) -> Identity:
        return Identity(
            "BuiltIn",
            model=self.model,
            se=self.se,
            cluster=self.cluster,
            interval=self.interval,
            test=self.test,
            resampling=self.resampling,
            resamples=self.resamples,
            estimates=self.estimates,
            tests=self.tests,
        )


@dataclass(frozen=True)
class Method:
    """`estimands` are the rows that it gives for each replicate, nested tests included."""

    name: str
    procedure: BuiltIn | UserFunction
    estimands: tuple[str, ...]
    fallback: "Method | None" = None
    timeout: float | None = None
    place: str = field(default="", compare=False)

    @property
    def chain(self) -> list["Method"]:
        """This method, then its fallbacks."""
        return [self, *(self.fallback.chain if self.fallback else [])]

    @property
    def identity(self) -> Identity:
        return Identity(
            "Method",
            name=self.name,
            procedure=self.procedure,
            estimands=self.estimands,
            fallback=self.fallback,
        )


@dataclass(frozen=True)
class Scenario(Mechanism):
    """A mechanism, with the methods that are applied to its data."""

    level: float
    methods: Mapping[str, Method]

    def fingerprint(self, method: str) -> str:
        """A hash of everything in the study on which a method's results here depend."""
        chosen = self.methods[method]
        estimands = {name: self.estimands[name] for name in chosen.estimands if name in self.estimands}
        used = names(*(expression for each in estimands.values() for expression in each.expressions))
        for link in chosen.chain:
            procedure = link.procedure
            used += (
                names(*procedure.expressions)
                if isinstance(procedure, BuiltIn)
                else [*self.keys, *procedure.takes(self.values, 1)]
            )
        inputs = {name: self.keys.get(name, canonical(self.values.get(name))) for name in (*used, "")}
        return key(self.seed, self.id, self.rows, self.level, chosen, estimands, inputs)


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
