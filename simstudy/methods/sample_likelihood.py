"""What a kind of method offers so that a class can watch its likelihood on one data set."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from simstudy.arrays import Array
from simstudy.expressions import Expression, Value
from simstudy.keys import Identity


class Models(Protocol):
    """The distribution of the response under G sets of parameters. What it cannot give is None."""

    def density(self, points: Array) -> Array | None:
        """(G, Y) densities or probabilities at (Y,) responses or category numbers, averaged over the rows."""

    def survival(self, times: Array, rows: Array) -> Array | None:
        """(G, T) chances of outliving the times, averaged over the rows in an (n,) mask."""

    def moments(self, columns: Mapping[str, Value]) -> tuple[Array, Array] | None:
        """The (G, X) means and standard deviations in X new rows."""


@dataclass(frozen=True)
class Trace:
    """At (G,) values: the log-likelihood less its maximum, its slope, and its quadratic approximation."""

    loglik: Array
    score: Array
    quadratic: Array
    models: Models


@dataclass(frozen=True)
class NewtonStep:
    """The log-likelihood at `value`, and the parabola through there, at some `values`."""

    value: float
    loglik: float
    values: Array
    parabola: Array


@dataclass(frozen=True)
class Surface:
    """The log-likelihood less its maximum, (Y, X), over the values `x` and `y` of the two `names`.

    It is `profiled` if it is maximised over further parameters. `peak` is where its maximum lies.
    """

    names: tuple[str, str]
    x: Array
    y: Array
    loglik: Array
    peak: tuple[float, float]
    profiled: bool


class SampleLikelihood(Protocol):
    """The likelihood of one estimand on one data set, maximised over any other parameters.

    Methods with one `identity` have the same. Nothing is fitted until more is asked, which may raise NoCurve.
    """

    @property
    def identity(self) -> Identity: ...

    @property
    def response(self) -> Expression: ...

    @property
    def estimate(self) -> float: ...

    @property
    def kind(self) -> str:
        """As in "profile likelihood"."""

    @property
    def span(self) -> tuple[float, float]:
        """The values worth drawing."""

    def interval(self, level: float) -> tuple[float, float, float]:
        """The limits of the likelihood interval, and the log-likelihood there less its maximum."""

    def trace(self, values: Array) -> Trace: ...

    def grid_search(self) -> list[tuple[Array, Array]]:
        """The values tried in each round, with their log-likelihoods."""

    def newton_steps(self) -> list[NewtonStep]: ...

    def surface(self) -> Surface: ...
