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
    "sigma": "sd",
    "theta": "size",
    "by": "per",
    "group": "per",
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
# R's other functions. {} is all the arguments.
_FUNCTIONS = {
    "c": "[{}]",
    "ln": "log({})",
    **dict.fromkeys(("as.numeric", "as.integer"), "1*({})"),
    **dict.fromkeys(("factor", "as.factor"), "({})"),
    **dict.fromkeys(("invlogit", "inv_logit", "inv.logit", "logistic", "sigmoid"), "expit({})"),
    "seq_len": "seq({})",
    **dict.fromkeys(("gaussian", "norm"), "normal({})"),
    **dict.fromkeys(("negbin", "nbinom", "neg_binomial"), "negative_binomial({})"),
    "binom": "binomial({})",
    "pois": "poisson({})",
    "unif": "uniform({})",
    "student_t": "t({})",
}
_REWRITTEN = (*_DRAWS, *_FUNCTIONS, "sample")
_OPERATORS = {
    r"\s*&&?\s*": " and ",
    r"\s*\|\|?\s*": " or ",
    r"!(?!=)\s*": "not ",
    r"%\*%": "@",
    r"%/%": "//",
    r"%%": "%",
    r"(?<![\w.])(\d+):([\w.]+|\([^()]*\))": r"seq(\1, \2)",
}
_MAY_BE_N = ("trials", "df", "n", "dfn")
_PIECE = re.compile(r""""[^"]*"|'[^']*'|`[^`]*`|(?:[\w.]+\s*)?\(|[\w.]+|.""", re.DOTALL)
_RUN = re.compile(r"rep\(([^,]+), *(?:(?:times|each) *= *)?([^,]+)\)")  # of one value
_KEYWORD = re.compile(r"([\w.]+)\s*=(?!=)\s*(.*)", re.DOTALL)


def our_keyword(word: str, distribution: Distribution) -> str:
    """The parameter that R's name for an argument means, if the distribution has no other of that name."""
    own = [*(parameter.name for parameter in distribution.parameters), "per"]
    return _KEYWORDS[word] if word not in own and _KEYWORDS.get(word) in own else word


def refuse_habits(expression: Expression) -> None:
    """Raise InputError with the line to type, for R's draws and lists, and for a count of rows in a draw."""
    for call in (node for node in walk(expression.root) if isinstance(node, Call)):
        if call.function in ("min", "max") and len(call.arguments) > 1:
            raise InputError(f"{call.function}() is of one column. Write: {rewritten(expression.text)}")
        if call.function in _REWRITTEN and (line := rewritten(expression.text)) != expression.text:
            raise InputError(f'unknown function "{call.function}". Write: {line}{_what_is_lost(call, line)}')
        distribution = find_distribution(call.function) if call.arguments[:1] == (Name("n"),) else None
        if distribution and _counts_rows(distribution, len(call.arguments), [*dict(call.keywords)]):
            first = distribution.parameters[0].name
            raise InputError(
                f"a draw makes one value for each row, so it takes no count: n here would be its {first}. "
                f"Write: {rewritten(expression.text)} (or {first}=n, if that is meant)"
            )


def with_our_operators(text: str) -> str | None:
    """The line to type for one that has R's operators, if it has any outside quotes."""
    pieces = re.split(r"""("[^"]*"|'[^']*'|`[^`]*`)""", text)
    for pattern, ours in _OPERATORS.items():
        pieces[::2] = [re.sub(pattern, ours, piece) for piece in pieces[::2]]
    return None if "".join(pieces) == text else "".join(pieces)


def _what_is_lost(call: Call, line: str) -> str:
    """A column has no type of factor, and a count other than n may be that of some groups."""
    if call.function.endswith("factor"):
        return ". To fit it as categories, write factor(COLUMN) in the formula"
    if call.function not in _DRAWS or call.arguments[:1] in ((), (Name("n"),)) or "per=" in line:
        return ""
    return ". That draws for each row. For one draw a group, add per= and the groups' column, as in per=id"


def _counts_rows(distribution: Distribution, unnamed: int, named: list[str]) -> bool:
    """Whether an n that comes first cannot be the first parameter."""
    parameters = [parameter.name for parameter in distribution.parameters]
    return (
        parameters[0] not in _MAY_BE_N
        or unnamed > len(parameters)
        or bool({*parameters[:unnamed]} & {*named})
    )


def rewritten(text: str) -> str:
    """The user's text, with each call translated, innermost first."""
    stack: list[tuple[str, list[str]]] = [("", [""])]  # each open bracket, and its arguments so far
    last = ""  # the call that was closed last
    for piece in _PIECE.findall(text):
        if piece[-1] in "([":
            stack.append((piece, [""]))
        elif piece == ",":
            stack[-1][1].append("")
        elif piece in ")]":
            opening, parts = stack.pop()
            so_far = stack[-1][1][-1]
            if opening == "[" and last.startswith("normal(") and so_far.endswith(last):
                # R draws an effect for each group, and then picks each row's.
                so_far, last = so_far[:-1], f", per={parts[0].strip()})"
            else:
                new = _translated(opening[:-1].strip(), [part.strip() for part in parts])
                last = new or opening + ",".join(parts) + piece
            stack[-1][1][-1] = so_far + last
        else:
            stack[-1][1][-1] += piece
    line = stack[0][1][0]
    if line != text and re.match(r"\[.*(].|\()", line):  # which YAML would read as a list
        return "'" + line.replace("'", '"') + "'"
    return line


def _translated(function: str, arguments: list[str]) -> str | None:
    named = {found[1]: found[2] for each in arguments if (found := _KEYWORD.fullmatch(each))}
    unnamed = [each for each in arguments if each and not _KEYWORD.fullmatch(each)]
    if function in _DRAWS:
        return _draw(function, unnamed, named)
    if arguments[0] == "n" and (distribution := find_distribution(function)):
        counts = _counts_rows(distribution, len(unnamed), [our_keyword(word, distribution) for word in named])
        return f"{function}({', '.join(arguments[counts:])})"
    if function in ("min", "max") and len(unnamed) > 1:
        return f"{function}imum({', '.join(unnamed)})"
    if function == "c" and all(runs := [_RUN.fullmatch(each) for each in arguments]):
        values, times = (", ".join(run[i] for run in runs if run) for i in (1, 2))
        return f"rep([{values}], [{times}])"
    if function == "sample":
        return _sample(unnamed, named)
    return _FUNCTIONS[function].format(", ".join(arguments)) if function in _FUNCTIONS else None


def _sample(unnamed: list[str], named: dict[str, str]) -> str | None:
    """With replacement, from values that are listed."""
    given = dict(zip(("x", "size", "replace", "prob"), unnamed, strict=False)) | named
    values = given.get("x", "").replace("seq(0, 1)", "[0, 1]")
    if given.get("replace", "F")[0] not in "Tt" or not values.startswith("["):
        return None
    count = values.count(",") + 1
    chances = given.get("prob", f"[{', '.join([f'1/{count}'] * count)}]")
    if values.replace(" ", "") == "[0,1]" and "prob" not in given:
        return "bernoulli(p=0.5)"
    return f"{values}[categorical(p={chances})]"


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
