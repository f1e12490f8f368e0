"""The algebra of a formula's right-hand side (Wilkinson and Rogers 1973), as R and lme4 read it.

Here a variable is only its text. From loosest to tightest, the operators are `|`, `+ -`, `* /`, `%in%`, `:`,
a leading sign, and `^`.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from simstudy import limits
from simstudy.errors import InputError
from simstudy.expressions.parse import NAME

Interaction = tuple[str, ...]  # the intercept is ()

_TOKEN = re.compile(rf"\s*(?:(?P<name>{NAME})|\d[\d.]*|%in%|\*\*|\|\||\S)")
_OPENING = re.compile(r"\s*[(\[]")
_BRACKET = re.compile(r""""[^"]*"|'[^']*'|`[^`]*`|[()\[\]]""")
_LEVELS = (("*", "/"), ("%in%",), (":",))


@dataclass(frozen=True)
class Expansion:
    """The `fixed` terms, lowest order first. Each of `random` is some terms, and what they vary by.

    `written` are the variables in the order of the text.
    """

    fixed: list[Interaction]
    random: list[tuple[list[Interaction], Interaction]]
    written: list[str]


def expand(text: str) -> Expansion:
    """Multiply a right-hand side out, or raise InputError with the cause."""
    if not text:
        raise InputError("nothing follows the ~. For an intercept alone, write y ~ 1")
    tokens = list(_tokens(text))
    reader = _Reader(text, tokens[::-1])
    terms = reader.model()
    if reader.tokens:
        raise reader.unreadable()
    return Expansion(terms, reader.random, [token for token in tokens if re.match(NAME, token)])


def label(variable: str) -> str:
    """One spelling for the ways to space a variable."""
    if re.fullmatch("`[^`]+`", variable):
        return variable.strip("`")
    return "".join(variable.split()).replace("**", "^")


def _tokens(text: str) -> Iterator[str]:
    """Operators, numbers, and variables: a name with any brackets that follow it."""
    spellings: dict[str, str] = {}
    end = 0
    while match := _TOKEN.match(text, end):
        end = match.end()
        while match["name"] and _OPENING.match(text, end):
            end = _closing(text, end)
        token = text[match.start() : end].strip()
        squeezed = _BRACKET.findall(token), label(token)  # the spaces in a quoted text do matter
        yield spellings.setdefault(repr(squeezed), token) if match["name"] else token.replace("**", "^")


def _closing(text: str, start: int) -> int:
    depth = 0
    for match in _BRACKET.finditer(text, start):
        depth += (match.group() in "([") - (match.group() in ")]")
        if not depth:
            return match.end()
    return len(text)


def _distinct(terms: Iterable[Interaction]) -> list[Interaction]:
    found: dict[frozenset[str], Interaction] = {}
    for term in terms:
        found.setdefault(frozenset(term), tuple(dict.fromkeys(term)))
        if len(found) > limits.COEFFICIENTS:
            raise InputError(
                f"the formula is too large: a model may have {limits.COEFFICIENTS:,} coefficients"
            )
    return list(found.values())


def _combined(operator: str, left: list[Interaction], right: list[Interaction]) -> list[Interaction]:
    if operator == "/":
        return _distinct([*left, *(sum(left, ()) + term for term in right)])
    if operator == "%in%":
        return _distinct(term + sum(right, ()) for term in left)
    products = _distinct(first + second for first in left for second in right)
    return products if operator == ":" else _distinct([*left, *right, *products])


