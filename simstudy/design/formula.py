"""Formulas as in R. `terms` multiplies them out, and the expression language reads each variable."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cache, partial

from simstudy import limits
from simstudy.design.terms import Interaction, expand, label
from simstudy.errors import InputError, at
from simstudy.expressions import Call, Expression, Literal, Name, Node, parse, walk
from simstudy.expressions.functions import CONDITIONS
from simstudy.keys import Identity

_TYPOGRAPHY = str.maketrans("∼˜−", "~~-")
_ADVICE = {
    "bs": "write a natural spline, as in ns(x, 3)",
    "Surv": "write time ~ x, and name the event column with the key event",
    "strata": "name the column with the key strata, as in strata: site",
    "cluster": "write se: cluster(COLUMN)",
}


@dataclass(frozen=True)
class Variable:
    """What a term is made of: a column, or an expression of columns. Text is always categorical."""

    label: str
    expression: Expression
    categorical: bool = False

    @property
    def logical(self) -> bool:
        """As in R, a condition such as I(x > 0) has two levels."""
        root = self.expression.root
        return not self.categorical and isinstance(root, Call) and root.function in CONDITIONS

    @property
    def identity(self) -> Identity:
        return Identity(
            "Variable", label=self.label, expression=self.expression, categorical=self.categorical
        )


Term = tuple[Variable, ...]  # an interaction; the intercept is ()


@dataclass(frozen=True)
class RandomTerm:
    """`(1 + x | g)`: correlated effects of the `terms`, for each combination of the `groups`."""

    terms: tuple[Term, ...]
    groups: Term

    @property
    def variables(self) -> list[Variable]:
        return _variables(self.terms)

    @property
    def identity(self) -> Identity:
        return Identity("RandomTerm", terms=self.terms, groups=self.groups)


@dataclass(frozen=True)
class Formula:
    """`terms` and `variables` are the fixed ones. `expressions` are all that the formula reads."""

    response: Expression | None
    terms: tuple[Term, ...]
    offsets: tuple[Expression, ...] = ()
    text: str = field(default="", compare=False)
    place: str = field(default="", compare=False)
    random: tuple[RandomTerm, ...] = ()
    written: tuple[Variable, ...] = field(default=(), compare=False)  # in the order of the text

    @property
    def variables(self) -> list[Variable]:
        return _variables(self.terms)

    @property
    def expressions(self) -> list[Expression]:
        sides = [self.response] if self.response else []
        random = [term for each in self.random for term in (*each.terms, each.groups)]
        variables = _variables([*self.terms, *random])
        return [*sides, *(variable.expression for variable in variables), *self.offsets]

    @property
    def identity(self) -> Identity:
        fixed = Identity("Formula", response=self.response, terms=self.terms, offsets=self.offsets)
        return fixed.plus(random=self.random or None)


def _variables(terms: Iterable[Term]) -> list[Variable]:
    return list(dict.fromkeys(variable for term in terms for variable in term))


def parse_formula(text: str, place: str = "", *, random: bool = False) -> Formula:
    """Parse `y ~ x` or `~ x`, or raise InputError with the cause. `random` allows random effects."""
    with at(place):
        if len(text) > limits.EXPRESSION_CHARACTERS:
            raise InputError(f"a formula may have at most {limits.EXPRESSION_CHARACTERS:,} characters")
        sides = [side.strip() for side in text.translate(_TYPOGRAPHY).split("~")]
        if len(sides) != 2:
            raise InputError(f'a formula has one ~, as in y ~ x, but this is "{text[:80]}"')
        response = _variable(sides[0], place).expression if sides[0] else None
        expansion = expand(sides[1])
        if expansion.random and not random:
            raise InputError("this model cannot have random effects. For its SE, use se: cluster(COLUMN)")
        variable = cache(partial(_variable, place=place))

        def read(terms: list[Interaction]) -> tuple[Term, ...]:
            return tuple(tuple(map(variable, term)) for term in terms)

        terms = read(expansion.fixed)
        effects = tuple(RandomTerm(read(each), *read([groups])) for each, groups in expansion.random)
        offsets = [term for term in terms if _has_offset(term)]
        if any(len(term) > 1 for term in offsets) or any(_has_offset(*each.terms) for each in effects):
            raise InputError("an offset cannot be part of an interaction, or of a random effect")
        kept = tuple(term for term in terms if term not in offsets)
        if response and any(len(term) == 1 and term[0].expression == response for term in kept):
            raise InputError(f"the response {response.text} is also on the right of the ~")
        shifts = tuple(term[0].expression for term in offsets)
        written = tuple(map(variable, expansion.written))
        return Formula(response, kept, shifts, text, place, effects, written)


def _has_offset(*terms: Term) -> bool:
    return any(variable.label.startswith("offset(") for variable in _variables(terms))


def _variable(atom: str, place: str) -> Variable:
    expression = replace(parse(atom), place=place)
    root = _spelt_out(expression.root)
    categorical = False
    match root:
        case Call(function) if function in _ADVICE:
            raise InputError(f"{function}() is not part of formulas here: {_ADVICE[function]}")
        case Call("C" | "factor" | "as.factor", (inner,), ()):
            root, categorical = inner, True
        case Call("C" | "factor" | "as.factor"):
            raise InputError(f"{atom}: C() takes one column. Its lowest level is the reference")
        case Call("I" | "offset", (inner,), ()):
            root = inner
        case Call("cbind", columns, ()) if columns:
            root = Call("[,]", columns)
        case Literal():
            raise InputError(f"{atom} is not a column")
    name = root.name if isinstance(root, Name) and categorical else None
    return Variable(f"C({name})" if name else label(atom), replace(expression, root=root), categorical)


def _spelt_out(node: Node) -> Node:
    """R's center(x) and scale(x), in terms of mean and sd."""
    if not isinstance(node, Call):
        return node
    node = replace(node, arguments=tuple(map(_spelt_out, node.arguments)))
    if node.function not in ("center", "scale") or len(node.arguments) != 1 or node.keywords:
        return node
    (inner,) = node.arguments
    if sum(1 for _ in walk(inner)) > 1000:  # each level of nesting triples the tree
        raise InputError(f"{node.function}() is nested too deep")
    centred = Call("+", (inner, Call("-", (Call("mean", (inner,)),))))
    return centred if node.function == "center" else Call("/", (centred, Call("sd", (inner,))))
