"""Text to tree. Python's parser finds the structure, and only what is listed here is let through."""

import ast
import math
import re
import unicodedata
import warnings
from dataclasses import dataclass, replace

from simstudy import limits
from simstudy.errors import InputError, at
from simstudy.expressions.functions import CONDITIONS
from simstudy.expressions.nodes import Call, Expression, FitReference, Literal, Name, Node

NAME = r"`[^`]+`|[^\W\d]\w*(?:\.\w+)*"
_NUMBER = r"(?:[0-9][0-9_]*\.?[0-9_]*|\.[0-9][0-9_]*)(?:[eE][-+]?[0-9]+)?"
_TOKEN = re.compile(rf"""(?P<text>"[^"]*"|'[^']*')|(?P<number>{_NUMBER})|(?P<name>{NAME})""")
_REFERENCE = re.compile(
    r"(?:(?P<step>\w+)\.)??(?P<prefix>fit|\w*_coef|coef|random_sd|random_cor)(?:\.(?P<name>.+))?"
)
_COMBINED_GROUPS = re.compile(rf"(\bper\s*=\s*)((?:{NAME})(?:\s*:\s*(?:{NAME}))+)")
# What word processors and PDFs put in place of the plain signs.
_TYPOGRAPHY = str.maketrans(
    {"−": "-", "–": "-", "×": "*", "≤": "<=", "≥": ">=", "≠": "!=", "“": '"', "”": '"', "‘": "'", "’": "'"}
)
_OPERATORS: dict[type[ast.AST], str] = {
    ast.Mult: "*",
    ast.Div: "/",
    ast.MatMult: "@",
    ast.Pow: "^",
    ast.Mod: "%",
    ast.FloorDiv: "//",
    ast.And: "and",
    ast.Or: "or",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
}
# R's operators that bind more tightly than * does. Python has no such level, so a ~ marks them.
_TIGHT = {"%%": " %~", "%/%": " //~", "%*%": " @~", ":": " *~"}
_FROM_R = {
    "plogis": "expit",
    "qlogis": "logit",
    "ifelse": "where",
    "pmin": "minimum",
    "pmax": "maximum",
    "is.na": "is_missing",
}
_SKIP = ("mean", "sum", "sd", "var", "min", "max", "median", "quantile")  # missing values, unasked
_SKIP_MISSING = [("na.rm", Name(word)) for word in ("TRUE", "True", "true")]
_ADVICE = (
    (r"^\s*$", "it is empty"),
    (r"\|", 'write "or" for |. One draw a group is written normal(0, 1, per=id)'),
    (r"%in%", 'write g == "a" or g == "b" for g %in% c("a", "b")'),
    (r"\bif\b.*\belse\b", "write where(condition, yes, no)"),
    (r"(?<![\w.])\d+\.?\d*\s*(?![eE][-+]?\d)[^\W\d_]", "write a product with *, as in 2*x"),
    (r"\w\s*=[^=,()]+,[^=,]+[,)]", "arguments with a name come last"),
    (r"^[^(]*[^=<>!(]=[^=]", "write == to compare, and give the value alone after the colon"),
)


def parse(source: str | float, place: str = "") -> Expression:
    """Parse an expression, or raise InputError with the cause."""
    text = str(source)
    with at(place):
        if len(text) > limits.EXPRESSION_CHARACTERS:
            raise InputError(f"an expression may have at most {limits.EXPRESSION_CHARACTERS:,} characters")
        return Expression(_read(unicodedata.normalize("NFC", text).translate(_TYPOGRAPHY)), text, place)


