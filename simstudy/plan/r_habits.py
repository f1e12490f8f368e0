"""What someone who knows R types for a draw: accepted where it has one meaning, and otherwise rewritten."""

from contextlib import suppress
from dataclasses import replace

from simstudy.errors import InputError
from simstudy.expressions import Call, Expression, Literal, Name, parse, walk
from simstudy.families.registry import find_distribution
from simstudy.plan.r_calls import (
    R_DRAWS,
    REWRITTEN,
    counts_rows,
    draws_numbers,
    rewritten,
    translate_calls,
    with_other_parameters,
)

_FACTORS = ("factor", "as.factor", "gl")


def with_our_draws(expression: Expression) -> Expression:
    """R's draws of n values, or of one, as ours. If more needs rewriting, it is left to be refused."""
    calls = [node for node in walk(expression.root) if isinstance(node, Call)]
    theirs = [call for call in calls if call.function in REWRITTEN]
    if not theirs or not all(map(_has_one_meaning, theirs)) or any(map(_is_misread, calls)):
        return expression
    with suppress(InputError):
        root = parse(translate_calls(expression.text)).root
        ours = [node for node in walk(root) if isinstance(node, Call)]
        # An argument that our parameters need twice must not be drawn twice.
        if sum(bool(find_distribution(call.function)) for call in ours) == len(theirs) + sum(
            bool(find_distribution(call.function)) for call in calls
        ):
            return replace(expression, root=root)
    return expression


def _has_one_meaning(call: Call) -> bool:
    given = dict(call.keywords)
    if call.function == "sample":
        given = dict(zip(("x", "size", "replace"), call.arguments, strict=False)) | given
        return given.get("size") == Name("n") and given.get("replace") in (Name("TRUE"), Name("T"))
    count = given.get("n", next(iter(call.arguments), None))
    return call.function in R_DRAWS and count in (Name("n"), Literal(1.0))


def _has_other_parameters(call: Call) -> bool:
    return not call.arguments and bool(with_other_parameters(call.function, dict(call.keywords)))


def _is_misread(call: Call) -> bool:
    """Whether the call is ours too, but would not do what it does in R."""
    if call.function in ("min", "max"):
        return len(call.arguments) > 1
    if _has_other_parameters(call):
        return True
    if call.function == "round":
        return len(call.arguments) + len(call.keywords) == 2
    if call.function == "[]":
        return isinstance(drawn := call.arguments[0], Call) and draws_numbers(drawn.function)
    distribution = find_distribution(call.function) if call.arguments[:1] == (Name("n"),) else None
    return bool(distribution and counts_rows(distribution, len(call.arguments), [*dict(call.keywords)]))


def refuse_habits(expression: Expression) -> None:
    """Raise InputError with the line to type, for R's functions, and for a count of rows in a draw."""
    calls = [node for node in walk(expression.root) if isinstance(node, Call)]
    for call in calls:
        if call.function in REWRITTEN and (line := rewritten(expression.text)) != expression.text:
            raise InputError(
                f"cannot use {call.function}() as written. Write: {line}{_what_is_lost(calls, line)}"
            )
        if _has_other_parameters(call):
            raise InputError(
                f"{call.function}() has other parameters here. Write: {rewritten(expression.text)}"
            )
        if call.function == "round" and _is_misread(call):
            raise InputError(f"round() gives whole numbers. Write: {rewritten(expression.text)}")
        if call.function in ("min", "max") and _is_misread(call):
            raise InputError(f"{call.function}() is of one column. Write: {rewritten(expression.text)}")
        if _is_misread(call) and (distribution := find_distribution(call.function)):
            first = distribution.parameters[0].name
            raise InputError(
                f"a draw makes one value for each row, so it takes no count: n here would be its {first}. "
                f"Write: {rewritten(expression.text)} (or {first}=n, if that is meant)"
            )


def _what_is_lost(calls: list[Call], line: str) -> str:
    """A column has no type of factor, and a count other than n may be that of some groups."""
    if any(call.function in _FACTORS for call in calls):
        return (
            ". Text is fitted as categories, in alphabetical order. For numbers, put factor() in the formula"
        )
    if "per=" in line or all(_has_one_meaning(call) for call in calls if call.function in R_DRAWS):
        return ""
    return ". That draws for each row. For one draw a group, add per= and the groups' column, as in per=id"