@dataclass
class _Reader:
    """Recursive descent. `tokens` are those still to read, the next one last.

    As in R, 1 and 0 are no terms. Wherever they stand they switch the `intercept`, and the last one decides.
    While `removing`, which is after a minus, they switch it the other way.
    """

    text: str
    tokens: list[str]
    depth: int = 0
    intercept: bool = True
    removing: bool = False
    random: list[tuple[list[Interaction], Interaction]] = field(default_factory=list)

    def take(self, *wanted: str) -> str | None:
        return self.tokens.pop() if self.tokens and self.tokens[-1] in wanted else None

    def unreadable(self) -> InputError:
        token = self.tokens[-1] if self.tokens else ""
        advice = "Join terms with +, as in y ~ x + z"
        if token == ".":
            advice = '"." is not part of formulas here. Name the covariates'
        elif token in ("|", "||"):
            advice = "A random effect goes in brackets, as (1 | g), and instruments under instruments: ~ z"
        elif re.match(r"[^\w`()+\-*/:^]|\d", token):
            advice = "Put arithmetic inside I(), as in I(2*x)"
        return InputError(f'cannot read "{self.text[:80]}". {advice}')

    def model(self) -> list[Interaction]:
        terms = sorted(self.sum(), key=len)
        return [(), *terms] if self.intercept else terms

    def sum(self) -> list[Interaction]:
        terms = self.product()
        while sign := self.take("+", "-"):
            if sign == "+":
                terms += self.product()
            else:
                removed = set(map(frozenset, self.removal(0)))
                terms = [term for term in terms if frozenset(term) not in removed]
        return _distinct(terms)

    def removal(self, level: int) -> list[Interaction]:
        before, self.removing = len(self.random), not self.removing
        terms = self.product(level)
        self.removing = not self.removing
        if len(self.random) > before or any(
            v.startswith("offset(") for term in terms for v in map(label, term)
        ):
            raise InputError("an offset or a random effect cannot be taken away with a minus")
        return terms

    def product(self, level: int = 0) -> list[Interaction]:
        if level == len(_LEVELS):
            return self.signed()
        before = len(self.random)
        terms = self.product(level + 1)
        while operator := self.take(*_LEVELS[level]):
            right = self.product(level + 1)
            self.check_crossed(before, operator, terms, right)
            terms = _combined(operator, terms, right)
        return terms

    def check_crossed(self, before: int, operator: str, *sides: list[Interaction]) -> None:
        if len(self.random) > before:
            raise InputError("a random effect is added on its own, as in y ~ x + (1 + x | g)")
        if not all(sides):
            raise InputError(
                f'in "{self.text[:80]}", {operator} crosses terms, but one side has no variable. '
                "Put arithmetic inside I(), as in I(-x*z)"
            )

    def signed(self) -> list[Interaction]:
        if self.depth > limits.EXPRESSION_DEPTH:
            raise InputError(f"a formula may be nested at most {limits.EXPRESSION_DEPTH} deep")
        self.depth += 1
        sign = self.take("+", "-")
        terms = self.removal(len(_LEVELS)) if sign == "-" else self.signed() if sign else self.power()
        self.depth -= 1
        return [] if sign == "-" else terms

    def power(self) -> list[Interaction]:
        before = len(self.random)
        base = terms = self.operand()
        if self.take("^"):
            self.check_crossed(before, "^", base)
            if len(base) == len(base[0]) == 1:
                raise InputError(
                    f'in "{self.text[:80]}", ^ crosses terms, so x^2 would be x alone. '
                    "Write I(x^2) for a square"
                )
            if not self.tokens or not re.fullmatch(r"[1-9]\d{0,8}", self.tokens[-1]):
                raise self.unreadable()
            for _ in range(min(int(self.tokens.pop()), len(base)) - 1):
                terms = _combined(":", base, terms)
        return terms

    def operand(self) -> list[Interaction]:
        if number := self.take("0", "1"):
            self.intercept = (number == "1") != self.removing
            return []
        if self.tokens and re.match(NAME, self.tokens[-1]):
            return [(self.tokens.pop(),)]
        if not self.take("("):
            raise self.unreadable()
        terms = self.random_effect() if self.bar_follows() else self.sum()
        if not self.take(")"):
            raise self.unreadable()
        return terms

    def bar_follows(self) -> bool:
        """Whether the bracket just opened holds a bar of its own."""
        depth = 1
        for token in reversed(self.tokens):
            depth += (token == "(") - (token == ")")
            if depth == 0 or (depth == 1 and token in ("|", "||")):
                return depth == 1
        return False

    def random_effect(self) -> list[Interaction]:
        """`x | g`, which adds no fixed term. `a/b` is a and a:b, and `||` sets each term apart."""
        inner = _Reader(self.text, self.tokens, self.depth)
        terms, bar = inner.model(), inner.take("|", "||")
        unread = list(self.tokens)
        groups = inner.product()
        crossed = {"*", "+", "-", "^"}.intersection(unread[len(self.tokens) :])
        if not (bar and terms and groups) or crossed or inner.random or self.tokens[-1:] != [")"]:
            raise InputError(
                f'cannot read a random effect in "{self.text[:80]}". '
                "Write it as (1 | g), (1 + x | g), (1 | a:b) or (1 | a/b), and cross two as (1 | a) + (1 | b)"
            )
        blocks = [terms] if bar == "|" else [[term] for term in terms]
        self.random += [(block, group) for group in groups for block in blocks]
        return []