def _read(text: str) -> Node:
    # Names and texts are masked, so that `lambda` is a name and Python never rewrites one.
    tokens: dict[str, Literal | Name] = {}

    def mask(match: re.Match[str]) -> str:
        word = match.group()
        if match.lastgroup == "number" or word in ("and", "or", "not"):
            return word
        token = Literal(word[1:-1]) if match.lastgroup == "text" else Name(word.strip("`"))
        tokens[stand_in := f"v{len(tokens)}"] = token
        return f" {stand_in}"

    text = _COMBINED_GROUPS.sub(lambda found: f"{found[1]}interaction({found[2].replace(':', ',')})", text)
    masked = " ".join(_TOKEN.sub(mask, text).replace("^", "**").split())
    if "~" in masked or "%in%" in text:
        raise _unreadable(text)
    masked = re.sub("|".join(map(re.escape, _TIGHT)), lambda found: _TIGHT[found[0]], masked)
    masked = re.sub("!(?!=)", " not ", re.sub("&&?", " and ", masked)).strip()
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(masked, mode="eval").body
    except (RecursionError, MemoryError):
        raise _too_deep() from None
    except (SyntaxError, ValueError) as error:
        raise (_too_deep() if "nested" in str(error) else _unreadable(text)) from None
    return _Converter(text, tokens).convert(tree, 0)


def _too_deep() -> InputError:
    return InputError(f"an expression may be nested at most {limits.EXPRESSION_DEPTH} deep")


def _unreadable(text: str) -> InputError:
    advice = next((advice for pattern, advice in _ADVICE if re.search(pattern, text)), "")
    if text.count("(") > text.count(")"):
        advice = "a ( is never closed"
    elif text.count("(") < text.count(")") or text.count("[") != text.count("]"):
        advice = "its brackets do not match"
    shown = text if len(text) <= 80 else f"{text[:77]}..."
    return InputError(f'cannot read "{" ".join(shown.split())}"{": " if advice else ""}{advice}')


def _reference(text: str) -> FitReference | None:
    """What a name such as `coef.x`, `coef` or `ps.fit.p` refers to, if it is something fitted."""
    match = _REFERENCE.fullmatch(text)
    return match and FitReference(match["prefix"], match["name"] or "", step=match["step"] or "")


@dataclass(frozen=True)
class _Converter:
    text: str
    tokens: dict[str, Literal | Name]

    def convert(self, node: ast.expr, depth: int) -> Node:
        if depth > limits.EXPRESSION_DEPTH:
            raise _too_deep()

        def down(*children: ast.expr) -> tuple[Node, ...]:
            return tuple(self.convert(child, depth + 1) for child in children)

        match node:
            case ast.Constant(value=int() | float() as number):
                if number > 1e308 or math.isinf(number):
                    raise InputError("a number may be at most 1e308")
                return Literal(float(number))
            case ast.Name(id=stand_in) if stand_in in self.tokens:
                token = self.tokens[stand_in]
                if isinstance(token, Name) and (reference := _reference(token.name)) and reference.name:
                    return reference
                return token
            case ast.UnaryOp(op=ast.UAdd()):
                return down(node.operand)[0]
            case ast.UnaryOp(op=ast.USub()):
                return _negate(*down(node.operand))
            case ast.UnaryOp(op=ast.Not()):
                return Call("not", down(node.operand))
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                # A sum is flat, so that a linear predictor of many terms is not deep.
                terms: list[Node] = []
                while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
                    (term,) = down(node.right)
                    terms.append(_negate(term) if isinstance(node.op, ast.Sub) else term)
                    node = node.left
                return Call("+", (*down(node), *reversed(terms)))
            case ast.BinOp(op=ast.Mult() | ast.Div() | ast.Mod() | ast.FloorDiv() | ast.MatMult()):
                return self._product(node, depth)
            case ast.BinOp() if type(node.op) in _OPERATORS:
                return Call(_OPERATORS[type(node.op)], down(node.left, node.right))
            case ast.BoolOp():
                return Call(_OPERATORS[type(node.op)], down(*node.values))
            case ast.Compare() if all(type(op) in _OPERATORS for op in node.ops):
                sides = down(node.left, *node.comparators)
                signs = [_OPERATORS[type(op)] for op in node.ops]
                return (
                    Call(signs[0], sides) if len(signs) == 1 else Call("<<", (*sides, *map(Literal, signs)))
                )
            case ast.List(elts=[_, *_]):
                return Call("[,]", down(*node.elts))
            case ast.Subscript(slice=ast.Tuple(elts=[row, column])):
                return Call("[]", (Call("[]", down(node.value, row)), *down(column)))
            case ast.Subscript():
                return _subscript(*down(node.value, node.slice))
            case ast.Attribute():
                (owner,), member = down(node.value), self.tokens.get(node.attr)
                if isinstance(owner, FitReference) and not owner.name and isinstance(member, Name):
                    return replace(owner, name=member.name)
            case ast.Call():
                return self._call(down(node.func)[0], down(*node.args), node.keywords, depth)
            case ast.Tuple(elts=[ast.Constant(), ast.Constant(), *_]):
                raise InputError(
                    f'"{self.text}" has a comma. Write a decimal with a point (0.25), '
                    "a thousand without a separator (1000), and a list in brackets ([1, 2])"
                )
        raise _unreadable(self.text)

    def _product(self, whole: ast.BinOp, depth: int) -> Node:
        """As in R, the colon is worked out first, then %% and its kin, and then the rest from the left."""
        node: ast.expr = whole
        links: list[tuple[int, str, ast.expr]] = []  # each operator's turn, its name, and its right side
        # A left side in brackets starts later than the whole.
        while isinstance(node, ast.BinOp) and node.col_offset == whole.col_offset:
            if (sign := _OPERATORS[type(node.op)]) == "^":
                break
            match node.right:
                case ast.UnaryOp(op=ast.Invert(), operand=right):
                    links.insert(0, (0, "seq", right) if sign == "*" else (1, sign, right))
                case right:
                    links.insert(0, (2, sign, right))
            node = node.left
        sides = [self.convert(each, depth + len(links)) for each in (node, *(link[2] for link in links))]
        while links:
            first = min(range(len(links)), key=lambda i: links[i][0])
            sides[first : first + 2] = [Call(links.pop(first)[1], tuple(sides[first : first + 2]))]
        return sides[0]

    def _call(self, head: Node, arguments: tuple[Node, ...], pairs: list[ast.keyword], depth: int) -> Node:
        keywords: dict[str, Node] = {}
        for pair in pairs:
            word = self.tokens.get(pair.arg or "")
            if not isinstance(word, Name):
                raise _unreadable(self.text)
            if word.name in keywords:
                raise InputError(f'"{word.name}" is given twice')
            keywords[word.name] = self.convert(pair.value, depth + 1)
        ordered = tuple(sorted(keywords.items()))
        if isinstance(head, Name):
            return _in_our_words(Call(head.name, arguments, ordered))
        if isinstance(head, FitReference) and head.prefix == "fit" and not head.covariates:
            if arguments:
                raise InputError(f"name each covariate, as in fit.{head.name}(x=1)")
            return replace(head, covariates=ordered)
        raise InputError(f'cannot read "{self.text}": only a function takes ( ). Write a product with *')


