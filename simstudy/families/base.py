"""What a distribution states in order to be drawn from, and what a family adds in order to be fitted."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np

from simstudy.arrays import Array, Index, pick, row_sum
from simstudy.errors import InputError
from simstudy.expressions import Call, Literal, Node
from simstudy.expressions.evaluate import bind
from simstudy.families.domains import BINARY, NON_NEGATIVE, PROBABILITY, REAL, Domain
from simstudy.families.links import IDENTITY, Link
from simstudy.families.row import RowFormulas
from simstudy.keys import Identity


@dataclass(frozen=True)
class Parameter:
    """One argument of a distribution.

    A `known` one, such as trials, is given to a fit instead of being estimated. `scale` is the working
    scale, on which the family states its derivatives; `bounds` are limits on that scale which an
    estimate can reach. `links` are those a formula may use, the default first. `rank` is 1 for a vector
    and 2 for a matrix. An estimate of 0 or less is compared with the fits at its `probes`.
    """

    name: str
    domain: Domain
    scale: Link = IDENTITY
    links: tuple[Link, ...] = ()
    bounds: tuple[float, float] = (-np.inf, np.inf)
    known: bool = False
    default: float | None = None
    rank: int = 0
    probes: tuple[float, ...] = ()


class Distribution(ABC):
    """Something to draw from. `parameters` are in the order of a call."""

    name: str
    parameters: tuple[Parameter, ...]
    keywords_only = False
    always_finite = False  # its draws are, so they need no pass to check them

    @abstractmethod
    def sample(self, rng: np.random.Generator, shape: tuple[int, int], given: Mapping[str, Array]) -> Array:
        """Draw `shape` = (B, n) values, or (B, n, K) vectors. Each of `given` is (B|1, n|1, ...)."""

    def arguments(self, call: Call) -> dict[str, Node]:
        """Each parameter's argument in a call, with the defaults filled in and `per` left out."""
        order = [parameter.name for parameter in self.parameters]
        if self.keywords_only and call.arguments:
            usage = ", ".join(f"{name}=..." for name in order)
            raise InputError(
                f"programs differ in the order of these arguments, so name them: {self.name}({usage})"
            )
        keywords = tuple(pair for pair in call.keywords if pair[0] != "per")
        defaults = {p.name: Literal(float(p.default)) for p in self.parameters if p.default is not None}
        given = defaults | bind(Call(self.name, call.arguments, keywords), order, 0)
        if absent := [name for name in order if name not in given]:
            raise InputError(f"{self.name}({', '.join(order)}) needs {' and '.join(absent)}")
        return {name: given[name] for name in order}

    def check(self, given: Mapping[str, Array]) -> None:
        """Raise InputError for parameter values that cannot be drawn from."""
        for parameter in self.parameters:
            if parameter.name in given:
                parameter.domain.require(parameter.name, given[parameter.name])

    def levels(self, given: Mapping[str, Array]) -> int | None:
        """K, where a draw is one of the categories 0 to K − 1."""
        return None

    @property
    def identity(self) -> object:
        return Identity(self.name)


@dataclass(frozen=True)
class Observed:
    """The responses of a batch.

    `y` is (B|1, n), or (B|1, n, K) for counts by category, and each known quantity is (B|1, n|1).
    `weights` (B, n) are frequencies: 0 for a row that is left out, which then holds a copy of a sound row.
    """

    y: Array
    known: Mapping[str, Array] = field(default_factory=dict)
    weights: Array | None = None

    @property
    def rows(self) -> int:
        return int(self.y.shape[1])

    @cached_property
    def count(self) -> Array:
        """The rows in use, (B|1, 1)."""
        return self.total(np.ones((1, 1), self.y.dtype))

    def total(self, values: Array) -> Array:
        """The sum over the rows in use, (B|1, 1)."""
        return row_sum(values, self.weights, self.rows)[:, None]

    def mean(self, values: Array) -> Array:
        mean: Array = self.total(values) / self.count
        return mean

    def take(self, index: Index) -> "Observed":
        known = {name: pick(values, index) for name, values in self.known.items()}
        return Observed(
            pick(self.y, index), known, None if self.weights is None else pick(self.weights, index)
        )


