"""Checking that an expression names only what exists, before anything is drawn."""

from collections.abc import Collection

from simstudy.errors import InputError, at, unknown
from simstudy.expressions import BUILT_IN_NAMES, FUNCTIONS, Call, Expression, Fitted, Name, walk
from simstudy.expressions.evaluate import bind
from simstudy.expressions.functions import OPERATORS
from simstudy.families.registry import DISTRIBUTIONS, find_distribution

_FROM_R = {
    "rnorm": "normal(mean, sd)",
    "rbinom": "binomial(trials, p)",
    "rpois": "poisson(mean)",
    "runif": "uniform(low, high)",
    "rexp": "exponential(rate)",
    "ifelse": "where(condition, yes, no)",
    "plogis": "expit(x)",
    "qlogis": "logit(x)",
    "c": "a list in brackets, [1, 2, 3]",
    "min": "minimum(a, b)",
    "max": "maximum(a, b)",
    "pmin": "minimum(a, b)",
    "pmax": "maximum(a, b)",
    "ln": "log(x)",
    "var": "sd(x)^2",
    "is.na": "is_missing(x)",
}
_PER = ("replicate", "row")


def check_expression(
    expression: Expression,
    known: Collection[str] | None,
    *,
    later: Collection[str] = (),
    draws: bool = False,
    fitted: bool = False,
) -> None:
    """Raise InputError for an unknown name or a wrong call.

    `known` is None where the columns are not known until data arrive. `later` are columns defined below.
    """
    with at(expression.place):
        nodes = list(walk(expression.root))
        pers = [
            value
            for node in nodes
            if isinstance(node, Call)
            for word, value in node.keywords
            if word == "per"
        ]
        for node in nodes:
            if isinstance(node, Call):
                _check_call(node, draws)
            elif isinstance(node, Fitted) and not fitted:
                raise InputError(
                    f"{node.prefix}.{node.name} is fitted, so it belongs in a method's estimates"
                )
            elif isinstance(node, Name) and not (node.name in _PER and any(node is per for per in pers)):
                _check_name(node.name, known, later)


def _check_name(name: str, known: Collection[str] | None, later: Collection[str]) -> None:
    if known is None or name in known:
        return
    if name in later:
        raise InputError(f'"{name}" is used before it is defined. Columns are made from top to bottom')
    if name not in BUILT_IN_NAMES:
        raise InputError(unknown("name", name, known))


def _check_call(call: Call, draws: bool) -> None:
    if function := FUNCTIONS.get(call.function):
        if function.parameters:
            bind(call, function.parameters, function.required)
    elif call.function in _FROM_R:
        raise InputError(f'unknown function "{call.function}". Write {_FROM_R[call.function]}')
    elif call.function not in OPERATORS:
        distribution = find_distribution(call.function)
        if distribution is None:
            choices = [*FUNCTIONS, *(DISTRIBUTIONS if draws else ())]
            raise InputError(
                unknown("function or distribution" if draws else "function", call.function, choices)
            )
        if not draws:
            raise InputError(f"{call.function}() draws, which only a column under data or fixed may do")
        distribution.arguments(call)