def _in_our_words(call: Call) -> Call:
    """R's spelling of a function as ours, so that both draw the same data."""
    keywords = tuple(
        pair for pair in call.keywords if pair not in _SKIP_MISSING or call.function not in _SKIP
    )
    if call.function == "c" and {*map(type, call.arguments)} == {Literal} and not keywords:
        return Call("[,]", call.arguments)
    if call.function in ("as.numeric", "as.integer") and len(call.arguments) == 1 and not keywords:
        (inner,) = call.arguments
        if call.function == "as.numeric" or (isinstance(inner, Call) and inner.function in CONDITIONS):
            return Call("*", (Literal(1.0), inner))
    if call.function in ("plogis", "qlogis") and (len(call.arguments) != 1 or keywords):
        return call
    return Call(_FROM_R.get(call.function, call.function), call.arguments, keywords)


def _negate(node: Node) -> Node:
    match node:
        case Literal(float() as number):
            return Literal(0.0 - number)
        case Call("*", (Literal(float()) as factor, rest)):
            return Call("*", (_negate(factor), rest))
    return Call("-", (node,))


def _subscript(owner: Node, index: Node) -> Node:
    if isinstance(owner, Name):
        owner = _reference(owner.name) or owner
    if not isinstance(owner, FitReference):
        return Call("[]", (owner, index))
    match index:
        case Literal(str() as name) if not owner.name:
            return replace(owner, name=name)
        case Literal(float() as number) if number >= 0 and number.is_integer() and owner.category is None:
            return replace(owner, category=int(number))
    raise InputError('pick a coefficient by name, as coef["x:z"], and a category by number, as coef[2].x')