@dataclass(frozen=True)
class Terms:
    """Each row's log-likelihood, without `Family.constant`, and its derivatives on the working scales.

    `score[i]` is ∂ℓ/∂η_i. `information[i, j]`, for i ≤ j, is −∂²ℓ/∂η_i∂η_j. All broadcast to (B, n).
    """

    value: Array
    score: Sequence[Array]
    information: Mapping[tuple[int, int], Array]

    def products(self) -> dict[tuple[int, int], Array]:
        """The products of the scores, whose expectation is the expected information."""
        return {(i, j): self.score[i] * self.score[j] for i, j in self.information}

    def replaced(self, rows: Array, other: "Terms") -> "Terms":
        """With the other's terms in some rows."""
        score = [np.where(rows, theirs, mine) for mine, theirs in zip(self.score, other.score, strict=True)]
        information = {
            pair: np.where(rows, other.information[pair], mine) for pair, mine in self.information.items()
        }
        return Terms(np.where(rows, other.value, self.value), score, information)

    def plus(self, other: "Terms", weight: float) -> "Terms":
        score = [mine + weight * theirs for mine, theirs in zip(self.score, other.score, strict=True)]
        information = {
            pair: mine + weight * other.information[pair] for pair, mine in self.information.items()
        }
        return Terms(self.value + weight * other.value, score, information)


@dataclass(frozen=True)
class Escape:
    """How each row restricts a direction Δη in which the likelihood never falls.

    `contrast` has an entry for each of the leading predictors; the others must stay put. Rows where
    `rising` holds need contrast·Δη ≥ 0, and rows where `falling` holds need contrast·Δη ≤ 0. A row with
    both is anchored. If an `unbounded` restriction can hold strictly, the likelihood has no upper limit.
    """

    contrast: tuple[float | Array, ...]
    rising: Array
    falling: Array
    unbounded: bool = False


class Guide(Protocol):
    """What a family may use to find its start."""

    def regress(self, values: Array) -> Array:
        """The least-squares fit of the first parameter's formula to values on its working scale."""

    def rounding(self) -> Array:
        """The relative error (B|1, 1) that `regress` may have."""

    def held(self, name: str) -> Array | None:
        """A parameter's working value, if it is held."""


