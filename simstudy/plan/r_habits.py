"""What someone who knows R types for a draw: accepted where it has one meaning, and otherwise rewritten."""

import re
from string import Formatter

from simstudy.errors import InputError
from simstudy.expressions import Call, Expression, Name, walk
from simstudy.families.base import Distribution
from simstudy.families.registry import find_distribution

_KEYWORDS = {
    "lambda": "mean",
    "mu": "mean",
    "prob": "p",
    "size": "trials",
    "min": "low",
    "max": "high",
    "shape1": "a",
    "shape2": "b",
    "Sigma": "cov",
}
# R's arguments after the count, then our call for each set of them. A name after _ is put in brackets.
_DRAWS = {
    "rnorm": ("mean=0 sd=1", "normal(mean={mean}, sd={sd})"),
    "rbinom": ("size prob", "binomial(trials={size}, p={prob})"),
    "rpois": ("lambda", "poisson(mean={lambda})"),
    "runif": ("min=0 max=1", "uniform(low={min}, high={max})"),
    "rexp": ("rate=1", "exponential(rate={rate})"),
    "rlnorm": ("meanlog=0 sdlog=1", "lognormal(meanlog={meanlog}, sdlog={sdlog})"),
    "rt": ("df", "t(df={df})"),
    "rchisq": ("df", "chisq(df={df})"),
    "rbeta": ("shape1 shape2", "beta(a={shape1}, b={shape2})"),
    "rlogis": ("location=0 scale=1", "scipy.logistic(loc={location}, scale={scale})"),
    "rcauchy": ("location=0 scale=1", "scipy.cauchy(loc={location}, scale={scale})"),
    "rweibull": ("shape scale=1", "weibull(rate=1/{_scale}^{_shape}, shape={shape})"),
    "rgamma": (
        "shape rate=1 scale",
        "gamma(mean={_shape}/{_rate}, shape={shape})",
        "gamma(mean={_shape}*{_scale}, shape={shape})",
    ),
    "rnbinom": (
        "size prob mu",
        "negative_binomial(mean={mu}, size={size})",
        "negative_binomial(mean={_size}*(1 - {_prob})/{_prob}, size={size})",
    ),
    "mvrnorm": ("mu Sigma", "mvnormal(mean={mu}, cov={Sigma})"),
    "rmvnorm": ("mean sigma", "mvnormal(mean={mean}, cov={sigma})"),
}
_MAY_BE_N = ("trials", "df", "n", "dfn")
_PIECE = re.compile(r""""[^"]*"|'[^']*'|`[^`]*`|(?:[\w.]+\s*)?\(|[\w.]+|.""", re.DOTALL)
_KEYWORD = re.compile(r"([\w.]+)\s*=(?!=)\s*(.*)", re.DOTALL)


def our_keyword(word: str, distribution: Distribution) -> str:
    """The parameter that R's name for an argument means, if the distribution has no other of that name."""
    own = [parameter.name for parameter in distribution.parameters]
    return _KEYWORDS[word] if word not in own and _KEYWORDS.get(word) in own else word


def refuse_habits(expression: Expression) -> None:
    """Raise InputError with the line to type, for R's draws and lists, and for a count of rows in a draw."""
    for call in (node for node in walk(expression.root) if isinstance(node, Call)):
        if call.function in (*_DRAWS, "c", "ln"):
            line = _rewritten(expression.text)
            raise InputError(f'unknown function "{call.function}". Write: {line}')
        distribution = find_distribution(call.function) if call.arguments[:1] == (Name("n"),) else None
        if distribution and _counts_rows(distribution, len(call.arguments), [*dict(call.keywords)]):
            first = distribution.parameters[0].name
            raise InputError(
                f"a draw makes one value for each row, so it takes no count: n here would be its {first}. "
                f"Write: {_rewritten(expression.text)} (or {first}=n, if that is meant)"
            )


def _counts_rows(distribution: Distribution, unnamed: int, named: list[str]) -> bool:
    """Whether an n that comes first cannot be the first parameter."""
    parameters = [parameter.name for parameter in distribution.parameters]
    return (
        parameters[0] not in _MAY_BE_N
        or unnamed > len(parameters)
        or bool({*parameters[:unnamed]} & {*named})
    )


def _rewritten(text: str) -> str:
    """The user's text, with each call translated, innermost first."""
    stack: list[tuple[str, list[str]]] = [("", [""])]  # each open bracket, and its arguments so far
    for piece in _PIECE.findall(text):
        if piece[-1] in "([":
            stack.append((piece, [""]))
        elif piece == ",":
            stack[-1][1].append("")
        elif piece in ")]":
            opening, parts = stack.pop()
            new = _translated(opening[:-1].strip(), [part.strip() for part in parts])
            stack[-1][1][-1] += new or opening + ",".join(parts) + piece
        else:
            stack[-1][1][-1] += piece
    return stack[0][1][0]


def _translated(function: str, arguments: list[str]) -> str | None:
    named = {found[1]: found[2] for each in arguments if (found := _KEYWORD.fullmatch(each))}
    unnamed = [each for each in arguments if each and not _KEYWORD.fullmatch(each)]
    if function in _DRAWS:
        return _draw(function, unnamed, named)
    if arguments[0] == "n" and (distribution := find_distribution(function)):
        counts = _counts_rows(distribution, len(unnamed), [our_keyword(word, distribution) for word in named])
        return f"{function}({', '.join(arguments[counts:])})"
    return {"c": f"[{', '.join(arguments)}]", "ln": f"log({', '.join(arguments)})"}.get(function)


def _draw(function: str, unnamed: list[str], named: dict[str, str]) -> str:
    signature, *forms = _DRAWS[function]
    defaults = dict(each.partition("=")[::2] for each in f"n {signature}".split())
    given = named | dict(zip((name for name in defaults if name not in named), unnamed, strict=False))
    count = given.pop("n", "n")
    fitting = (
        form
        for form in forms
        if given.keys() <= {field.lstrip("_") for _, field, *_ in Formatter().parse(form) if field}
    )
    values = {name: default or "..." for name, default in defaults.items()} | given
    values |= {
        f"_{name}": text if re.fullmatch(r"[\w.]+", text) else f"({text})" for name, text in values.items()
    }
    call = next(fitting, forms[0]).format_map(values).replace("binomial(trials=1, ", "bernoulli(")
    return f"{call[:-1]}, per=replicate)" if count == "1" else call
