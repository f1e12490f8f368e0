"""What someone who knows R types for a draw: accepted where it has one meaning, and otherwise rewritten."""

import re
from contextlib import suppress
from dataclasses import replace

from simstudy.errors import InputError
from simstudy.expressions import Call, Expression, Literal, Name, Node, parse, walk
from simstudy.families.registry import find_distribution
from simstudy.plan.mechanism import draws_in
from simstudy.plan.r_calls import (
    R_DRAWS,
    RANDOM_ORDER,
    REWRITTEN,
    counts_rows,
    draws_numbers,
    rewritten,
    stacked_draws,
    translate_calls,
    with_other_parameters,
)

_FOR_EACH_ROW = (
    ". That draws for each row. For one draw a group, add per= and the groups' column, as in per=id"
)
_R_DRAW = re.compile(rf"\b({'|'.join(R_DRAWS)}|sample) *\(")
# R builds a column from shorter draws with these.
_BY_GROUP = {
    "c": "let one draw depend on it, as in normal(mean=where(g == 1, 0, 2), sd=1)",
    "rep": "draw once for each, as in normal(mean=0, sd=1, per=g)",
}
_SAMPLE = (
    'sample() draws listed values with replacement, as in sample(c("a", "b"), n, replace=TRUE). '
    "To shuffle exactly n values, leave out the size. Any other sample needs a function of your own"
)
_FACTORS = ("factor", "as.factor", "gl")


def with_our_draws(expression: Expression) -> Expression:
    """R's draws as ours. If more needs rewriting, it is left to be refused.

    Whether a count is the number of rows depends on the scenario: see `other_counts`.
    """
    calls = [node for node in walk(expression.root) if isinstance(node, Call)]
    theirs = [call for call in calls if call.function in REWRITTEN]
    if not theirs or not all(map(_count, theirs)) or any(map(_is_misread, calls)):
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


def _count(call: Call) -> Node | None:
    """How many independent values one of R's calls draws."""
    given = dict(call.keywords)
    if call.function == "sample":
        given = dict(zip(("x", "size", "replace"), call.arguments, strict=False)) | given
        independent = given.get("replace") in (Name("TRUE"), Name("T"))
        return given.get("size") if independent and given.get("size") != Literal(1.0) else None
    return given.get("n", next(iter(call.arguments), None)) if call.function in R_DRAWS else None


def other_counts(expression: Expression) -> list[Node]:
    """The counts of R's draws, as typed, that are neither n nor 1. Each has to equal the number of rows."""
    typed = parse(expression.text).root if _R_DRAW.search(expression.text) else expression.root
    counts = (_count(node) for node in walk(typed) if isinstance(node, Call))
    return [each for each in counts if each and each not in (Name("n"), Literal(1.0))]


def shuffled_in(expression: Expression) -> list[Node]:
    """What `sample(x)`, or the line that is given for it, puts in a random order."""
    calls = [node for node in walk(expression.root) if isinstance(node, Call)]
    return [
        call.arguments[0]
        for call in calls
        if (call.function == "sample" and len(call.arguments) == 1 and not call.keywords)
        or (call.function == "[]" and call.arguments[1] == parse(RANDOM_ORDER).root)
    ]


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
    samples = any(call.function == "sample" for call in calls)
    if samples and re.search(r"\bsample *\(", rewritten(expression.text)):
        raise InputError(_SAMPLE)
    for call in calls:
        if call.function in REWRITTEN and (line := rewritten(expression.text)) != expression.text:
            raise InputError(
                f"cannot use {call.function}() as written. Write: {line}{_what_is_lost(expression, line)}"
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


def _what_is_lost(expression: Expression, line: str) -> str:
    """A column has no type of factor, and a count other than n may be that of some groups."""
    if any(isinstance(node, Call) and node.function in _FACTORS for node in walk(expression.root)):
        return (
            ". Text is fitted as categories, in alphabetical order. For numbers, put factor() in the formula"
        )
    if line.count("[rank(") > expression.text.count("[rank("):
        return ". That puts the n values in a random order"
    return "" if "per=" in line or not other_counts(expression) else _FOR_EACH_ROW


def for_each_row(expression: Expression) -> str:
    """What to type in place of draws of some other count."""
    if line := stacked_draws(expression.text):
        return f"Write: {line}. In it, cumsum(1) numbers the rows"
    for node in walk(expression.root):
        if isinstance(node, Call) and node.function in _BY_GROUP and draws_in(Expression(node)):
            return f"Make a column of groups, such as g: rep(1:2, each=n/2), and {_BY_GROUP[node.function]}"
    return f"Write: {rewritten(expression.text)}{_FOR_EACH_ROW}"