class Family(Distribution):
    """A distribution that can be fitted.

    Its estimated parameters each have a predictor η of shape (B|1, n|1), on the parameter's working
    scale, and a vector has `width` of them. The formula models the first parameter.
    """

    support: Domain = REAL
    discrete = False
    censored = False  # takes `event`, 1 in the rows that are not censored
    estimators: tuple[str, ...] = ("ml",)
    sum_is_sufficient = False  # without covariates, a fit depends on the total of y alone
    constrained = False  # the parameters limit one another, and `log_barrier` says how
    derived: tuple[str, ...] = ()  # what `fit.` offers besides the parameters
    limiting_family: "LimitingFamily | None" = None
    drawable = True
    exact_derivatives = True  # or else they are numerical, and `expected` may be indefinite
    levels_off = False  # the likelihood can stay positive as a second parameter goes to 0 or ∞
    collapsed: float | None = None  # the second predictor, once the rows that stay are fitted exactly
    single_precision = False  # `terms` and `guess` keep float32 as it is, so the first steps may use it
    formulas: RowFormulas | None = None  # what `terms` computes with, if a kernel can too

    @property
    def estimated(self) -> tuple[Parameter, ...]:
        return tuple(parameter for parameter in self.parameters if not parameter.known)

    def for_quasi(self) -> "Family":
        """The family as the quasi estimator sees it: a mean and a variance, so y need not be whole."""
        relaxed = copy.copy(self)
        relaxed.support = PROBABILITY if self.support == BINARY else NON_NEGATIVE
        return relaxed

    def holding(self, names: Collection[str]) -> "Family":
        """The family for a fit that holds these parameters, and so needs no derivatives in them."""
        return self

    def sized_for(self, observed: Observed) -> "Family":
        """The family for a batch, where the responses decide how many parameters it has."""
        return self

    def width(self, observed: Observed) -> int:
        """The number of predictors of a parameter that is a vector."""
        return 1

    def idle(self, observed: Observed) -> Array:
        """How many of the batch's parameters each data set has no use for, (B|1,)."""
        return np.zeros(1, int)

    def response(self, y: Array, levels: int | None) -> Array:
        """The response as `terms` wants it. `levels` is the number of categories, where that is known."""
        return y

    def informs(self, observed: Observed) -> Array:
        """Which rows say anything about the parameters, and so count towards the degrees of freedom."""
        return np.ones((1, 1), bool)

    def informative_weights(self, observed: Observed) -> Array | None:
        """The rows' weights, with 0 too for those that do not inform."""
        informs = self.informs(observed)
        if informs.all():
            return observed.weights
        weights = np.ones((1, observed.rows)) if observed.weights is None else observed.weights
        return np.asarray(informs * weights)

    def faults(self, observed: Observed) -> list[tuple[Array, str]]:
        """Rows outside the support, before `response`, as masks each with what must hold instead."""
        faults = self.support.faults("the response", observed.y)
        domains = {"event": BINARY} | {parameter.name: parameter.domain for parameter in self.parameters}
        for name, values in observed.known.items():
            faults += domains[name].faults(name, values)
        return faults

    @abstractmethod
    def terms(self, observed: Observed, eta: Sequence[Array]) -> Terms: ...

    @abstractmethod
    def constant(self, observed: Observed) -> Array:
        """Each row's part of the log-density that is free of parameters."""

    def expected(self, observed: Observed, eta: Sequence[Array]) -> Mapping[tuple[int, int], Array]:
        """Each row's expected information. Without a closed form, something with that expectation."""
        return self.terms(observed, eta).information

    @abstractmethod
    def guess(self, observed: Observed, guide: Guide) -> Sequence[Array]:
        """Rough values of each predictor. Their regressions on the formulas are the start.

        An infinite second predictor says that the first fits the data exactly, as with sd = 0.
        """

    def other_starts(
        self, observed: Observed, found: Callable[[], Sequence[Array]]
    ) -> Sequence[Sequence[Array]]:
        """Predictors near which there may be a higher maximum than the one `found`, or else NaN."""
        return ()

    def natural(self, eta: Sequence[Array]) -> dict[str, Array]:
        """The estimated parameters as `sample` takes them."""
        return {p.name: p.scale.inverse(value) for p, value in zip(self.estimated, eta, strict=True)}

    def given(self, observed: Observed, eta: Sequence[Array]) -> dict[str, Array]:
        """All that `sample` needs, to draw responses like those observed."""
        return self.natural(eta) | dict(observed.known)

    def escapes(self, observed: Observed) -> Sequence[Escape]:
        """When coefficients can run off to infinity. None are listed if the data never say so."""
        return ()

    def log_barrier(self, observed: Observed, eta: Sequence[Array]) -> Terms:
        """For a `constrained` family: the log of the distance to the edge of the parameter space."""
        raise NotImplementedError

    def cumulants(self, observed: Observed, eta: Sequence[Array]) -> tuple[Array, Array]:
        """For the firth estimator: the first two derivatives of the information in η."""
        raise NotImplementedError


class LimitingFamily(Family):
    """The model that a family tends to as its coefficients and its second parameter grow together."""

    @abstractmethod
    def is_supremum(self, observed: Observed, eta: Sequence[Array], offset: Array | None) -> Array:
        """Whether this model's maximum, at `eta`, beats every member of the family. (B,)"""


def tabulated(function: Callable[[Array], Array], counts: Array) -> Array:
    """function(counts), through a table where the counts are few and whole."""
    top = counts.max()
    if top < counts.size / 4 and np.array_equal(whole := counts.astype(np.intp), counts):
        return function(np.arange(top + 1)).take(whole)
    return function(counts)
