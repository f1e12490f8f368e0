"""A study's expressions: read from what YAML gave, and checked to name only what exists."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any

from simstudy.errors import InputError, at, unknown
from simstudy.expressions import (
    BUILT_IN_NAMES,
    FUNCTIONS,
    Call,
    Expression,
    FitReference,
    Name,
    Node,
    parse,
    walk,
)
from simstudy.expressions.evaluate import bind, reads_test_rows
from simstudy.expressions.functions import OPERATORS
from simstudy.families.registry import DISTRIBUTIONS, find_distribution
from simstudy.plan.r_calls import our_keyword, rewritten
from simstudy.plan.r_habits import refuse_habits, with_our_draws

_PER = ("replicate", "row")


def to_expression(item: Any, place: str) -> Expression:
    """Parse what YAML gave: a text, a number, or a list of them."""
    if isinstance(item, list):
        return _list_expression(item, place)
    try:
        expression = with_our_draws(parse(item, place))
    except InputError:
        if line := _line_to_type(str(item)):
            raise InputError(f'{place}: cannot read "{item}". Write: {line}') from None
        raise
    return replace(expression, root=_respelt(expression.root))


def _line_to_type(text: str) -> str:
    """These are not simply accepted: in normal(0, 1 | id) the bar stands for groups, and R counts from 1."""
    line = re.sub(r""""[^"]*"|'[^']*'|( *\|\|? *)""", lambda found: " or " if found[1] else found[0], text)
    line = re.sub(r"\[ *, *([1-9]\d?) *]", lambda found: f"[{int(found[1]) - 1}]", line)
    line = re.sub(r"\b\w+::(?=\w)", "", line)  # R's package
    with suppress(InputError):
        parse(line)
        return "" if re.search(r",[^()]*\| *\w+ *\)", text) else rewritten(line)
    return ""


def _respelt(node: Node) -> Node:
    """`Poisson(lambda=2)` must draw the same data as `poisson(mean=2)`, so it must hash alike."""
    if not isinstance(node, Call):
        return node
    name, keywords = node.function, [(word, _respelt(value)) for word, value in node.keywords]
    if distribution := DISTRIBUTIONS.get(name.lower()):
        name, keywords = name.lower(), [(our_keyword(word, distribution), value) for word, value in keywords]
    return Call(name, tuple(map(_respelt, node.arguments)), tuple(sorted(keywords, key=lambda pair: pair[0])))


def _list_expression(items: list[Any], place: str) -> Expression:
    # Item by item, so that a long column of data is not held to the length of one expression.
    parts = [to_expression(item, place) for item in items]
    text = f"[{', '.join(part.text for part in parts)}]"
    return Expression(Call("[,]", tuple(part.root for part in parts)), text, place)


def check_expression(
    expression: Expression,
    known: Collection[str] | None,
    *,
    later: Collection[str] = (),
    fits: Collection[str] = (),
    draws: bool = False,
    fitted: bool = False,
) -> None:
    """Raise InputError for an unknown name or a wrong call.

    `known` is None where the columns are not known until data arrive. `later` are defined below.
    `fits` are the steps that are fitted before it.
    """
    with at(expression.place):
        refuse_habits(expression)
        if reads_test_rows(expression) and not fitted:
            raise InputError("on_test() scores a fit, so it belongs in a method's estimates")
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
            elif isinstance(node, FitReference) and node.step:
                if node.step not in fits:
                    early = f"the step {node.step} is used before it is made. Steps run from top to bottom"
                    raise InputError(early if node.step in later else unknown("fitted step", node.step, fits))
            elif isinstance(node, FitReference) and not fitted:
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


def _is_scipys(name: str) -> bool:
    with suppress(InputError):
        return find_distribution(f"scipy.{name}") is not None
    return False


def _check_call(call: Call, draws: bool) -> None:
    if function := FUNCTIONS.get(call.function):
        if function.parameters:
            bind(call, function.parameters, function.required, function.positional)
    elif call.function not in OPERATORS:
        distribution = find_distribution(call.function)
        if distribution is None:
            if draws and _is_scipys(call.function):
                raise InputError(f"write scipy.{call.function}(...), with the parameters that SciPy gives it")
            choices = [*(DISTRIBUTIONS if draws else ()), *FUNCTIONS]
            raise InputError(
                unknown("function or distribution" if draws else "function", call.function, choices)
            )
        if not draws:
            raise InputError(f"{call.function}() draws, which only a column under data or fixed may do")
        distribution.arguments(call)
