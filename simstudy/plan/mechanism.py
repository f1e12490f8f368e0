"""How a scenario's data arise, and its true values. Everything here is plain, frozen and picklable."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from simstudy.expressions import Call, Expression, Name, Node, Value, names, walk
from simstudy.families.registry import find_distribution
from simstudy.keys import Identity
from simstudy.usercode import UserFunction


@dataclass(frozen=True)
class SimulatedTruth:
    """The population average of an expression, or a method's large-sample limit."""

    average: Expression | None
    limit: str | None
    rows: int
    place: str = field(default="", compare=False)

    @property
    def identity(self) -> Identity:
        return Identity("SimulatedTruth", average=self.average, limit=self.limit, rows=self.rows)


@dataclass(frozen=True)
class Estimand:
    """A workflow puts a number in place of a simulated truth before anything is drawn, with its `mcse`."""

    truth: Expression | SimulatedTruth
    h0: Expression | None = None
    mcse: float | None = None

    @property
    def expressions(self) -> list[Expression]:
        truth = self.truth.average if isinstance(self.truth, SimulatedTruth) else self.truth
        return [expression for expression in (truth, self.h0) if expression]

    @property
    def identity(self) -> Identity:
        return Identity("Estimand", truth=self.truth, h0=self.h0)


@dataclass(frozen=True)
class SolvedConstant:
    """The value `between` two ends at which a statistic of so many `rows` reaches its target.

    The statistic also `depends_on` some other solved constants. Until a workflow has solved it, and given its
    `mcse`, the middle of the range stands in.
    """

    statistic: Expression
    target: float
    between: tuple[float, float]
    rows: int
    depends_on: tuple[str, ...]
    place: str = field(default="", compare=False)
    mcse: float | None = None

    @property
    def identity(self) -> Identity:
        return Identity(
            "SolvedConstant",
            statistic=self.statistic,
            target=self.target,
            between=self.between,
            rows=self.rows,
        )


@dataclass(frozen=True)
class CovariateTable:
    """Columns of a user's data file, each (1, rows)."""

    columns: Mapping[str, Value] = field(repr=False, compare=False)
    digest: str
    rows: int
    resample: bool
    repeat: tuple[tuple[str, int], ...] = ()  # how the file's groups were repeated to give these rows

    @property
    def identity(self) -> Identity:
        return Identity("CovariateTable", digest=self.digest, rows=self.rows, resample=self.resample).plus(
            repeat=self.repeat or None
        )


def draws_in(expression: Expression) -> list[Call]:
    """Its calls of distributions, the outermost first."""
    return [
        node for node in walk(expression.root) if isinstance(node, Call) and find_distribution(node.function)
    ]


@dataclass(frozen=True)
class RandomSizes:
    """The `column` that is `rep(labels, times)`, where `times` is drawn for each of the labels."""

    column: str
    labels: Node
    times: Node


@dataclass(frozen=True)
class Process:
    """How data arise, in order: covariates from a file, fixed columns, a user's function, columns."""

    covariates: CovariateTable | None
    fixed: Mapping[str, Expression]
    function: UserFunction | None
    data: Mapping[str, Expression]

    @property
    def random_sizes(self) -> RandomSizes | None:
        """The first column, if it makes groups of random sizes. The number of rows then follows from it."""
        name, first = next(iter({**self.fixed, **self.data}.items()), ("", None))
        if first is None or self.covariates or self.function:
            return None
        match first.root:
            case Call("rep", (labels, times), ()) | Call("rep", (labels,), (("times", times),)):
                return RandomSizes(name, labels, times) if draws_by_row(times) else None
        return None

    def ancestors(self, wanted: Iterable[str]) -> set[str]:
        """These names, and all the columns, factors and constants that their expressions derive from."""
        found = set(wanted)
        if (sizes := self.random_sizes) and not found.isdisjoint(["n", *self.fixed, *self.data]):
            found.add(sizes.column)  # which makes their rows
        for name, expression in reversed([*self.fixed.items(), *self.data.items()]):
            if name in found:
                found.update(names(expression))
        return found

    def sources_of_missing(self, wanted: Iterable[str]) -> list[str]:
        """The columns, among these and their ancestors, in which values go missing."""
        from_file = self.covariates.columns if self.covariates else {}
        sources = {name for name, value in from_file.items() if value.missing is not None}
        sources |= {name for name, each in {**self.fixed, **self.data}.items() if "NA" in names(each)}
        return sorted(sources & self.ancestors(wanted))

    def draws_rows(self, wanted: Iterable[str]) -> bool:
        """Whether any of these columns can differ from row to row in a new way in each replicate."""
        behind = self.ancestors(wanted)
        from_file = self.covariates.columns if self.covariates and self.covariates.resample else {}
        draws = (call for name in behind & self.data.keys() for call in draws_in(self.data[name]))
        return not behind.isdisjoint(from_file) or any(
            ("per", Name("replicate")) not in call.keywords for call in draws
        )


def draws_by_row(root: Node) -> bool:
    calls = (node for node in walk(root) if isinstance(node, Call))
    return any(find_distribution(call.function) and "per" not in dict(call.keywords) for call in calls)


def canonical(value: Any) -> Any:
    """A factor's value as it is hashed: 1 and 1.0 are the same."""
    if isinstance(value, list):
        return [canonical(item) for item in value]
    return float(value) + 0.0 if isinstance(value, int | float) else value


@dataclass(frozen=True)
class Mechanism:
    """The data-generating mechanism of one cell of the design.

    `factors` label it in the output, and `values` are those with the constants. `rows` is None where it is
    drawn, or a user's function decides it. `keys` has, for each column, a hash of all that it depends on,
    which also seeds it; further entries are for the user's function ("") and the rows of a data file.
    """

    number: int
    id: str
    factors: Mapping[str, Any]
    values: Mapping[str, Any]
    rows: int | None
    seed: int
    process: Process
    keys: Mapping[str, str]
    estimands: Mapping[str, Estimand]
    test_rows: int | None = field(default=None, kw_only=True)
    solved: Mapping[str, SolvedConstant] = field(default_factory=dict, kw_only=True)

    def where(self, used: list[str] | None = None) -> str:
        """As in " where n = 10, phi = 0.25", for the factors among `used`."""
        pairs = [f"{name} = {value}" for name, value in self.factors.items() if used is None or name in used]
        return f" where {', '.join(pairs)}" if pairs else ""
