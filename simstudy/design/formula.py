"""Formulas as in R. formulaic expands the algebra of terms; the expression language reads each variable."""

import re
import warnings
from dataclasses import dataclass, field, replace
from functools import lru_cache

from simstudy import limits
from simstudy.errors import InputError, at
from simstudy.expressions import Call, Expression, Literal, Name, Node, parse, walk
from simstudy.expressions.functions import CONDITIONS
from simstudy.expressions.parse import NAME
from simstudy.keys import Identity

_ADVICE = {
    "poly": "write the powers out, as in x + I(x^2)",
    "bs": "write the spline's terms out, as in x + I(maximum(x - 1, 0))",
    "ns": "write the spline's terms out, as in x + I(maximum(x - 1, 0))",
    "Surv": "write time ~ x, and name the event column with the key event",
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
class Formula:
    response: Expression | None
    terms: tuple[Term, ...]
    offsets: tuple[Expression, ...] = ()
    text: str = field(default="", compare=False)
    place: str = field(default="", compare=False)

    @property
    def variables(self) -> list[Variable]:
        return list(dict.fromkeys(variable for term in self.terms for variable in term))

    @property
    def expressions(self) -> list[Expression]:
        sides = [self.response] if self.response else []
        return [*sides, *(variable.expression for variable in self.variables), *self.offsets]

    @property
    def identity(self) -> Identity:
        return Identity("Formula", response=self.response, terms=self.terms, offsets=self.offsets)


def parse_formula(text: str, place: str = "") -> Formula:
    """Parse `y ~ x` or `~ x`, or raise InputError with the cause."""
    with at(place):
        if len(text) > limits.EXPRESSION_CHARACTERS:
            raise InputError(f"a formula may have at most {limits.EXPRESSION_CHARACTERS:,} characters")
        sides = text.replace("∼", "~").replace("˜", "~").replace("−", "-").split("~")
        if len(sides) != 2:
            raise InputError(f'a formula has one ~, as in y ~ x, but this is "{text[:80]}"')
        response = _variable(sides[0].strip(), place).expression if sides[0].strip() else None
        algebra, atoms = _mask(sides[1])
        variables = [_variable(atom, place) for atom in atoms]
        terms = [tuple(variables[i] for i in term) for term in _expand(algebra, sides[1].strip())]
        offsets = [term for term in terms if any(v.label.startswith("offset(") for v in term)]
        if any(len(term) > 1 for term in offsets):
            raise InputError("an offset cannot be part of an interaction")
        kept = tuple(term for term in terms if term not in offsets)
        return Formula(response, kept, tuple(term[0].expression for term in offsets), text, place)


def _mask(text: str) -> tuple[str, list[str]]:
    """Put v0, v1, ... in place of each name, with any brackets that follow it."""
    atoms: dict[str, str] = {}
    algebra, position = "", 0
    while match := re.compile(NAME).search(text, position):
        end = match.end()
        while opening := re.compile(r"\s*[(\[]").match(text, end):
            depth, end = 1, opening.end()
            while depth and end < len(text):
                depth += (text[end] in "([") - (text[end] in ")]")
                end += 1
        atom = text[match.start() : end]
        atoms.setdefault(label := _label(atom), atom)
        algebra += f"{text[position : match.start()]} v{list(atoms).index(label)} "
        position = end
    return algebra + text[position:], list(atoms.values())


def _label(atom: str) -> str:
    return atom.strip("`") if re.fullmatch("`[^`]+`", atom) else "".join(atom.split()).replace("**", "^")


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
    label = root.name if isinstance(root, Name) and categorical else None
    return Variable(f"C({label})" if label else _label(atom), replace(expression, root=root), categorical)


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


@lru_cache(maxsize=256)
def _expand(algebra: str, shown: str) -> list[tuple[int, ...]]:
    """The terms, lowest order first, each as the numbers of its variables."""
    algebra = " ".join(algebra.replace("**", "^").split())
    if not algebra:
        raise InputError("nothing follows the ~. For an intercept alone, write y ~ 1")
    if re.search(r"(v\d+|\(\s*v\d+\s*\))\s*\^", algebra):
        raise InputError(f'in "{shown}", ^ crosses terms, so x^2 would be x alone. Write I(x^2) for a square')
    if "|" in algebra:
        raise InputError(
            "random effects cannot be fitted. Use se: cluster(COLUMN), or a function of your own"
        )
    if "." in algebra and not re.search(r"\d\.|\.\d", algebra):
        raise InputError('"." is not part of formulas here. Name the covariates')
    if re.search(r"[^v\d\s+\-*/:^()]", algebra) or re.search(r"(?<![v\d^])(?<!\^ )([2-9]|\d\d)", algebra):
        raise InputError(f'cannot read "{shown[:80]}". Put arithmetic inside I(), as in I(2*x)')
    _check_size(algebra)
    from formulaic import Formula as Algebra  # slow to import, and a worker never needs it
    from formulaic.errors import FormulaicError

    try:
        with warnings.catch_warnings(action="ignore"):
            terms = [[factor.expr for factor in term.factors] for term in Algebra(algebra)]
        return [tuple(int(name[1:]) for name in term if name != "1") for term in terms]
    except (
        FormulaicError,
        RecursionError,
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        StopIteration,
    ):
        raise InputError(f'cannot read "{shown[:80]}". Join terms with +, as in y ~ x + z') from None


def _check_size(algebra: str) -> None:
    """Refuse an expansion that is too large before making it, from an upper bound on its terms."""
    stack: list[list[float]] = [[0, 1]]  # for each open bracket: the finished terms, and the current product
    last = 1.0
    operator = "+"
    for token in re.findall(r"v?\d+|\S", algebra):
        if token == "(":
            stack.append([0, 1])
            continue
        if token in "+-":
            stack[-1] = [sum(stack[-1]), 1]
        elif token in "*/":
            stack[-1][1] *= 2
        elif token == ")" and len(stack) > 1:
            last = sum(stack.pop())
            stack[-1][1] *= last
        elif token.isdigit() and operator == "^":
            stack[-1][1] *= max(min(last, 1e6), 2) ** min(int(token[:9]) - 1, 40)
        operator = token
        if sum(stack[-1]) > 10 * limits.COEFFICIENTS or len(stack) > limits.EXPRESSION_DEPTH:
            raise InputError(
                f"the formula is too large: a model may have {limits.COEFFICIENTS:,} coefficients"
            )
