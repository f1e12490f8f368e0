"""R's calls, rewritten as ours in the text that the user typed."""

import re
from collections.abc import Callable, Iterable
from itertools import pairwise
from string import Formatter

from simstudy.families.base import Distribution
from simstudy.families.registry import DISTRIBUTIONS, find_distribution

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
R_DRAWS = {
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
# Our distributions, called with the parameters of other programs.
_OTHER_PARAMETERS: dict[tuple[str, ...], str] = {
    ("weibull", "scale", "shape"): "weibull(rate=1/{_scale}^{_shape}, shape={shape}",
    ("gamma", "rate", "shape"): "gamma(mean={_shape}/{_rate}, shape={shape}",
    ("gamma", "scale", "shape"): "gamma(mean={_shape}*{_scale}, shape={shape}",
    ("exponential", "mean"): "exponential(rate=1/{_mean}",
    ("exponential", "scale"): "exponential(rate=1/{_scale}",
    ("normal", "mean", "var"): "normal(mean={mean}, sd=sqrt({var})",
    ("normal", "mean", "variance"): "normal(mean={mean}, sd=sqrt({variance})",
}
# R's other functions. {} is all the arguments.
_FUNCTIONS = {
    "ln": "log({})",
    "log10": "(log({})/log(10))",
    "log2": "(log({})/log(2))",
    **dict.fromkeys(("factor", "as.factor"), "({})"),
    **dict.fromkeys(("invlogit", "inv_logit", "inv.logit", "logistic", "sigmoid"), "expit({})"),
    "tanh": "(2*expit(2*({})) - 1)",
    "lag": "where(cumsum(1) > 1, ({})[maximum(cumsum(1) - 2, 0)], NA)",
    **dict.fromkeys(("multivariate_normal", "mvn", "mvnorm"), "mvnormal({})"),
    "truncnorm": "truncated_normal({})",
    "seq_len": "seq({})",
    **dict.fromkeys(("gaussian", "norm"), "normal({})"),
    **dict.fromkeys(("negbin", "negbinomial", "nbinom", "neg_binomial"), "negative_binomial({})"),
    "binom": "binomial({})",
    "pois": "poisson({})",
    "unif": "uniform({})",
    "student_t": "t({})",
}
REWRITTEN = (*R_DRAWS, *_FUNCTIONS, "sample", "gl", "matrix", "scale", "sign")
RANDOM_ORDER = "rank(uniform(0, 1)) - 1"
_MAY_BE_N = ("trials", "df", "n", "dfn")
_PIECE = re.compile(r""""[^"]*"|'[^']*'|`[^`]*`|(?:[\w.]+\s*)?\(|[\w.]+|.""", re.DOTALL)
_KEYWORD = re.compile(r"([\w.]+)\s*=(?!=)\s*(.*)", re.DOTALL)


def our_keyword(word: str, distribution: Distribution) -> str:
    """The parameter that R's name for an argument means, if the distribution has no other of that name."""
    own = [*(parameter.name for parameter in distribution.parameters), "per"]
    return _KEYWORDS[word] if word not in own and _KEYWORDS.get(word) in own else word


def with_other_parameters(function: str, keywords: Iterable[str]) -> str | None:
    return _OTHER_PARAMETERS.get((function, *sorted({*keywords} - {"per"})))


def draws_numbers(function: str) -> bool:
    """Whether it is a draw, R's or ours, of one number for each row, which therefore takes no index."""
    known = function in R_DRAWS or function in DISTRIBUTIONS
    return known and function not in ("mvrnorm", "rmvnorm", "mvnormal", "multinomial")


def counts_rows(distribution: Distribution, unnamed: int, named: list[str]) -> bool:
    """Whether an n that comes first cannot be the first parameter."""
    parameters = [parameter.name for parameter in distribution.parameters]
    return (
        parameters[0] not in _MAY_BE_N
        or unnamed > len(parameters)
        or bool({*parameters[:unnamed]} & {*named})
    )


def rewritten(text: str) -> str:
    """The line to type in place of the user's."""
    line = translate_calls(text)
    if line != text and re.match(r"\[.*(].|\()", line):  # which YAML would read as a list
        return "'" + line.replace("'", '"') + "'"
    return line


def translate_calls(text: str) -> str:
    """Each call, innermost first."""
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
            if opening == "[" and draws_numbers(last.partition("(")[0]) and so_far.endswith(last):
                # R draws an effect for each group, and then picks each row's.
                so_far, last = so_far[:-1], f", per={parts[0].strip()})"
            else:
                new = _translated(opening[:-1].strip(), [part.strip() for part in parts])
                last = new or opening + ",".join(parts) + piece
            stack[-1][1][-1] = so_far + last
        else:
            stack[-1][1][-1] += piece
    return stack[0][1][0]


def typed_calls(text: str) -> list[tuple[str, str, list[str]]]:
    """Each call as it was typed, with its function and its arguments, innermost first."""
    calls = []
    stack: list[tuple[re.Match[str], list[int]]] = []  # each open bracket, and where its arguments start
    for piece in _PIECE.finditer(text):
        if piece[0][-1] in "([":
            stack.append((piece, [piece.end()]))
        elif stack and piece[0] in (",", ")", "]"):
            stack[-1][1].append(piece.end())
            if piece[0] != ",":
                opening, starts = stack.pop()
                arguments = [text[start : end - 1].strip() for start, end in pairwise(starts)]
                calls.append((text[opening.start() : piece.end()], opening[0][:-1].strip(), arguments))
    return calls


def stacked_draws(text: str) -> str | None:
    """`c(rnorm(a), rnorm(b, 1))` as a choice by row. The draws keep a count, so that it is checked."""
    calls = {typed: (function, arguments) for typed, function, arguments in typed_calls(text)}
    function, parts = calls.get(text.strip(), ("", []))
    draws = [calls[part] for part in parts if part in calls and calls[part][0] in R_DRAWS]
    if function != "c" or len(draws) != len(parts):
        return None
    counts = [re.sub(r"^n *= *", "", arguments[0]) for _, arguments in draws]
    if any(map(_KEYWORD.fullmatch, counts)):
        return None
    *first, line = (f"{name}({', '.join([' + '.join(counts), *rest])})" for name, (_, *rest) in draws)
    for position, draw in reversed(list(enumerate(first, 1))):
        line = f"where(cumsum(1) <= {' + '.join(counts[:position])}, {draw}, {line})"
    return line


def _translated(function: str, arguments: list[str]) -> str | None:
    named = {found[1]: found[2] for each in arguments if (found := _KEYWORD.fullmatch(each))}
    unnamed = [each for each in arguments if each and not _KEYWORD.fullmatch(each)]
    if function in R_DRAWS:
        return _draw(function, unnamed, named)
    if arguments[0] == "n" and (distribution := find_distribution(function)):
        counts = counts_rows(distribution, len(unnamed), [our_keyword(word, distribution) for word in named])
        return f"{function}({', '.join(arguments[counts:])})"
    if function in ("min", "max") and len(unnamed) > 1:
        return f"{function}imum({', '.join(unnamed)})"
    if not unnamed and (form := with_other_parameters(function, named)):
        per = f", per={named['per']}" if "per" in named else ""
        return f"{_filled(form, named)}{per})"
    if function in _BY_ARGUMENTS:
        parameters, translate = _BY_ARGUMENTS[function]
        free = (name for name in parameters.split() if name not in named)
        given = named | dict(zip(free, unnamed, strict=False))
        return translate(given) if given.keys() <= {*parameters.split()} else None
    return _FUNCTIONS[function].format(", ".join(arguments)) if function in _FUNCTIONS else None


def _listed(text: str) -> list[str]:
    """The items of `c(1, 2)`, `[1, 2]` or `1:2`, if each is a single value."""
    if ends := re.fullmatch(r"(\d) *: *(\d)", text):
        return [str(each) for each in range(int(ends[1]), int(ends[2]) + 1)]
    found = re.fullmatch(r"(?:c\(|\[)([^()\[\]:]*)[])]", text)
    return re.findall(r"""(?:"[^"]*"|'[^']*'|[^,\s])(?:"[^"]*"|'[^']*'|[^,])*""", found[1]) if found else []


def _sample(given: dict[str, str]) -> str | None:
    values, chances = given.get("x", ""), given.get("prob")
    if given.get("replace", "F")[0] not in "Tt":
        shuffled = f"seq({values})" if values == "n" else f"({values})" if ":" in values else values
        # With a size, there may be more values than rows, and the line would shuffle only the first n.
        size = given.get("size")
        whole = values and not chances and (not size or (size == "n" and values in ("n", "1:n")))
        return f"{shuffled}[{RANDOM_ORDER}]" if whole else None
    per = ", per=replicate" * (given.get("size") == "1")
    if items := _listed(values):
        if items == ["0", "1"] and not chances:
            return f"bernoulli(p=0.5{per})"
        values, count = f"[{', '.join(items)}]", str(len(items))
    elif last := re.fullmatch(r"1 *: *(\w+)", values):
        values, count = f"seq({last[1]})", last[1]
    else:
        return None
    # R's chances need not add up to 1.
    shares = f"{chances}/sum({chances})" if chances else f"rep(1/{count}, {count})"
    return f"{values}[categorical(p={shares}{per})]"


def _rounded(given: dict[str, str]) -> str | None:
    return _filled("(round({_x}*10^{_digits})/10^{_digits})", given) if len(given) == 2 else None


def _levels(given: dict[str, str]) -> str | None:
    if not given.keys() >= {"n", "k"}:
        return None
    length = f", length={given['length']}" if "length" in given else ""
    labels = given.get("labels", f"seq({given['n']})")
    return f"rep({labels}, each={given['k']}{length})"


def _matrix(given: dict[str, str]) -> str | None:
    items, rows, columns = _listed(given.get("data", "")), given.get("nrow", ""), given.get("ncol", "")
    height = (
        int(rows) if rows.isdecimal() else len(items) // max(int(columns), 1) if columns.isdecimal() else 0
    )
    if not items or not height or len(items) % height:
        return None
    width, by_row = len(items) // height, given.get("byrow", "F")[0] in "Tt"
    lines = (items[i * width : (i + 1) * width] if by_row else items[i::height] for i in range(height))
    return "[[" + "], [".join(map(", ".join, lines)) + "]]"


_BY_ARGUMENTS: dict[str, tuple[str, Callable[[dict[str, str]], str | None]]] = {
    "sample": ("x size replace prob", _sample),
    "scale": ("x", lambda given: "(({x} - mean({x}))/sd({x}))".format(x=_bracketed(given.get("x", "")))),
    "sign": ("x", lambda given: _filled("(({x} > 0) - ({x} < 0))", {"x": "", **given})),
    "round": ("x digits", _rounded),
    "gl": ("n k length labels", _levels),
    "matrix": ("data nrow ncol byrow", _matrix),
}


def _bracketed(text: str) -> str:
    return text if re.fullmatch(r"[\w.]+", text) else f"({text})"


def _filled(form: str, values: dict[str, str]) -> str:
    return form.format_map(values | {f"_{name}": _bracketed(text) for name, text in values.items()})


def _draw(function: str, unnamed: list[str], named: dict[str, str]) -> str | None:
    """None if it has an argument for which ours has no place."""
    signature, *forms = R_DRAWS[function]
    defaults = dict(each.partition("=")[::2] for each in f"n {signature}".split())
    given = named | dict(zip((name for name in defaults if name not in named), unnamed, strict=False))
    count = given.pop("n", "n")
    fitting = (
        form
        for form in forms
        if given.keys() <= {field.lstrip("_") for _, field, *_ in Formatter().parse(form) if field}
    )
    values = {name: default or "..." for name, default in defaults.items()} | given
    if (form := next(fitting, None)) is None or len(unnamed) + len(named) > len(defaults):
        return None
    call = _filled(form, values).replace("binomial(trials=1, ", "bernoulli(")
    return f"{call[:-1]}, per=replicate)" if count == "1" else call
