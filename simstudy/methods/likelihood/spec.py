"""A likelihood as a study states it."""

from collections.abc import Mapping
from dataclasses import dataclass

from simstudy.design.formula import Formula
from simstudy.expressions import Expression
from simstudy.families.base import Family
from simstudy.families.links import Link
from simstudy.keys import Identity


@dataclass(frozen=True)
class ModelSpec:
    """`formulas` holds the first parameter's, then those of any others that have one."""

    family: Family
    formulas: Mapping[str, Formula]
    link: Link
    known: Mapping[str, Expression]  # trials, lower, upper, event
    hold: Mapping[str, Expression]
    estimator: str
    weights: Expression | None = None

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
        ).plus(weights=self.weights)

    @property
    def small_sample(self) -> bool:
        """Whether a dispersion is estimated on n − p degrees of freedom, so that t and F apply."""
        return self.estimator in ("ols", "quasi")

    @property
    def weights_are_precisions(self) -> bool:
        """As in R, a normal row's variance is σ²/w. In other families, w multiplies its log-likelihood."""
        return self.weights is not None and "ols" in self.family.estimators

    @property
    def formula(self) -> Formula:
        return self.formulas[self.family.estimated[0].name]

    @property
    def response(self) -> Expression:
        assert self.formula.response is not None
        return self.formula.response

    @property
    def expressions(self) -> list[Expression]:
        inside = [expression for formula in self.formulas.values() for expression in formula.expressions]
        return [*inside, *self.known.values(), *self.hold.values(), *([self.weights] if self.weights else [])]

    @property
    def given(self) -> list[Expression]:
        """What the model conditions on. Whether a time is an event is part of the response."""
        return [
            each
            for each in self.expressions
            if each is not self.response and each is not self.known.get("event")
        ]
