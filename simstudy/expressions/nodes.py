"""The tree of a parsed expression."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from simstudy.keys import Identity


@dataclass(frozen=True)
class Literal:
    value: float | str

    @property
    def identity(self) -> Identity:
        return Identity("Literal", value=self.value)


@dataclass(frozen=True)
class Name:
    name: str

    @property
    def identity(self) -> Identity:
        return Identity("Name", name=self.name)


@dataclass(frozen=True)
class Call:
    """A function, a distribution, or an operator such as `+`, `[,]` (a list) or `[]` (indexing)."""

    function: str
    arguments: tuple["Node", ...]
    keywords: tuple[tuple[str, "Node"], ...] = ()

    @property
    def identity(self) -> Identity:
        return Identity("Call", function=self.function, arguments=self.arguments, keywords=self.keywords)


@dataclass(frozen=True)
class FitReference:
    """Something fitted: `coef.x`, `coef[2].x`, `sd_coef.x`, `fit.p`, `fit.p(x=1)[2]`.

    With a `step`, as in `ps.fit.p`, it is of an earlier step's fit and not of the method's own.
    """

    prefix: str
    name: str
    category: int | None = None
    covariates: tuple[tuple[str, "Node"], ...] = ()
    step: str = ""

    @property
    def indexed_name(self) -> str:
        """The coefficient's name where the index is an element or a level, as in `coef.x[2]`."""
        return self.name if self.category is None else f"{self.name}[{self.category}]"

    @property
    def identity(self) -> Identity:
        return Identity(
            "Fitted", prefix=self.prefix, name=self.name, category=self.category, covariates=self.covariates
        ).plus(step=self.step or None)


Node = Literal | Name | Call | FitReference


@dataclass(frozen=True)
class Expression:
    """A tree, with the text as typed and the place where it stands (`fish.yaml:12: data.y`)."""

    root: Node
    text: str = field(default="", compare=False)
    place: str = field(default="", compare=False)

    @cached_property
    def identity(self) -> Identity:
        return Identity("Expression", root=self.root)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(node.name for node in walk(self.root) if isinstance(node, Name))


def walk(node: Node) -> Iterator[Node]:
    """Yield a node and all below it."""
    yield node
    if isinstance(node, Call):
        for child in (*node.arguments, *(value for _, value in node.keywords)):
            yield from walk(child)
    elif isinstance(node, FitReference):
        for _, child in node.covariates:
            yield from walk(child)


def written_out(node: Node, definitions: Mapping[str, Node]) -> Node:
    """With what each of these names stands for in its place."""
    if isinstance(node, Call):
        arguments = tuple(written_out(each, definitions) for each in node.arguments)
        keywords = tuple((word, written_out(each, definitions)) for word, each in node.keywords)
        return Call(node.function, arguments, keywords)
    return definitions.get(node.name, node) if isinstance(node, Name) else node


def names(*expressions: Expression | None) -> list[str]:
    """The names that the expressions read, each once, in order of appearance."""
    return list(dict.fromkeys(name for each in expressions if each for name in each.names))


def step_references(expressions: Iterable[Expression]) -> list[FitReference]:
    """What they read of the fits of earlier steps."""
    nodes = (node for each in expressions for node in walk(each.root))
    return list(dict.fromkeys(node for node in nodes if isinstance(node, FitReference) and node.step))


def own_references(expression: Expression) -> list[FitReference]:
    """What an estimate reads of its method's own fit, as against those of earlier steps."""
    return [node for node in walk(expression.root) if isinstance(node, FitReference) and not node.step]
