"""What passes through the optional parts of the protocol."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from simstudy.arrays import Array
from simstudy.design.frame import Fault
from simstudy.draw.batch import Batch
from simstudy.errors import InputError
from simstudy.expressions import Expression, Node
from simstudy.families.base import Family
from simstudy.inference.dual import Dual
from simstudy.keys import Identity

if TYPE_CHECKING:
    from simstudy.methods.protocol import Procedure


@dataclass(frozen=True)
class Screening:
    """One real data set before its fit. `used` (n,) marks the complete rows, unless all are.

    `faults` are rows that the model cannot take. If it `drops_levels`, some category occurs only in
    incomplete rows, so the fit should be given the complete ones alone.
    """

    used: Array | None = None
    faults: tuple[Fault, ...] = ()
    drops_levels: bool = False
    notes: tuple[str, ...] = ()


class NoCurve(InputError):
    """There is no likelihood to draw for this estimand."""


@dataclass(frozen=True)
class CurveRequest:
    """`reported` are the limits that the method gave. `at` is a value to compare with the maximum, which
    `search` finds again by other means."""

    method: str
    estimand: str
    level: float
    reported: tuple[str, float, float]
    at: float | None = None
    search: bool = False


@dataclass(frozen=True)
class ByTotal:
    """The part of a method that depends on the counts in `response` through their total alone.

    `procedure` gives it, and the results that are `unknown` depend on more. It fails on a count above `most`.
    """

    procedure: "Procedure"
    response: Expression
    most: Node
    unknown: tuple[str, ...] = ()


class Information(Protocol):
    """A likelihood, as far as the Cramér-Rao bound needs it. `given` is what it conditions on."""

    @property
    def identity(self) -> Identity: ...

    @property
    def response(self) -> Expression: ...

    @property
    def given(self) -> list[Expression]: ...

    def at_truth(
        self, family: Family, true: Mapping[str, Array], batch: Batch
    ) -> tuple[Array, Callable[[Expression], Dual]] | None:
        """The (B, P, P) expected information, and what evaluates an estimate, at the true parameters.

        None unless one interior θ gives every row its true distribution: the `family` with these parameters.
        """
