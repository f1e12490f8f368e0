"""Studies that could be run, but are surely not what was meant."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from simstudy.errors import InputError
from simstudy.expressions import Call, Expression, Literal, Name, Node, names, parse, walk
from simstudy.families.registry import find_distribution
from simstudy.plan.mechanism import Process, draws_in
from simstudy.plan.r_calls import R_DRAWS, draws_numbers, rewritten, typed_calls
from simstudy.plan.source import Problems
from simstudy.study.plan import Plan


def check_group_draws(process: Process, scenarios: Sequence[Mapping[str, Any]], problems: Problems) -> None:
    """R draws one effect for each group, and picks each row's as `u[id]`. Here such a draw is a column."""
    columns = {**process.fixed, **process.data}
    numbers = {
        name for values in scenarios[:1] for name, value in values.items() if not isinstance(value, list)
    }

    def is_column_drawn(node: Node, groups: str) -> bool:
        is_drawn = (
            isinstance(node, Call) and node.function in ("normal", *R_DRAWS) and draws_numbers(node.function)
        )
        return is_drawn and {*names(Expression(node))} <= {*numbers, groups}

    for each in columns.values():
        text, indexed = each.text, False
        for node in walk(each.root):
            match node:
                case Call("[]", (Name(u), Name(g))) if u in columns and is_column_drawn(columns[u].root, g):
                    text, indexed = re.sub(rf"\b{re.escape(u)}\[ *{re.escape(g)} *]", u, text), True
                    if g not in names(columns[u]):
                        line = rewritten(f"{columns[u].text}[{g}]")
                        problems.overrule(
                            columns[u].place, f"this is one draw a group, so comes below {g}. Write: {line}"
                        )
                case Call("[]", (drawn, Name(g))) if is_column_drawn(drawn, g):
                    indexed = True
        if indexed:
            problems.overrule(
                each.place, f"a draw is a column, so it takes no index. Write: {rewritten(text)}"
            )


def check_text_indices(process: Process, problems: Problems) -> None:
    """R picks from a vector by a factor's levels, which are in alphabetical order."""
    columns = {**process.fixed, **process.data}
    for each in columns.values():
        text = each.text
        for name in names(each):
            if name in columns and len(labels := _labels(columns[name].root)) > 1:
                position = " + ".join(f'{i}*({name} == "{label}")' for i, label in enumerate(labels))
                text = text.replace(f"[{name}]", f"[{position}]")
        if text != each.text:
            problems.overrule(each.place, f"an index is a number, from 0. Write: {rewritten(text)}")


def check_repeated_vectors(process: Process, problems: Problems) -> None:
    """In R, `rep(means, each=m)` has a value for each row. Here it does once it is a column of its own."""
    columns = {**process.fixed, **process.data}

    def is_numbers(node: Node) -> bool:
        """Whether it is surely one number for each row, and not a vector for each."""
        if isinstance(node, Name) and node.name in columns:
            return _is_rep(root := columns[node.name].root) or _draws_rows(root)
        return _draws_rows(node)

    for name, each in columns.items():
        draws = [node for node in _operands(each.root) if isinstance(node, Call)]  # not in a branch of where
        misplaced = [node for call in draws for given in _numbers_of(call) for node in _operands(given)]
        others = [node for node in _operands(each.root) if not (_is_rep(node) or isinstance(node, Literal))]
        if not (process.function or process.covariates):
            others = [node for node in others if not isinstance(node, Name) or node.name in columns]
        if others and all(map(is_numbers, others)):
            misplaced += _operands(each.root)
        typed = dict.fromkeys(text for text, function, _ in typed_calls(each.text) if function == "rep")
        vectors = [text for text in typed if parse(text).root in misplaced]
        line, lines = each.text, list[str]()
        for number, text in reversed(list(enumerate(vectors, 1))):  # the outermost first
            line = line.replace(text, f"{name}_{number}")
            lines.insert(0, f'"{name}_{number}: {text}"')
        if lines and not any(message.startswith(f"{each.place}: ") for message in problems.messages):
            problems.add(
                each.place,
                f'rep() needs a column of its own, so in place of "{name}: {each.text}", write '
                + " and ".join([*lines, f'"{name}: {line}"']),
            )


def _is_rep(node: Node) -> bool:
    return isinstance(node, Call) and node.function == "rep"


def _draws_rows(node: Node) -> bool:
    return (
        isinstance(node, Call)
        and draws_numbers(node.function)
        and ("per", Name("replicate")) not in node.keywords
    )


def _operands(node: Node) -> list[Node]:
    """What arithmetic combines, element by element."""
    if isinstance(node, Call) and node.function in (
        "+",
        "-",
        "*",
        "/",
        "^",
        "exp",
        "sqrt",
        "expit",
        "plogis",
    ):
        return [each for argument in node.arguments for each in _operands(argument)]
    return [node]


def _numbers_of(draw: Call) -> list[Node]:
    """Its arguments that cannot be vectors."""
    with suppress(InputError):  # which is noted where the column is read
        if distribution := find_distribution(draw.function):
            given = distribution.arguments(draw)
            return [
                given[each.name] for each in distribution.parameters if not each.rank and each.name in given
            ]
    return []


def _labels(node: Node) -> list[str]:
    """The texts that a column repeats or picks among."""
    match node:
        case Literal(str(label)):
            return [label]
        case Call("c" | "[,]", items):
            return sorted({label for item in items for label in _labels(item)}, key=str.casefold)
        case Call("rep" | "[]" | "sample" | "factor" | "as.factor", (values, *_)):
            return _labels(values)
    return []


def refuse_nothing_random(plan: Plan) -> None:
    """Every replicate would be the same, and every Monte Carlo SE would be 0."""
    process = plan.scenarios[0].process
    resampled = process.covariates and process.covariates.resample
    if process.function or resampled or any(map(draws_in, process.data.values())):
        return
    if plan.study.replicates == 1 or any(
        method.procedure.is_random for each in plan.scenarios for method in each.methods.values()
    ):
        return
    if drawn := [name for name, each in process.fixed.items() if draws_in(each)]:
        advice = f"What is under fixed is drawn only once: move {drawn[-1]} under data"
    elif plan.study.covariates:
        advice = (
            "Draw the response under data, or add resample: true under covariates. "
            f"To analyse the file as it is: simstudy fit STUDY --data {plan.study.covariates.file}"
        )
    else:
        name, last = [*process.fixed.items(), *process.data.items()][-1]
        advice = f"Draw a column under data, as in {name}: normal(mean={last.text}, sd=1)"
    raise InputError(
        f"{plan.source.place('data')}: nothing in this study is random, so every replicate would be the "
        f"same. {advice}"
    )
