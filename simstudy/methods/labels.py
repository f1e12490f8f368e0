"""Which columns only label groups.

A resample, or many data sets end to end, has copies of a group that must be told apart. Its label can be
changed for that only if the method does not also read it as a value.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from simstudy.expressions import Call, Expression, FitReference, Literal, Name, Node, names, walk
from simstudy.methods.model import ModelProcedure
from simstudy.methods.protocol import Procedure


def per_of(node: Node) -> Node | None:
    return dict(node.keywords).get("per") if isinstance(node, Call) else None


def pers(expressions: Iterable[Expression]) -> list[Expression]:
    """Whatever follows `per=` in them."""
    return [Expression(per) for each in expressions for node in walk(each.root) if (per := per_of(node))]


def running_within(expressions: Iterable[Expression]) -> str | None:
    """The groups of a running total of the data, if there is one. A running count has no order to lose."""
    for node in (node for each in expressions for node in walk(each.root)):
        running = isinstance(node, Call) and node.function == "cumsum" and node.arguments != (Literal(1.0),)
        if running and (per := per_of(node)):
            return ":".join(names(Expression(per)))
    return None


def read_as_values(procedure: Procedure) -> set[str]:
    """The names in its covariates and in whatever it computes, but for those after `per=`."""
    computed = [each for each in procedure.expressions if not _is_plain(each.root)]
    covariates = [each.expression for each in procedure.covariates]
    return {name for each in (*computed, *covariates) for name in _outside_per(each.root)}


def cannot_tell_apart(procedure: Procedure, copied: Iterable[str]) -> str | None:
    """Why its estimates would take the copies of a group for one, when these columns' groups are copied."""
    values, groups = read_as_values(procedure), pers(procedure.expressions)
    for part in procedure.walk():
        if isinstance(part, ModelProcedure):  # clusters that serve only the standard error do not matter
            groups += replace(part, inference=replace(part.inference, clusters=())).groupings
    if both := sorted(values.intersection(copied, names(*groups))):
        return (
            f"{both[0]} labels groups, whose copies need new labels, but is also read as a value. "
            f"Make that value a column of the data, as in early: {both[0]} <= 10"
        )
    return None


def _is_plain(node: Node) -> bool:
    if isinstance(node, Call) and node.function == "interaction":
        return all(map(_is_plain, node.arguments))
    return isinstance(node, Name)


def _outside_per(node: Node) -> Iterator[str]:
    match node:
        case Name(name):
            yield name
        case Call(_, arguments, keywords):
            for child in (*arguments, *(value for word, value in keywords if word != "per")):
                yield from _outside_per(child)
        case FitReference(covariates=covariates):
            for _, child in covariates:
                yield from _outside_per(child)
